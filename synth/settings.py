"""What to draw: models, the views that templates take of them, and how scenes vary."""

import os
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from synth.camera import Camera

MOST_TEMPLATES = 20_000
LONGEST_SIDE = 4096

T = TypeVar("T")


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("give the lower end first")
    return span


def beside_recipe(path: Path, info: ValidationInfo) -> Path:
    """Make a path absolute, starting from the folder that validation was given.

    It may be written with backslashes, as on Windows.
    """
    folder = (info.context or {}).get("folder", Path.cwd())
    # Path's own methods would raise on a file named "~part.stl", and on a very long name.
    literal, slashed = (
        folder / os.path.expanduser(text)  # noqa: PTH111
        for text in (str(path), str(path).replace("\\", "/"))
    )
    return literal if os.path.exists(literal) else slashed  # noqa: PTH110


Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=10)]
Angle = Annotated[float, Field(ge=-360, le=360)]
Span = Annotated[tuple[T, T], AfterValidator(_ordered)]
Several = Annotated[tuple[T, ...], Field(min_length=1)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
File = Annotated[Path, AfterValidator(beside_recipe)]


class Settings(BaseModel):
    """A table of a recipe: frozen, and strict about its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TemplateSettings(Settings):
    """Each gesture gets a template for every combination of these. Angles are in degrees."""

    sizes: Several[Annotated[float, Field(ge=16, le=1024)]] = (96.0,)  # longer side, pixels
    yaws: Several[Angle] = (0.0,)
    pitches: Several[Angle] = (0.0,)
    rolls: Several[Angle] = (0.0,)
    mirror: bool = False


class ModelSettings(Settings):
    """One 3D model, and the classes that it stands for."""

    file: File | None = None  # None is the default hand
    label: Name | None = None  # one class for all its gestures
    gestures: Several[Name] | None = None
    bones: dict[str, str] | None = None
    colors: Literal["own", "skin", "random"] | None = None
    textures: tuple[File, ...] = ()
    allow_outside: bool = False
    templates: TemplateSettings | None = None  # replaces the recipe's


class Intrinsics(Settings):
    """A camera's focal lengths and principal point, in pixels, as OpenCV calibrates them."""

    fx: Annotated[float, Field(ge=10)]
    fy: Annotated[float, Field(ge=10)]
    cx: float
    cy: float


class Variation(Settings):
    """How far an object strays from its template."""

    pose: Amount = 0.3  # of each gesture's own spread
    shape: Amount = 0.4  # of the model's shape parameters
    turn: tuple[Angle, Angle, Angle] = (4.0, 4.0, 1.5)  # deviation of yaw, pitch and roll
    size: Share = 0.015  # deviation of log size
    other_poses: bool = False  # also the other ways to hold each gesture


class SceneSettings(Settings):
    """The camera, what stands before it, and how the picture is spoilt."""

    size: tuple[
        Annotated[int, Field(ge=32, le=LONGEST_SIDE)], Annotated[int, Field(ge=32, le=LONGEST_SIDE)]
    ] = (320, 240)
    fov: Span[Annotated[float, Field(ge=1, le=120)]] = (45.0, 45.0)
    intrinsics: Intrinsics | None = None
    object_sizes: Span[Annotated[float, Field(ge=0.01, le=2)]] | None = None
    objects: Span[Annotated[int, Field(ge=1, le=32)]] = (1, 1)
    occluders: Span[Annotated[int, Field(ge=0, le=32)]] = (0, 0)
    outside: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    variation: Variation = Variation()
    skin_tones: Span[Share] = (0.0, 1.0)
    sleeves: Share = 0.4
    shadows: Share = 0.0
    collages: Share = 0.0
    blur: Amount = 1.0
    noise: Annotated[float, Field(ge=0, le=64)] = 5.0
    color_shift: Amount = 1.0
    jpeg: Share = 0.0
    grey: Share = 0.0

    def camera(self, zoom: float = 0.5) -> Camera:
        """Return the camera at a share `zoom` of the way through the range of `fov`."""
        if self.intrinsics:
            return Camera(*self.size, **self.intrinsics.model_dump())
        return Camera.from_fov(*self.size, self.fov[0] + zoom * (self.fov[1] - self.fov[0]))
