"""All that matching needs, and its form as plain arrays."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.likelihood import BINS, Histograms, Likelihoods
from pipeline.matcher.settings import DEFINITIONS_VERSION, MatchSettings
from pipeline.matcher.templates import Template
from synth.errors import InputError

if TYPE_CHECKING:
    from pipeline.matcher.verifier import Verifier

NamedArrays = dict[str, tuple[tuple[str, ...], NDArray]]

# Each Template attribute that is an array: its name in a store, and its dimensions there.
_POINT_ARRAYS = {
    "points": ("point_positions", ("point", "xy")),
    "orientations": ("point_orientations", ("point",)),
    "strokes": ("point_strokes", ("point",)),
    "keypoints": ("keypoint_positions", ("template_keypoint", "xy")),
}


@dataclass(frozen=True, eq=False)
class Detector:
    """Templates, and what was learned about their scores.

    Attributes
    ----------
    frame
        The shorter side of the learning images, in pixels.
    thresholds
        The default threshold of each of the paper's measures.
    recipe
        The recipe that it was learned from, for the record. Matching never reads it.
    """

    templates: tuple[Template, ...]
    settings: MatchSettings
    counts: Histograms
    likelihoods: Likelihoods
    frame: int
    thresholds: Mapping[str, float] = field(default_factory=dict)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    keypoint_names: tuple[str, ...] = ()
    keypoint_links: tuple[tuple[int, int], ...] = ()
    verifier: "Verifier | None" = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The distinct labels, in the templates' order."""
        return tuple(dict.fromkeys(template.label for template in self.templates))

    @property
    def bin_centres(self) -> NDArray[np.float64]:
        """The chamfer score of each column of `counts` and `likelihoods`, in pixels."""
        return np.linspace(0, self.settings.tau, BINS)

    def to_arrays(self) -> tuple[dict[str, Any], NamedArrays]:
        """Return attributes fit for JSON, and each array with the names of its dimensions."""
        attrs = {
            "definitions_version": DEFINITIONS_VERSION,
            "settings": asdict(self.settings),
            "frame": self.frame,
            "labels": list(self.labels),
            "thresholds": dict(self.thresholds),
            "recipe": dict(self.recipe),
            "keypoint_names": list(self.keypoint_names),
            "keypoint_links": [list(link) for link in self.keypoint_links],
        }
        arrays = _pack_templates(self.templates, self.labels)
        arrays["chamfer_score"] = ("chamfer_score",), self.bin_centres
        for pattern, tables in (
            ("{}_counts", self.counts),
            ("log_{}_likelihood", self.likelihoods),
        ):
            for name, table in vars(tables).items():
                arrays[pattern.format(name)] = ("template", "chamfer_score"), table
        if self.verifier is not None:
            arrays |= self.verifier.to_arrays()
        return attrs, arrays

    @classmethod
    def from_arrays(cls, attrs: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> "Detector":
        """Return the detector that `to_arrays` took apart. `arrays` has no dimension names."""
        version = attrs.get("definitions_version")
        if type(version) is int and version > DEFINITIONS_VERSION:
            raise InputError(
                f"the detector has version {version} of the edge and score definitions, newer than "
                f"this chamferlab knows ({DEFINITIONS_VERSION}). Upgrade chamferlab."
            )
        try:
            if type(version) is not int or version < 1:
                raise ValueError("it has no version of the definitions")
            templates = _unpack_templates(arrays, attrs["labels"])
            if attrs["frame"] < 1:
                raise ValueError("the frame has no size")
            return cls(
                templates,
                MatchSettings(**attrs["settings"]),
                Histograms(*_tables(arrays, "{}_counts", Histograms, len(templates))),
                Likelihoods(*_tables(arrays, "log_{}_likelihood", Likelihoods, len(templates))),
                int(attrs["frame"]),
                {name: float(value) for name, value in attrs["thresholds"].items()},
                attrs["recipe"],
                tuple(attrs["keypoint_names"]),
                tuple((first, second) for first, second in attrs["keypoint_links"]),
                _unpack_verifier(arrays),
            )
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"the detector is damaged ({error!r}). Learn it again.") from error


def _tables(arrays: Mapping[str, NDArray], pattern: str, kind: type, count: int) -> list[NDArray]:
    tables = (arrays[pattern.format(table.name)] for table in fields(kind))
    return [np.asarray_chkfinite(table).reshape(count, BINS) for table in tables]


def _pack_templates(templates: tuple[Template, ...], labels: tuple[str, ...]) -> NamedArrays:
    arrays: NamedArrays = {
        name: (dimensions, np.concatenate([getattr(t, attribute) for t in templates]))
        for attribute, (name, dimensions) in _POINT_ARRAYS.items()
    }
    for name, dimensions, rows in (
        ("label", (), [labels.index(t.label) for t in templates]),
        ("point_count", (), [len(t.points) for t in templates]),
        ("keypoint_count", (), [len(t.keypoints) for t in templates]),
        ("box", ("xyxy",), [t.box for t in templates]),
        ("view", ("yaw_pitch_roll",), [t.view for t in templates]),
        ("mirrored", (), [t.mirrored for t in templates]),
    ):
        arrays[f"template_{name}"] = ("template", *dimensions), np.array(rows)
    return arrays


def _unpack_templates(arrays: Mapping[str, NDArray], labels: list[str]) -> tuple[Template, ...]:
    pieces = {}
    for attribute, (name, _) in _POINT_ARRAYS.items():
        counts = arrays[f"template_{'keypoint' if attribute == 'keypoints' else 'point'}_count"]
        if counts.sum() != len(arrays[name]):
            raise ValueError(f"{name} has the wrong length")
        pieces[attribute] = np.split(arrays[name], np.cumsum(counts)[:-1])
    return tuple(
        Template(
            labels[label],
            **{attribute: rows[index] for attribute, rows in pieces.items()},
            box=arrays["template_box"][index].reshape(4),
            view=tuple(arrays["template_view"][index].tolist()),
            mirrored=bool(arrays["template_mirrored"][index]),
        )
        for index, label in enumerate(arrays["template_label"])
    )


def _unpack_verifier(arrays: Mapping[str, NDArray]) -> "Verifier | None":
    if not any(name.startswith("verifier_") for name in arrays):
        return None
    from pipeline.matcher.verifier import Verifier

    return Verifier.from_arrays(arrays)
