"""A URDF file's XML, and the values of its attributes."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import ExpatError, ParserCreate

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.limits import MAX_COORDINATE, MAX_URDF_BYTES, check_limit

XACRO_ADVICE = "Expand it first: xacro robot.xacro > robot.urdf"


def _refuse_doctype(*declaration: object) -> None:
    raise InputError("has a DOCTYPE, which could pull in other files. Remove it.")


def parse(path: Path, folder: Folder) -> Element:
    """Return the file's <robot> element."""
    check_limit(path.stat().st_size, MAX_URDF_BYTES, "bytes", "Is it really a URDF?")
    # Bare expat knows no namespaces, like ROS's parser. Files declare any, or use undeclared ones.
    parser, tree = ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.StartDoctypeDeclHandler = _refuse_doctype
    try:
        parser.Parse(folder.read(path).lstrip(), True)
        robot = tree.close()
    except InputError:
        raise
    except (ExpatError, ValueError, LookupError) as error:  # The last two: an unknown encoding.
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
    """Return the (4, 4) matrix of an element's <origin>, whose `rpy` turns about fixed axes."""
    placement, matrix = element.find("origin"), np.eye(4)
    if placement is None or "quat_xyzw" not in placement.attrib:
        rotation = Rotation.from_euler("xyz", numbers(placement, "rpy", (0, 0, 0)))
    elif np.linalg.norm(quaternion := numbers(placement, "quat_xyzw", (0, 0, 0, 1))):
        rotation = Rotation.from_quat(quaternion)
    else:
        raise InputError('an <origin> has a zero quat_xyzw. For no turn, write "0 0 0 1".')
    matrix[:3, :3] = rotation.as_matrix()
    matrix[:3, 3] = numbers(placement, "xyz", (0, 0, 0))
    return matrix
