"""What each part of the verifier is worth on real photos.

    python benchmarks/ablation.py DATA [--recipe hands] [--share 0.25]

One set of examples is gathered. Single judges are fitted to it whole, and without each cue or
round; then steps of the search are taken away from the whole ones. Each cell is the mean and the
standard deviation over the judges' seeds.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy import outcomes, photos_for

from pipeline.evaluation.curves import roc, within_first
from pipeline.learn import learn
from pipeline.learn.verify import Course
from pipeline.matcher import Matcher
from pipeline.matcher.verifier import verifier as chain
from pipeline.matcher.verifier.channels import DIRECTIONS
from pipeline.matcher.verifier.features import LOOK_CELLS, LOOK_LENGTH, squares_of
from pipeline.matcher.verifier.network import Network
from pipeline.recipe import load_recipe
from pipeline.runner import local_cluster, open_run
from pipeline.samples import SampleSource

BUILD = Path(__file__).parents[1] / "build" / "ablation"
SEEDS = range(6, 9)
EDGES = np.arange(LOOK_LENGTH) < LOOK_CELLS**2 * DIRECTIONS
KEPT = {"all of it": EDGES | ~EDGES, "no edge directions": ~EDGES, "no region maps": EDGES}


def widened(judge: Network, kept: np.ndarray) -> Network:
    """Return a judge that was fitted on some columns, as one that ignores the others."""
    (weights, biases), *rest = judge.layers
    whole = np.zeros((LOOK_LENGTH, len(biases)), np.float32)
    whole[kept] = weights
    return Network(((whole, biases), *rest))


def fitted(course: Course, name: str, rows: list[dict]) -> list[Network]:
    """Return a judge for each seed."""
    return course.fit({f"{name}, {seed}": course.job("look", rows, 1, seed) for seed in SEEDS})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", default="hands")
    parser.add_argument("--share", type=float, default=0.25, help="of the recipe's samples")
    args = parser.parse_args()
    recipe = load_recipe(args.recipe).reduced(args.share)
    source = SampleSource.from_recipe(recipe)
    with local_cluster() as client:
        plain = recipe.reduced(0.1).model_copy(update={"verifier": None})
        detector = learn(plain, BUILD / "templates.zarr", client=client, overwrite=True)
        with open_run(None, "", client=client) as run:
            course = Course(run, source, recipe.verifier)
            proposer, aligner, lessons = course.gather()
            judges = {}
            for name, kept in KEPT.items():
                rows = [part | {"look": part["look"][:, kept]} for part in lessons]
                judges[name] = [widened(judge, kept) for judge in fitted(course, name, rows)]
            judges["no second round of mining"] = fitted(course, "mined once", lessons[:2])
    _, photos, rule = photos_for(args.data, detector.labels)

    def report(name: str, networks: list[Network]) -> None:
        shares = []
        for judge in networks:
            verifier = course.uncalibrated(detector.templates, proposer, aligner, judge)
            matcher = Matcher(replace(detector, verifier=verifier))
            judged = outcomes(matcher, photos, rule)
            halves = [within_first(part)[1] for part in (judged, judged[::2], judged[1::2])]
            shares.append([*halves, roc(judged).rate_at(0.1)])
        cells = zip(100 * np.mean(shares, axis=0), 100 * np.std(shares, axis=0), strict=True)
        print(f"| {name} | {' | '.join(f'{m:.1f} ± {s:.1f}' for m, s in cells)} |", flush=True)

    print("| verifier | best is right, % | even | odd | found at 0.1 false positives a photo |")
    print("| --- " * 5 + "|")
    for name, networks in judges.items():
        report(name, networks)
    for name, (attribute, value) in {
        "the proposer left out of z": ("_PROPOSER_WEIGHT", 0),
        "aligned once": ("_ALIGNMENTS", 1),
        "not aligned": ("align", lambda pyramid, places, aligner: squares_of(places)),
    }.items():
        with patch.object(chain, attribute, value):
            report(name, judges["all of it"])


if __name__ == "__main__":
    main()
