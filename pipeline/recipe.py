"""A recipe: the TOML file that describes a run."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pipeline.matcher.settings import MatchSettings
from synth.errors import InputError, suggest, without_passwords
from synth.hand.gestures import GestureTable, PoseTable
from synth.model.files import MODEL_SUFFIXES
from synth.settings import (
    Intrinsics,
    ModelSettings,
    Name,
    SceneSettings,
    Settings,
    Several,
    TemplateSettings,
    Variation,
    beside_recipe,
)

MOST_BYTES = 2**20
FEWEST_SCENES = 256
LEARNED_PHOTOS = "learned_photos"  # A detector keeps these digests with its recipe.

_BACKSLASHES = " Write paths with / or in 'single quotes'."

Count = Annotated[int, Field(ge=0, le=10**9)]


def _folder_or_url(place: str, info: ValidationInfo) -> str:
    return place if "://" in place else str(beside_recipe(Path(place), info))


class SampleCounts(Settings):
    """The images that the histograms are learned from. A dataset keeps these proportions."""

    feature: Annotated[Count, Field(ge=1)] = 1000  # for each template
    reference: Count = 5000  # with any object
    background: Count = 5000  # with none


class DatasetSettings(Settings):
    """What `render` stores."""

    depth: bool = False


class VerifierSettings(Settings):
    """How much the verifier learns from."""

    scenes: Annotated[int, Field(ge=FEWEST_SCENES, le=10**6)] = 70_000
    passes: Annotated[int, Field(ge=1, le=100)] = 6


class Recipe(Settings):
    """A validated recipe, with absolute paths. docs/recipes.md describes every key."""

    name: str = "recipe"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    renderer: Literal["raster", "pyrender"] = "raster"
    backgrounds: Annotated[str, Field(min_length=1), AfterValidator(_folder_or_url)] | None = None
    models: Annotated[Several[ModelSettings], Field(max_length=200)] = (ModelSettings(),)
    gestures: dict[Name, GestureTable] = Field(default_factory=dict)
    templates: TemplateSettings = TemplateSettings()
    scene: SceneSettings = SceneSettings()
    samples: SampleCounts = SampleCounts()
    dataset: DatasetSettings = DatasetSettings()
    match: MatchSettings = MatchSettings()
    verifier: VerifierSettings | None = None

    @model_validator(mode="after")
    def _paths_are_as_typed(self) -> Self:
        """In double quotes, "D:\\new" is valid TOML, but holds a newline."""
        paths = [self.backgrounds, *(path for m in self.models for path in (m.file, *m.textures))]
        for path in map(str, paths):
            if re.search(r"[\0-\x1f]", path) and not os.path.exists(path):  # noqa: PTH110
                raise ValueError(f"the path {path!r} holds a control character.{_BACKSLASHES}")
        return self

    @model_validator(mode="after")
    def _gestures_are_used(self) -> Self:
        if all(model.gestures for model in self.models):
            used = {name for model in self.models for name in model.gestures or ()}
            used |= {table.like for table in self.gestures.values() if table.like}
            for name in sorted(self.gestures.keys() - used):
                raise ValueError(f'no model lists the gesture "{name}"; add it to `gestures`')
        return self

    @model_validator(mode="after")
    def _intrinsics_fit_the_picture(self) -> Self:
        (width, height), camera = self.scene.size, self.scene.intrinsics
        if camera and not (0 <= camera.cx <= width and 0 <= camera.cy <= height):
            raise ValueError(
                f"scene.intrinsics has its centre outside the {width}×{height} picture. "
                "Set scene.size to the size that the camera was calibrated at"
            )
        return self

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], **overrides: Any) -> "Recipe":
        """Return the recipe that a store holds, with the overrides of `load_recipe`."""
        table = {key: value for key, value in stored.items() if key != LEARNED_PHOTOS}
        return _validated(table, str(stored.get("name")), Path.cwd()).overridden(**overrides)

    def to_stored(self) -> dict[str, Any]:
        """Return the recipe as plain JSON values, without any password in a URL: stores travel."""
        backgrounds = self.backgrounds and without_passwords(self.backgrounds)
        return self.model_dump(mode="json") | {"backgrounds": backgrounds}

    def overridden(
        self,
        model: str | PathLike[str] | None = None,
        backgrounds: str | PathLike[str] | None = None,
        renderer: str | None = None,
        seed: int | None = None,
    ) -> "Recipe":
        """Return the recipe with the given settings replaced. Paths start at the current folder."""
        table = self.model_dump(mode="json")
        if model is not None:
            swap: dict[str, Any] = {
                "file": str(model),
                "bones": None,
                "textures": [],
                "colors": None,
            }
            table["models"] = [entry | swap for entry in table["models"]]
        if backgrounds is not None:
            table["backgrounds"] = str(backgrounds)
        if renderer is not None:
            table["renderer"] = renderer
        if seed is not None:
            table["seed"] = seed
        return _validated(table, self.name, Path.cwd())

    def reduced(self, share: float) -> "Recipe":
        """Return the recipe with every count of images multiplied by `share`, for a quick trial."""
        table = self.model_dump(mode="json")
        table["samples"] = {key: n and max(round(n * share), 8) for key, n in self.samples}
        if self.verifier:
            table["verifier"]["scenes"] = max(round(self.verifier.scenes * share), FEWEST_SCENES)
        return _validated(table, self.name, Path.cwd())


TABLES: dict[str, type[BaseModel]] = {
    "scene": SceneSettings,
    "scene.variation": Variation,
    "scene.intrinsics": Intrinsics,
    "templates": TemplateSettings,
    "[models]": ModelSettings,
    "gestures.NAME": GestureTable,
    "gestures.NAME.poses": PoseTable,
    "samples": SampleCounts,
    "dataset": DatasetSettings,
    "verifier": VerifierSettings,
}


def shipped_recipes() -> dict[str, Path]:
    """Return the files of the recipes that come with chamferlab, by name."""
    folder = Path(str(files("pipeline.workflows")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_recipe(recipe: "Recipe | str | PathLike[str]", **overrides: Any) -> Recipe:
    """Return a recipe from its file or the name of a shipped one.

    The overrides are `model`, `backgrounds`, `renderer` and `seed`; None leaves one as it is.
    """
    if isinstance(recipe, Recipe):
        return recipe.overridden(**overrides)
    path, shipped = Path(recipe), shipped_recipes()
    if not path.is_file():
        if str(recipe) not in shipped:
            advice = suggest(str(recipe), shipped)
            raise InputError(f"{recipe}: no such recipe file or shipped recipe. {advice}")
        path = shipped[str(recipe)]
    table = {"name": path.name} | _read_table(path)
    return _validated(table, str(recipe), path.absolute().parent).overridden(**overrides)


def _read_table(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in MODEL_SUFFIXES:
        raise InputError(f"{path}: is a 3D model. Make its recipe with `chamferlab new --model`.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path}: over 1 MB, so it is no recipe. Give a TOML file.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save the recipe as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: can't read this file ({error.strerror}).") from error
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = _BACKSLASHES * ("\\" in text)
        advice += " Use straight quotes." * bool(re.search("[“”‘’]", text))
        advice += " Write true and false in lower case." * bool(re.search("True|False", text))
        raise InputError(f"{path}: not valid TOML: {error}.{advice}") from error


def _validated(table: Mapping[str, Any], source: str, folder: Path) -> Recipe:
    try:
        return Recipe.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        raise InputError(f"{source}: {_cause(error.errors()[0])}") from None


def _cause(fault: Mapping[str, Any]) -> str:
    """Put one of pydantic's findings into the words of a TOML file."""
    kind, place, given = fault["type"], fault["loc"], fault["input"]
    if kind.startswith("float") and place[-1] == "float":  # Of a union, it names the first member.
        place = place[:-1]
    key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in place).lstrip(".")
    if kind in ("extra_forbidden", "unexpected_keyword_argument"):
        return f'unknown key "{key}". {_advice(place)}'
    if key == "gestures" and isinstance(given, list):
        return "a list of gestures belongs under [[models]]."
    if key in ("models", "models[0]") and kind in ("tuple_type", "model_type"):
        return 'models must be [[models]] tables, each with a file = "...".'
    if kind == "tuple_type":
        return f"{key} must be a list in square brackets."
    if kind in ("model_type", "dataclass_type", "dict_type"):
        return f"{key} must be one table of keys and values."
    if kind == "missing" and isinstance(place[-1], int):
        return f"{key.rpartition('[')[0]} = {given}: too few numbers."
    if kind == "missing":
        return f"{key} is missing."
    if kind == "too_short":
        return f"{key} must list at least {fault['ctx']['min_length']}."
    if kind == "too_long":
        return f"{key} must list at most {fault['ctx']['max_length']}."
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    shown = f" = {given!r}" * (not isinstance(given, dict))
    return f"{key}{shown[:80]}: {message[0].lower()}{message[1:]}.".removeprefix(": ")


def _advice(place: tuple[int | str, ...]) -> str:
    """Suggest a key of the table at hand, or else the table that the key belongs in."""
    tables = {
        "": list(Recipe.model_fields),
        "match": [field.name for field in fields(MatchSettings)],
    } | {name: list(table.model_fields) for name, table in TABLES.items()}
    key = str(place[-1])
    parts = [part for part in place[:-1] if isinstance(part, str)]
    if parts[:1] == ["gestures"]:
        parts[1] = "NAME"
    here = ".".join(parts).removeprefix("models.").replace("models", "[models]")
    for name, keys in tables.items():
        if key in keys and name != here:
            return f"It belongs under [{name}]." if name else "It belongs above the first table."
    return suggest(key, tables[here])
