"""A verified detector against MediaPipe Hands on one core: time, and finding the hand.

    python benchmarks/landmarks.py DATA hands.zarr [signs.zarr ...]

MediaPipe learned from real photos. It gives landmarks and no gesture, so both are judged on the
place alone. The first run installs it into build/mediapipe/; that release holds its own networks,
and has wheels up to Python 3.12.
"""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from accuracy import photos_for
from dense_maps import Image, milliseconds
from peers import installed
from threadpoolctl import threadpool_limits

from pipeline.matcher import Matcher
from synth.images import read_image

PEER = "mediapipe==0.10.14", "protobuf<5", "absl-py", "attrs", "flatbuffers", "sounddevice"
MARGIN = 0.1  # of the longer side: landmarks are joints' centres, and a box holds the flesh too


def peer_boxes(hands: object, image: Image) -> list[tuple]:
    boxes = []
    for hand in hands.process(image).multi_hand_landmarks or ():
        points = np.array([(point.x, point.y) for point in hand.landmark]) * image.shape[1::-1]
        margin = MARGIN * np.ptp(points, axis=0).max()
        boxes.append((*points.min(axis=0) - margin, *points.max(axis=0) + margin))
    return boxes


def own_boxes(matcher: Matcher, image: Image) -> list[tuple]:
    return [match.box for match in matcher.match(image)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("detectors", type=Path, nargs="+")
    args = parser.parse_args()
    sys.path.insert(0, installed("mediapipe", *PEER))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # MediaPipe has no thread setting.
    from mediapipe.python.solutions.hands import Hands

    cv2.setNumThreads(1)
    threadpool_limits(1)
    print("| photos | detector | ms | ratio | the first box, at its threshold, is on the hand |")
    print("| --- " * 5 + "|")
    for matcher in map(Matcher.open, args.detectors):
        name, photos, rule = photos_for(args.data, matcher.detector.labels)
        images = [read_image(photo.path) for photo in photos]
        methods = {"chamferlab": partial(own_boxes, matcher)}
        for title, size in (("MediaPipe", 1), ("MediaPipe, lite", 0)):
            hands = Hands(static_image_mode=True, max_num_hands=1, model_complexity=size)
            methods[title] = partial(peer_boxes, hands)
        times = {title: milliseconds(method, images) for title, method in methods.items()}
        for title, method in methods.items():
            right = [
                any(rule(box, truth.box) for box in method(image)[:1] for truth in photo.objects)
                for image, photo in zip(images, photos, strict=True)
            ]
            ratio = times[title] / times["chamferlab"]
            print(f"| {name} | {title} | {times[title]:.1f} | {ratio:.1f} | {np.mean(right):.1%} |")


if __name__ == "__main__":
    main()
