"""What each part of the verifier is worth on real photos.

    python benchmarks/ablation.py DATA [--recipe hands] [--share 0.4]

One set of examples is gathered. A single judge is fitted to it once whole, and once without each
cue or round; then steps of the search are taken away from the whole one.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy import outcomes, photos_for

from pipeline.evaluation.curves import within_first
from pipeline.learn import learn
from pipeline.learn.verify import Course
from pipeline.matcher import Matcher
from pipeline.matcher.verifier import verifier as chain
from pipeline.matcher.verifier.channels import CHANNELS, DIRECTIONS
from pipeline.matcher.verifier.features import LOOK_CELLS, LOOK_LENGTH, squares_of
from pipeline.matcher.verifier.network import Network
from pipeline.recipe import load_recipe
from pipeline.runner import local_cluster, open_run
from pipeline.samples import SampleSource

BUILD = Path(__file__).parents[1] / "build" / "ablation"
COLUMN = np.arange(LOOK_LENGTH)
IN_CELLS = COLUMN < LOOK_CELLS**2 * CHANNELS
KEPT = {
    "all of it": COLUMN >= 0,
    "no edge directions": ~IN_CELLS | (COLUMN % CHANNELS >= DIRECTIONS),
    "no colour cells": ~IN_CELLS | (COLUMN % CHANNELS < DIRECTIONS),
    "no region maps": IN_CELLS,
}


def widened(judge: Network, kept: np.ndarray) -> Network:
    """Return a judge that was fitted on some columns, as one that ignores the others."""
    (weights, biases), *rest = judge.layers
    whole = np.zeros((LOOK_LENGTH, len(biases)), np.float32)
    whole[kept] = weights
    return Network(((whole, biases), *rest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", default="hands")
    parser.add_argument("--share", type=float, default=0.4, help="of the recipe's samples")
    args = parser.parse_args()
    recipe = load_recipe(args.recipe).reduced(args.share)
    source = SampleSource.from_recipe(recipe)
    with local_cluster() as client:
        plain = recipe.reduced(0.1).model_copy(update={"verifier": None})
        detector = learn(plain, BUILD / "templates.zarr", client=client, overwrite=True)
        with open_run(None, "", client=client) as run:
            course = Course(run, source, recipe.verifier)
            proposer, aligner, lessons = course.gather()
            jobs = {
                name: course.job("look", [p | {"look": p["look"][:, k]} for p in lessons], 1, 6)
                for name, k in KEPT.items()
            }
            jobs["no second round of mining"] = course.job("look", lessons[:2], 1, 6)
            judges = dict(zip(jobs, course.fit(jobs), strict=True))
    _, photos, rule = photos_for(args.data, detector.labels)

    def report(name: str, judge: Network) -> None:
        verifier = course.uncalibrated(detector.templates, proposer, aligner, judge)
        judged = outcomes(Matcher(replace(detector, verifier=verifier)), photos, rule)
        shares = [within_first(part)[1] for part in (judged, judged[::2], judged[1::2])]
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)

    print("| verifier | best match is right | even | odd |\n" + "| --- " * 4 + "|")
    for name, judge in judges.items():
        report(name, widened(judge, KEPT.get(name, KEPT["all of it"])))
    for name, (attribute, value) in {
        "the proposer left out of z": ("_PROPOSER_WEIGHT", 0),
        "aligned once": ("_ALIGNMENTS", 1),
        "not aligned": ("align", lambda pyramid, places, aligner: squares_of(places)),
    }.items():
        with patch.object(chain, attribute, value):
            report(name, judges["all of it"])


if __name__ == "__main__":
    main()
