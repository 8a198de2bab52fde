"""COLLADA, in which many URDF robots keep their links."""

import io
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import collada
import numpy as np

from synth.color import to_linear
from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.limits import MAX_PARTS, check_limit, check_triangles
from synth.model.meshes import PLAIN, join_meshes, make_mesh, roughness_of
from synth.model.model import Material, Mesh
from synth.model.textures import flip_v, read_texture

# We use none of these, and pycollada rejects them as many exporters write them.
_UNUSED = ("cameras", "lights", "animations")
_INSTANCES = re.compile(rb"<(/?)instance_(?:camera|light)\b")


def read(data: bytes, base: Path, folder: Folder) -> Mesh:
    """Return the scene in metres. As in ROS, the file's up axis is ignored."""
    if b"<COLLADA" not in data[:4096] or b"<!DOCTYPE" in data:
        raise InputError("is not plain COLLADA in UTF-8. Export it again.")
    if b"<instance_controller" in data:
        raise InputError("is skinned COLLADA. Export it as glTF 2.0.")
    for library in _UNUSED:
        data = data.replace(f"library_{library}".encode(), b"unused")
    data = _INSTANCES.sub(rb"<\1extra", data)
    document = collada.Collada(io.BytesIO(data), ignore=[collada.common.DaeUnsupportedError])
    metres = document.assetInfo.unitmeter or 1.0
    materials: dict[Any, Material] = {None: PLAIN}
    meshes: list[Mesh] = []
    triangles = 0
    for geometry in document.scene.objects("geometry"):
        for primitive in geometry.primitives():
            if isinstance(primitive, collada.lineset.BoundLineSet) or not len(primitive):
                continue
            if (source := primitive.material) not in materials:
                materials[source] = _material(source.effect, base, folder)
            if not isinstance(primitive, collada.triangleset.BoundTriangleSet):
                primitive = primitive.triangleset()
            check_triangles(triangles := triangles + len(primitive))
            check_limit(len(meshes) + 1, MAX_PARTS, "parts", "Join its meshes.")
            corners = primitive.vertex[primitive.vertex_index].reshape(-1, 3) * metres
            uv = None
            if len(primitive.texcoordset):
                uv = flip_v(primitive.texcoordset[0][primitive.texcoord_indexset[0].ravel()])
            faces = np.arange(len(corners)).reshape(-1, 3)
            meshes.append(make_mesh(corners, faces, materials[source], uv=uv))
    return join_meshes(meshes)


def _material(effect: Any, base: Path, folder: Folder) -> Material:
    shininess = effect.shininess
    roughness = roughness_of(shininess) if isinstance(shininess, float) else PLAIN.roughness
    if isinstance(effect.diffuse, collada.material.Map):
        name = unquote(effect.diffuse.sampler.surface.image.path)
        return Material(texture=read_texture(name, base, folder), roughness=roughness)
    if effect.diffuse is None:
        return PLAIN
    red, green, blue = to_linear(np.nan_to_num(effect.diffuse[:3]).clip(0, 1)).tolist()
    return Material((red, green, blue), roughness=roughness)
