"""Writes pillow-block.stl, the part that the `part` recipe detects: millimetres, Z up.

Run it from a checkout with the dev extra installed: python workflows/make_part.py
"""

from pathlib import Path

from trimesh import Trimesh, boolean, creation


def pillow_block() -> Trimesh:
    """Return a bearing housing on a foot with two bolt holes."""

    def block(size: tuple[float, float, float], height: float) -> Trimesh:
        return creation.box(size).apply_translation((0, 0, height))

    def along_shaft(radius: float, length: float) -> Trimesh:
        ends = [(0, -length / 2, 30), (0, length / 2, 30)]
        return creation.cylinder(radius, segment=ends, sections=32)

    body = boolean.union([block((100, 32, 10), 5), block((40, 20, 25), 17.5), along_shaft(21, 28)])
    bolts = [creation.cylinder(5, segment=[(x, 0, -1), (x, 0, 11)], sections=20) for x in (-37, 37)]
    return boolean.difference([body, boolean.union([along_shaft(12, 30), *bolts])])


if __name__ == "__main__":
    pillow_block().export(Path(__file__).with_name("pillow-block.stl"))
