"""How large a model may be. Each limit lies above real use and is checked before the work."""

from synth.errors import InputError

MAX_FILE_BYTES = 512 * 2**20  # a model and all that it refers to
MAX_URDF_BYTES = 16 * 2**20
MAX_JSON_ITEMS = 2_000_000
MAX_TRIANGLES = 5_000_000  # with every instance of a mesh counted
MAX_ELEMENTS = 3 * MAX_TRIANGLES  # vertices, or the elements of one glTF accessor
MAX_VALUES = 200_000_000  # numbers decoded from a glTF's accessors
MAX_TEXTURE_PIXELS = 8192 * 8192
MAX_TEXTURES = 256
MAX_PARTS = 20_000  # primitives of a glTF, visuals of a URDF
MAX_BONES = 2_000
MAX_CHANNELS = 100_000  # over all animations
MAX_COORDINATE = 1e12  # keeps squared lengths within 32-bit floats


def check_limit(count: float, limit: float, what: str, way_out: str) -> None:
    """Raise an `InputError` if `count` is past `limit`."""
    if count > limit:
        raise InputError(f"has more than the limit of {limit:,} {what}. {way_out}")


def check_triangles(count: int) -> None:
    """Raise an `InputError` if there are too many triangles."""
    check_limit(count, MAX_TRIANGLES, "triangles", "Export it at a coarser resolution.")
