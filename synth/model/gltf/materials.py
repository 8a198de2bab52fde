"""glTF materials, textures and texture coordinates."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.model.gltf import schema
from synth.model.gltf.document import Document, invalid, pick
from synth.model.limits import MAX_TEXTURES, check_limit
from synth.model.meshes import PLAIN
from synth.model.model import Material
from synth.model.textures import decode_texture


class Materials:
    """Converts a document's materials, each once, as its primitives ask for them."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._images: dict[int, NDArray[np.uint8]] = {}
        self._materials: dict[int, tuple[Material, schema.TextureInfo | None]] = {}

    def of(
        self, primitive: schema.Primitive, read_uv: Callable[[int], NDArray[np.float32]]
    ) -> tuple[Material, NDArray[np.float32] | None]:
        """Return a primitive's material, and the (n, 2) coordinates for its texture."""
        if primitive.material is None:
            material, info = Material() if "COLOR_0" in primitive.attributes else PLAIN, None
        else:
            if primitive.material not in self._materials:
                self._materials[primitive.material] = self._convert(primitive.material)
            material, info = self._materials[primitive.material]

        transform = info.extensions.transform if info and info.extensions else None
        layer = info.tex_coord if info else 0
        if transform and transform.tex_coord is not None:
            layer = transform.tex_coord
        if (accessor := primitive.attributes.get(f"TEXCOORD_{layer}")) is None:
            return material, None
        uv = read_uv(accessor)
        if transform:
            cos, sin = math.cos(transform.rotation), math.sin(transform.rotation)
            uv = (uv * transform.scale) @ np.array([[cos, -sin], [sin, cos]]) + transform.offset
        if info and material.texture is not None:
            for axis, wrap in enumerate(self._wraps(info)):
                if wrap == schema.MIRRORED_REPEAT:
                    uv[:, axis] /= 2
                elif wrap == schema.CLAMP_TO_EDGE:
                    half_texel = 0.5 / material.texture.shape[1 - axis]
                    uv[:, axis] = uv[:, axis].clip(half_texel, 1 - half_texel)
        return material, uv

    def _convert(self, index: int) -> tuple[Material, schema.TextureInfo | None]:
        source = pick(self._document.gltf.materials, index, "material")
        if source.extensions and (glossy := source.extensions.glossy):
            color, info = glossy.diffuse_factor, glossy.diffuse_texture
            roughness, metallic = 1 - glossy.glossiness_factor, 0.0
        else:
            pbr = source.pbr_metallic_roughness or schema.MetallicRoughness()
            color, info = pbr.base_color_factor, pbr.base_color_texture
            roughness, metallic = pbr.roughness_factor, pbr.metallic_factor
            if pbr.metallic_roughness_texture:
                # The factors default to 1 here: without the map, all would be rough metal.
                mean = self._texels(pbr.metallic_roughness_texture).mean(axis=(0, 1)) / 255
                roughness, metallic = roughness * mean[1], metallic * mean[2]
        red, green, blue, roughness, metallic = np.clip([*color[:3], roughness, metallic], 0, 1)
        material = Material(
            (float(red), float(green), float(blue)), None, float(roughness), float(metallic)
        )
        if info is None:
            return material, None
        texture = self._texels(info)
        for axis, wrap in enumerate(self._wraps(info)):
            if wrap == schema.MIRRORED_REPEAT:  # The texture beside its mirror image, repeated.
                self._document.spend(2 * texture.size)
                texture = np.concatenate([texture, np.flip(texture, 1 - axis)], 1 - axis)
        return replace(material, texture=texture), info

    def _texels(self, info: schema.TextureInfo) -> NDArray[np.uint8]:
        texture = pick(self._document.gltf.textures, info.index, "texture")
        source = texture.source
        if source is None and texture.extensions and texture.extensions.webp:
            source = texture.extensions.webp.source
        if source is None:
            raise invalid(f"texture {info.index} has no image")
        if source not in self._images:
            check_limit(len(self._images) + 1, MAX_TEXTURES, "textures", "Bake them into fewer.")
            self._images[source] = decode_texture(*self._document.image(source))
        return self._images[source]

    def _wraps(self, info: schema.TextureInfo) -> tuple[int, int]:
        gltf = self._document.gltf
        index = gltf.textures[info.index].sampler
        sampler = schema.Sampler() if index is None else pick(gltf.samplers, index, "sampler")
        return sampler.wrap_s, sampler.wrap_t
