"""A verified detector on real photos, on changed copies of them, on empty photos and on skin tones.

    python benchmarks/accuracy.py DATA hands.zarr [signs.zarr ...]

DATA holds hands/ and backgrounds/. The time is from an RGB array to the matches, on one thread.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.evaluation.curves import roc, within_first
from pipeline.evaluation.labels import LabelledPhoto, read_labels
from pipeline.evaluation.rules import RULES, Rule, judge
from pipeline.evaluation.scenes import Renders
from pipeline.matcher import Matcher
from pipeline.samples import Stream
from synth.images import list_images, read_image

SETS = {"rooms": "iou", "crowds": "loose"}
SKIN_TONES = {"lightest": (0.0, 0.1), "darkest": (0.9, 1.0)}
RENDERS = 1000
CHANGES = {
    "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_RGB2GRAY),
    "160×120": lambda image: cv2.resize(image, (160, 120), interpolation=cv2.INTER_AREA),
    "4000×3000": lambda image: cv2.resize(image, (4000, 3000)),
}


def photos_for(data: Path, labels: Sequence[str]) -> tuple[str, list[LabelledPhoto], Rule]:
    """Return the set of photos whose labels a detector knows, and its rule."""
    for name, rule in SETS.items():
        photos = read_labels(data / "hands" / name / "labels.csv")
        if {truth.label for photo in photos for truth in photo.objects} <= set(labels):
            return name, photos, RULES[rule]
    raise SystemExit("No set of photos has this detector's labels.")


def outcomes(
    matcher: Matcher, photos: list[LabelledPhoto], rule: Rule, change: Callable = np.asarray
) -> list:
    judged = []
    for photo in photos:
        image = read_image(photo.path)
        changed = change(image)
        back = np.tile(np.divide(image.shape[1::-1], changed.shape[1::-1]), 2)
        matches = [replace(m, box=tuple(m.box * back)) for m in matcher.match(changed, top=10)]
        judged.append(judge(matches, photo.objects, rule))
    return judged


def milliseconds(matcher: Matcher, photos: list[LabelledPhoto]) -> float:
    times = []
    for image in [read_image(photo.path) for photo in photos]:
        start = time.perf_counter()
        matcher.match(image)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def found_in_renders(matcher: Matcher, tones: tuple[float, float]) -> float:
    """Return the share of renders whose best match is right. Only the skin differs by `tones`."""
    renders = Renders.unseen_by(matcher.detector, RENDERS)
    scene = renders.source.studio.scene.model_copy(update={"skin_tones": tones})
    renders = replace(renders, source=renders.source.on(Stream.EVALUATE, scene))
    scenes = (renders[index] for index in range(len(renders)))
    judged = [judge(matcher.match(s.image, top=1), s.truths, RULES["iou"]) for s in scenes]
    return within_first(judged)[1]


def figures(data: Path, matcher: Matcher, skin: bool) -> dict[str, str]:
    name, photos, rule = photos_for(data, matcher.detector.labels)
    judged = outcomes(matcher, photos, rule)
    odd = [int(photo.path.stem[-1]) % 2 for photo in photos]
    empty = list_images(data / "backgrounds" / "test")
    shares = {
        "best match is right": within_first(judged)[1],
        **{
            f"… {half} photos": within_first(
                [outcome for outcome, n in zip(judged, odd, strict=True) if n == parity]
            )[1]
            for parity, half in enumerate(("even", "odd"))
        },
        "right within 10": within_first(judged)[10],
        "found at the threshold": roc(judged).at_threshold(matcher.threshold("verified"))[0],
        "empty photos with a match": np.mean([bool(matcher.match(path)) for path in empty]),
    }
    for title, change in CHANGES.items():
        shares[f"best is right, {title}"] = within_first(outcomes(matcher, photos, rule, change))[1]
    for title, tones in SKIN_TONES.items() if skin else ():
        shares[f"best is right, {title} skin"] = found_in_renders(matcher, tones)
    rows = {title: f"{share:.1%}" for title, share in shares.items()}
    return {"photos": name, **rows, "ms a photo": f"{milliseconds(matcher, photos):.1f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("detectors", type=Path, nargs="+")
    parser.add_argument("--no-skin", action="store_true", help="skip the renders of skin tones")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        columns = [figures(args.data, Matcher.open(d), not args.no_skin) for d in args.detectors]
    print(f"| | {' | '.join(path.stem for path in args.detectors)} |")
    print("| --- " * (1 + len(columns)) + "|")
    for title in columns[0]:
        print(f"| {title} | {' | '.join(column[title] for column in columns)} |")


if __name__ == "__main__":
    main()
