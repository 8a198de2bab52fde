"""The shapes and materials of a URDF's links."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from trimesh import creation

from synth.color import to_linear
from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.formats import MESH_SUFFIXES, read_mesh
from synth.model.gltf.reader import read_gltf
from synth.model.limits import MAX_PARTS, check_limit, check_triangles
from synth.model.meshes import PLAIN, make_mesh, transform_mesh
from synth.model.model import Material, Mesh
from synth.model.textures import read_texture
from synth.model.urdf_xml import numbers, origin, required


class Visuals:
    """Builds the meshes of a robot's links, reading each file once."""

    def __init__(self, robot: Element, path: Path, folder: Folder) -> None:
        self._base = path.parent.resolve()
        self._folder = folder
        # As in ROS, a name means the robot's own material, or else the first visual's.
        defined = robot.findall("material") + robot.findall("link/*/material")
        self._named = {m.get("name"): m for m in reversed(defined) if len(m)}
        self._materials: dict[Element, Material] = {}
        self._files: dict[Path, Mesh] = {}
        self._triangles = 0
        # A robot made for physics alone has only collision shapes.
        self._tag = "visual" if robot.find("link/visual") is not None else "collision"
        check_limit(len(robot.findall(f"link/{self._tag}")), MAX_PARTS, "parts", "Join them.")

    def of(self, link: Element) -> Iterator[Mesh]:
        """Yield a link's meshes, in its own frame."""
        for visual in link.findall(self._tag):
            if (shape := visual.find("geometry/*")) is None:
                raise InputError(f'link "{link.get("name")}" has no shape in <geometry>. Add one.')
            mesh = self._shape(shape)
            self._triangles += len(mesh.faces)
            check_triangles(self._triangles)
            # As in RViz, a mesh file's own materials come before the URDF's.
            material = self._material(visual.find("material"))
            materials = tuple(material if own is PLAIN else own for own in mesh.materials)
            yield transform_mesh(replace(mesh, materials=materials), origin(visual))

    def _shape(self, shape: Element) -> Mesh:
        def size(attribute: str, count: int = 1) -> list[float]:
            required(shape, attribute)
            return numbers(shape, attribute, [0] * count).tolist()

        match shape.tag:
            case "mesh":
                scale = np.diag([*numbers(shape, "scale", (1, 1, 1)), 1])
                return transform_mesh(self._file(required(shape, "filename")), scale)
            case "box":
                solid, extents = creation.box(), size("size", 3)
            case "cylinder":
                solid, extents = creation.cylinder(1, 1), 2 * size("radius") + size("length")
            case "sphere":
                solid, extents = creation.icosphere(2), 3 * size("radius")
            case "capsule":
                solid = creation.capsule(size("length")[0], size("radius")[0], count=[16, 16])
                extents = [1, 1, 1]
            case other:
                raise InputError(f"has a <{other}>. Use a mesh, box, cylinder, sphere or capsule.")
        return transform_mesh(make_mesh(solid.vertices, solid.faces), np.diag([*extents, 1.0]))

    def _file(self, reference: str) -> Mesh:
        path = self._folder.locate(self._relative(reference), self._base, "mesh")
        if path not in self._files:
            try:
                if path.suffix.lower() in (".glb", ".gltf"):
                    self._files[path] = read_gltf(path, self._folder).mesh
                elif path.suffix.lower() in MESH_SUFFIXES:
                    self._files[path] = read_mesh(path, self._folder)
                else:
                    raise InputError("is in a format that can't be read. Convert it to OBJ or STL.")
            except InputError as error:
                raise InputError(f"{path.name}: {error}") from error
        return self._files[path]

    def _material(self, element: Element | None) -> Material:
        if element is not None and not len(element):
            element = self._named.get(element.get("name"))
        if element is None:
            return PLAIN
        if element not in self._materials:
            material = PLAIN
            if (texture := element.find("texture")) is not None and texture.get("filename"):
                name = self._relative(texture.attrib["filename"])
                material = Material(texture=read_texture(name, self._base, self._folder))
            elif (color := element.find("color")) is not None:
                red, green, blue, _ = to_linear(numbers(color, "rgba", (1, 1, 1, 1)).clip(0, 1))
                material = Material((float(red), float(green), float(blue)))
            self._materials[element] = material
        return self._materials[element]

    def _relative(self, reference: str) -> str:
        """Return a file's path from the URDF's folder, trying the usual places for a package."""
        root = self._folder.roots[0]
        if reference.startswith("package://"):
            package, _, rest = reference.removeprefix("package://").partition("/")
            places = [root / rest, root / package / rest, self._base / package / rest]
            places += [root.parent / package / rest, self._base.parent / rest]
        elif "://" in reference:
            return reference
        else:
            places = [self._base / reference, root / reference]
        found = next(filter(os.path.isfile, places), places[0])
        return os.path.relpath(found, self._base)
