"""Writes a skinned mesh as a binary glTF file."""

from pathlib import Path

import numpy as np
import pygltflib as gltf
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from synth.model.model import Mesh, Skin

_COMPONENTS = {"<f4": gltf.FLOAT, "<u2": gltf.UNSIGNED_SHORT}
_TYPES = {1: gltf.SCALAR, 2: gltf.VEC2, 3: gltf.VEC3, 4: gltf.VEC4, 16: gltf.MAT4}


def write_glb(path: Path, mesh: Mesh, skin: Skin) -> None:
    """Write a mesh of one plain material, and its skeleton in the pose in which it was bound."""
    file, blob = gltf.GLTF2(asset=gltf.Asset(generator="chamferlab")), bytearray()

    def store(rows: NDArray, dtype: str, target: int | None = gltf.ARRAY_BUFFER) -> int:
        rows = rows.astype(dtype).reshape(len(rows), -1)
        file.bufferViews.append(
            gltf.BufferView(buffer=0, byteOffset=len(blob), byteLength=rows.nbytes, target=target)
        )
        blob.extend(rows.tobytes() + bytes(-rows.nbytes % 4))
        accessor = gltf.Accessor(
            bufferView=len(file.accessors),
            componentType=_COMPONENTS[dtype],
            count=len(rows),
            type=_TYPES[rows.shape[1]],
            min=rows.min(axis=0).tolist(),
            max=rows.max(axis=0).tolist(),
        )
        file.accessors.append(accessor)
        return accessor.bufferView

    attributes = gltf.Attributes(
        POSITION=store(mesh.vertices, "<f4"),
        NORMAL=store(mesh.normals, "<f4"),
        TEXCOORD_0=store(mesh.uv, "<f4"),
        COLOR_0=store(mesh.colors, "<f4"),
        JOINTS_0=store(skin.vertex_bones * (skin.vertex_weights > 0), "<u2"),
        WEIGHTS_0=store(skin.vertex_weights, "<f4"),
    )
    indices = store(mesh.faces.ravel(), "<u2", gltf.ELEMENT_ARRAY_BUFFER)
    file.meshes = [
        gltf.Mesh(primitives=[gltf.Primitive(attributes=attributes, indices=indices, material=0)])
    ]
    (material,) = mesh.materials
    surface = gltf.PbrMetallicRoughness(
        baseColorFactor=[*material.color, 1.0],
        roughnessFactor=material.roughness,
        metallicFactor=material.metallic,
    )
    file.materials = [gltf.Material(name="skin", pbrMetallicRoughness=surface)]

    bind = np.linalg.inv(skin.inverse_bind)
    for bone, (name, parent) in enumerate(zip(skin.names, skin.parents, strict=True)):
        local = bind[bone] if parent < 0 else skin.inverse_bind[parent] @ bind[bone]
        node = gltf.Node(
            name=name,
            translation=local[:3, 3].tolist(),
            rotation=Rotation.from_matrix(local[:3, :3]).as_quat().tolist(),
            children=np.flatnonzero(skin.parents == bone).tolist(),
        )
        file.nodes.append(node)
    matrices = store(skin.inverse_bind.transpose(0, 2, 1), "<f4", None)
    file.skins = [gltf.Skin(joints=list(range(len(bind))), inverseBindMatrices=matrices)]
    file.nodes.append(gltf.Node(name="skin", mesh=0, skin=0))
    file.scenes, file.scene = [gltf.Scene(nodes=[0, len(bind)])], 0
    file.buffers = [gltf.Buffer(byteLength=len(blob))]
    file.set_binary_blob(bytes(blob))
    file.save_binary(path)
