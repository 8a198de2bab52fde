"""The part of the glTF 2.0 JSON schema that we read, with the specification's defaults."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Count = Annotated[int, Field(ge=0, lt=2**32)]
Index = Count
Number = Annotated[float, Field(ge=-1e12, le=1e12)]
Vector2 = tuple[Number, Number]
Vector3 = tuple[Number, Number, Number]
Vector4 = tuple[Number, Number, Number, Number]

REPEAT, CLAMP_TO_EDGE, MIRRORED_REPEAT = 10497, 33071, 33648
TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = 4, 5, 6


class _Object(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)


class Asset(_Object):
    version: str


class Buffer(_Object):
    byte_length: Count
    uri: str | None = None


class BufferView(_Object):
    buffer: Index
    byte_length: Count
    byte_offset: Count = 0
    byte_stride: Annotated[int, Field(ge=0, le=252)] = 0


class SparseValues(_Object):
    buffer_view: Index
    byte_offset: Count = 0


class SparseIndices(SparseValues):
    component_type: Literal[5121, 5123, 5125]


class Sparse(_Object):
    count: Count
    indices: SparseIndices
    values: SparseValues


class Accessor(_Object):
    component_type: Literal[5120, 5121, 5122, 5123, 5125, 5126]
    count: Count
    type: str
    buffer_view: Index | None = None
    byte_offset: Count = 0
    normalized: bool = False
    sparse: Sparse | None = None


class Image(_Object):
    uri: str | None = None
    buffer_view: Index | None = None


class Sampler(_Object):
    wrap_s: int = REPEAT
    wrap_t: int = REPEAT


class TextureSource(_Object):
    source: Index | None = None


class TextureExtensions(_Object):
    webp: TextureSource | None = Field(None, alias="EXT_texture_webp")


class Texture(TextureSource):
    sampler: Index | None = None
    extensions: TextureExtensions | None = None


class TextureTransform(_Object):
    offset: Vector2 = (0, 0)
    rotation: Number = 0
    scale: Vector2 = (1, 1)
    tex_coord: Index | None = None


class TextureInfoExtensions(_Object):
    transform: TextureTransform | None = Field(None, alias="KHR_texture_transform")


class TextureInfo(_Object):
    index: Index
    tex_coord: Index = 0
    extensions: TextureInfoExtensions | None = None


class MetallicRoughness(_Object):
    base_color_factor: Vector4 = (1, 1, 1, 1)
    base_color_texture: TextureInfo | None = None
    metallic_factor: Number = 1
    roughness_factor: Number = 1
    metallic_roughness_texture: TextureInfo | None = None


class SpecularGlossiness(_Object):
    diffuse_factor: Vector4 = (1, 1, 1, 1)
    diffuse_texture: TextureInfo | None = None
    glossiness_factor: Number = 1


class MaterialExtensions(_Object):
    glossy: SpecularGlossiness | None = Field(None, alias="KHR_materials_pbrSpecularGlossiness")


class Material(_Object):
    pbr_metallic_roughness: MetallicRoughness | None = None
    extensions: MaterialExtensions | None = None


class Primitive(_Object):
    attributes: dict[str, Index]
    indices: Index | None = None
    material: Index | None = None
    mode: Annotated[int, Field(ge=0, le=TRIANGLE_FAN)] = TRIANGLES
    targets: tuple[dict[str, Index], ...] = ()


class Mesh(_Object):
    primitives: tuple[Primitive, ...]
    weights: tuple[Number, ...] = ()


class Node(_Object):
    name: str | None = None
    children: tuple[Index, ...] = ()
    mesh: Index | None = None
    skin: Index | None = None
    matrix: Annotated[tuple[Number, ...], Field(min_length=16, max_length=16)] | None = None
    translation: Vector3 = (0, 0, 0)
    rotation: Vector4 = (0, 0, 0, 1)
    scale: Vector3 = (1, 1, 1)
    weights: tuple[Number, ...] = ()


class Skin(_Object):
    joints: Annotated[tuple[Index, ...], Field(min_length=1)]
    inverse_bind_matrices: Index | None = None


class Scene(_Object):
    nodes: tuple[Index, ...] = ()


class Target(_Object):
    path: str
    node: Index | None = None


class Channel(_Object):
    sampler: Index
    target: Target


class AnimationSampler(_Object):
    input: Index
    output: Index
    interpolation: Literal["LINEAR", "STEP", "CUBICSPLINE"] = "LINEAR"


class Animation(_Object):
    channels: tuple[Channel, ...]
    samplers: tuple[AnimationSampler, ...]
    name: str | None = None


class Gltf(_Object):
    asset: Asset
    extensions_required: tuple[str, ...] = ()
    scene: Index = 0
    scenes: tuple[Scene, ...] = ()
    nodes: tuple[Node, ...] = ()
    meshes: tuple[Mesh, ...] = ()
    skins: tuple[Skin, ...] = ()
    animations: tuple[Animation, ...] = ()
    materials: tuple[Material, ...] = ()
    textures: tuple[Texture, ...] = ()
    samplers: tuple[Sampler, ...] = ()
    images: tuple[Image, ...] = ()
    accessors: tuple[Accessor, ...] = ()
    buffer_views: tuple[BufferView, ...] = ()
    buffers: tuple[Buffer, ...] = ()
