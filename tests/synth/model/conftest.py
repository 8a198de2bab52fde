"""Small model files, written from the formats' specifications."""

import base64
import io
import json
import struct

import numpy as np
import pytest
from PIL import Image

COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


class GltfFile:
    """A glTF in the making: change `json`, add arrays, then `save`."""

    def __init__(self, folder):
        self.folder = folder
        self.data = b""
        self.json = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": []}

    @property
    def primitive(self):
        return self.json["meshes"][0]["primitives"][0]

    def view(self, data, **more):
        self.json["bufferViews"].append(
            {"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data), **more}
        )
        self.data += data + bytes(-len(data) % 4)
        return len(self.json["bufferViews"]) - 1

    def array(self, values, dtype="float32", **more):
        values = np.asarray(values, dtype).reshape(len(values), -1)
        accessor = {
            "bufferView": self.view(values.tobytes()),
            "componentType": COMPONENTS.get(dtype, 5126),
            "count": len(values),
            "type": TYPES[values.shape[1]],
        }
        self.json["accessors"].append({k: v for k, v in (accessor | more).items() if v is not None})
        return len(self.json["accessors"]) - 1

    def inverse_binds(self, origins):
        matrices = np.tile(np.eye(4), (len(origins), 1, 1))
        matrices[:, 3, :3] = np.negative(origins)  # column-major
        return self.array(matrices)

    def animate(self, name, node, path, times, values, interpolation="LINEAR"):
        sampler = {"input": self.array(times), "output": self.array(values)}
        animation = {
            "name": name,
            "samplers": [sampler | {"interpolation": interpolation}],
            "channels": [{"sampler": 0, "target": {"node": node, "path": path}}],
        }
        self.json.setdefault("animations", []).append(animation)

    def paint(self, image, **info):
        self.primitive["attributes"]["TEXCOORD_0"] = self.array([(0, 0), (1, 0), (0.5, 1)])
        self.primitive["material"] = 0
        pbr = {"baseColorTexture": {"index": 0, **info}}
        self.json |= {
            "images": [image],
            "textures": [{"source": 0}],
            "materials": [{"pbrMetallicRoughness": pbr}],
        }

    def save(self, storage="glb"):
        buffer = {"byteLength": len(self.data)}
        if storage == "embedded":
            buffer["uri"] = (
                "data:application/gltf-buffer;base64," + base64.b64encode(self.data).decode()
            )
        elif storage == "external":
            (self.folder / "my data.bin").write_bytes(self.data)
            buffer["uri"] = "my%20data.bin"
        text = json.dumps({"buffers": [buffer]} | self.json).encode()
        if storage == "glb":
            text += b" " * (-len(text) % 4)
            chunks = struct.pack("<I4s", len(text), b"JSON") + text
            chunks += struct.pack("<I4s", len(self.data), b"BIN") + self.data
            text = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
        path = self.folder / ("model.glb" if storage == "glb" else "model.gltf")
        path.write_bytes(text)
        return path


@pytest.fixture
def triangle(tmp_path):
    """One triangle, with corners (0, 0, 0), (1, 1, 0) and (0, 2, 0), on one node."""
    (tmp_path / "model").mkdir()
    file = GltfFile(tmp_path / "model")
    attributes = {
        "POSITION": file.array([(0, 0, 0), (1, 1, 0), (0, 2, 0)]),
        "NORMAL": file.array([(0, 0, 1)] * 3),
    }
    file.json |= {"meshes": [{"primitives": [{"attributes": attributes}]}], "nodes": [{"mesh": 0}]}
    return file


@pytest.fixture
def arm(triangle):
    """The triangle on a shoulder at the origin and an elbow at (0, 1, 0).

    Its first corner follows the shoulder, its last the elbow, and the middle one both equally.
    """
    file = triangle
    file.primitive["attributes"] |= {
        "JOINTS_0": file.array([(0, 1, 0, 0)] * 3, "uint8"),
        "WEIGHTS_0": file.array([(1, 0, 0, 0), (0.5, 0.5, 0, 0), (0, 1, 0, 0)]),
    }
    # The child comes before its parent, as files are free to have it.
    file.json["nodes"] = [
        {"mesh": 0, "skin": 0},
        {"name": "elbow", "translation": [0, 1, 0]},
        {"name": "shoulder", "children": [1]},
    ]
    binds = file.inverse_binds([(0, 0, 0), (0, 1, 0)])
    file.json["skins"] = [{"joints": [2, 1], "inverseBindMatrices": binds}]
    return file


@pytest.fixture
def texels():
    return np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (9, 9, 9)]], np.uint8)


@pytest.fixture
def png(texels):
    file = io.BytesIO()
    Image.fromarray(texels).save(file, "PNG")
    return file.getvalue()
