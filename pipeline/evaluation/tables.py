"""An evaluation as tables, which the terminal and the report both show."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pipeline.evaluation.curves import RANKS
from pipeline.evaluation.figures import FPPI_STEPS, Evaluation, Ranking

_MOST_CONFUSIONS = 4


@dataclass(frozen=True)
class Table:
    """Rows of text, each headed by its first cell."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = (
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in lines
        )
        return "\n  ".join([self.title, *aligned])


def summary(evaluation: Evaluation) -> str:
    """Return what `chamferlab evaluate` prints."""
    parts = ["\n".join(introduction(evaluation)), *tables(evaluation), verdict(evaluation)]
    return "\n\n".join(map(str, parts))


def verdict(evaluation: Evaluation) -> str:
    """Return in words how the measure that `match` uses by default did."""
    figures = evaluation.measures[evaluation.default_measure]
    opening = f"With the default measure, {evaluation.default_measure},"
    false_positives = f"{figures.fppi:.2g} false positives per image"
    if not evaluation.objects:
        return f"{opening} there are {false_positives} at the default threshold."
    return (
        f"{opening} the first match is right for {figures.by_box.within_first[1]:.1%} of the "
        f"objects.\nAt its threshold it finds {figures.found:.1%} of them, with {false_positives}."
    )


def introduction(evaluation: Evaluation) -> list[str]:
    """Return the sentences that say what was tested, and how."""
    lines = [
        f"Tested on {evaluation.images:,} {evaluation.tested_on}, "
        f"with {evaluation.objects:,} objects.",
        f"Rule for boxes: {evaluation.rule}. FPPI is false positives per image.",
    ]
    if unknown := evaluation.unknown_labels:
        listed = ", ".join(f'"{label}" ({count})' for label, count in unknown.items())
        lines.append(f"Left out: the photos with labels that the detector lacks, {listed}.")
    return lines


def tables(evaluation: Evaluation) -> list[Table]:
    """Return the tables that have anything to show."""
    measures = evaluation.measures
    at_threshold = Table(
        "At the default threshold",
        ["measure", "threshold", "found", "FPPI"],
        [
            [name, f"{m.threshold:.3g}", f"{m.found:.1%}", f"{m.fppi:.3f}"]
            for name, m in measures.items()
        ],
    )
    if not evaluation.objects:
        return [at_threshold]
    every = [
        _rankings("Right label and box", {name: m.by_box for name, m in measures.items()}),
        _rankings(
            "The paper's rule: the very template within 2 px, ranked among all candidates",
            {name: m.exact for name, m in measures.items() if m.exact},
        ),
        Table(
            "On the object, whatever the label",
            ["measure", *_rank_names()],
            [[name, *_percents(m.on_object.values())] for name, m in measures.items()],
        ),
        at_threshold,
        _labels(evaluation),
    ]
    return [table for table in every if table.rows]


def _rankings(title: str, rankings: Mapping[str, Ranking]) -> Table:
    return Table(
        title,
        ["measure", *_rank_names(), *(f"at {fppi:g} FPPI" for fppi in FPPI_STEPS)],
        [
            [name, *_percents([*ranks.within_first.values(), *map(ranks.roc.rate_at, FPPI_STEPS)])]
            for name, ranks in rankings.items()
        ],
    )


def _labels(evaluation: Evaluation) -> Table:
    rows = []
    for label, figures in evaluation.measures[evaluation.default_measure].labels.items():
        others = [(other, n) for other, n in figures.taken_for.items() if other != label]
        others.sort(key=lambda pair: -pair[1])
        rows.append(
            [
                label,
                str(figures.objects),
                *_percents([figures.first, figures.within_10, figures.found]),
                ", ".join(f"{other} {count}" for other, count in others[:_MOST_CONFUSIONS]),
            ]
        )
    return Table(
        f"By label, with the {evaluation.default_measure} measure",
        ["label", "objects", "first", "within 10", "found", "mistaken for"],
        rows,
    )


def _rank_names() -> list[str]:
    return ["first" if rank == 1 else f"within {rank}" for rank in RANKS]


def _percents(shares: Iterable[float]) -> list[str]:
    return [f"{share:.1%}" for share in shares]
