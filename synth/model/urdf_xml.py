"""A URDF file's XML, and the values of its attributes."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.limits import MAX_COORDINATE, MAX_URDF_BYTES, check_limit

XACRO_ADVICE = "Expand it first: xacro robot.xacro > robot.urdf"


class _PlainTree(TreeBuilder):
    def doctype(self, *declaration: object) -> None:
        raise InputError("has a DOCTYPE, which could pull in other files. Remove it.")


def parse(path: Path, folder: Folder) -> Element:
    """Return the file's <robot> element."""
    check_limit(path.stat().st_size, MAX_URDF_BYTES, "bytes", "Is it really a URDF?")
    parser = XMLParser(target=_PlainTree())
    try:
        parser.feed(folder.read(path).lstrip())
        robot = parser.close()
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:  # The last two: an unknown encoding.
        raise InputError(f"is not well-formed XML ({error}). Correct it.") from error
    if robot.tag != "robot":
        raise InputError(f"holds <{robot.tag}>, where a URDF has <robot>. Export it as URDF.")
    if any("xacro" in element.tag for element in robot.iter()):
        raise InputError(f"holds xacro macros. {XACRO_ADVICE}")
    return robot


def required(element: Element, attribute: str) -> str:
    """Return an attribute that the element must have."""
    if (value := element.get(attribute)) is None:
        raise InputError(f'a <{element.tag}> has no "{attribute}". Add it.')
    return value


def numbers(
    element: Element | None, attribute: str, default: Sequence[float]
) -> NDArray[np.float64]:
    """Return as many numbers as `default` has, or `default` if they are not given."""
    if element is None or (text := element.get(attribute)) is None:
        return np.array(default, np.float64)
    try:
        values = np.array(text.split(), np.float64)
    except ValueError:
        values = np.zeros(0)
    if len(values) != len(default) or not (np.abs(values) < MAX_COORDINATE).all():
        way_out = XACRO_ADVICE if "$" in text else "Correct it."
        raise InputError(
            f'<{element.tag} {attribute}="{text[:60]}"> must hold {len(default)} finite '
            f"number(s). {way_out}"
        )
    return values


def origin(element: Element) -> NDArray[np.float64]:
    """Return the (4, 4) matrix of an element's <origin>: roll, pitch and yaw about fixed axes."""
    placement, matrix = element.find("origin"), np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", numbers(placement, "rpy", (0, 0, 0))).as_matrix()
    matrix[:3, 3] = numbers(placement, "xyz", (0, 0, 0))
    return matrix
