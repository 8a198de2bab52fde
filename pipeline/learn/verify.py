"""The stages that learn a verifier: draw examples, fit, mine mistakes, fit again, calibrate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.learn.calibrate import calibrated, calibration_scenes, verdict_rows
from pipeline.learn.examples import drawn_rows, mined_rows, small_scenes
from pipeline.learn.fit import Design, fit_network, mean_of
from pipeline.matcher.templates import Template
from pipeline.matcher.verifier.network import Network
from pipeline.matcher.verifier.verifier import Z_EDGES, Verifier
from pipeline.recipe import VerifierSettings
from pipeline.runner.checkpoints import Arrays
from pipeline.runner.run import Run, Task
from pipeline.samples import SampleSource, Stream, batches_of
from synth.errors import InputError

MOST_VIEWS = 2500
_DESIGNS = {
    "glance": Design((48,), decay=0.01, rate=2e-3),
    "loose": Design((192, 96), decay=0.02, dropout=0.05),
    "look": Design((256, 128), decay=0.02, dropout=0.15),
}


@dataclass(frozen=True, eq=False)
class Course:
    """A verifier's learning: where it runs, on what, and for how long."""

    run: Run
    source: SampleSource
    settings: VerifierSettings

    def learn(self, templates: Sequence[Template]) -> Verifier:
        """Run every stage."""
        proposer, aligner, lessons = self.gather()
        # Two judges take no longer than one on two workers, and their mean errs less.
        jobs = {f"judge {n}": self.job("look", lessons, 1, 5 + n) for n in (1, 2)}
        verifier = self.uncalibrated(templates, proposer, aligner, mean_of(self.fit(jobs)))
        batches = batches_of(min(max(self.settings.scenes // 25, 64), 4096), 64)
        scenes = self.run.share(calibration_scenes(self.source))
        verdicts = self.run.collect("calibrate", verdict_rows, batches, scenes, verifier)
        return calibrated(verifier, verdicts, self.source.recipe.match.false_positive_rate)

    def gather(self) -> tuple[Network, Network, list[Arrays]]:
        """Return the proposer, the aligner, and the judge's rows from each of three rounds."""
        drawn = self._collect("examples", drawn_rows, Stream.EXAMPLES, 0.25)
        proposer, aligner = self.fit(
            {
                "proposer": self.job("glance", [drawn], 1, 0),
                "aligner": self.job("loose", [drawn], 1, 1),
            }
        )
        mined = self._collect("mine", mined_rows, Stream.MINE, 0.3, proposer, aligner, None)
        aligner, judge, proposer = self.fit(
            {
                "aligner": self.job("loose", [drawn, mined], 2, 2),
                "judge": self.job("look", [drawn, mined], 0.3, 3),
                "proposer": self.job("glance", [drawn, mined], 1.5, 4),
            }
        )
        drawn, mined = ({k: part[k] for k in ("look", "look_target")} for part in (drawn, mined))
        networks = proposer, aligner, judge
        harder = self._collect("mine again", mined_rows, Stream.MINE_AGAIN, 0.45, *networks)
        return proposer, aligner, [drawn, mined, harder]

    def job(self, kind: str, parts: Sequence[Arrays], effort: float, seed: int) -> tuple:
        """Return the task that fits a network to one kind of rows, with its arguments."""
        pairs = [(part[kind], part[f"{kind}_target"]) for part in parts]
        classes = {"glance": 2, "look": int(number_views(self.source).max()) + 2}.get(kind)
        passes = effort * self.settings.passes
        return fit_network, pairs, classes, _DESIGNS[kind], passes, (self.source.recipe.seed, seed)

    def fit(self, jobs: dict[str, tuple]) -> list[Network]:
        """Run such tasks side by side."""
        return [Network.from_arrays(arrays) for arrays in self.run.together(jobs).values()]

    def uncalibrated(
        self, templates: Sequence[Template], proposer: Network, aligner: Network, judge: Network
    ) -> Verifier:
        """Return a verifier whose score is the feature z itself."""
        labels = self.source.labels
        first = np.unique(number_views(self.source)[:, 0], return_index=True)[1]
        empty = np.zeros((len(labels), len(Z_EDGES) - 1), np.int64)
        return Verifier(
            proposer,
            aligner,
            judge,
            view_template=first,
            view_label=np.array([labels.index(templates[i].label) for i in first]),
            view_box=np.array([templates[i].box for i in first], np.float64),
            feature_counts=empty,
            reference_counts=empty,
            log_ratio=np.tile([1.0, 0.0], (len(labels), 1)),
            smallest=self.source.recipe.match.smallest,
            threshold=0.0,
        )

    def _collect(
        self, name: str, task: Task, stream: Stream, share: float, *args: object
    ) -> Arrays:
        batches = batches_of(round(share * self.settings.scenes))
        scenes = self.run.share(small_scenes(self.source, stream))
        return self.run.collect(name, task, batches, scenes, number_views(self.source), *args)


def number_views(source: SampleSource) -> NDArray[np.int64]:
    """Return (hypotheses, 2): the number of each one's view, and of its mirror image or else -1.

    The sizes of one view share a number, and the views of a label are numbered together.
    """
    keys, mirrored = [], []
    for h in source.studio.hypotheses:
        yaw, pitch, roll = h.view
        what = source.labels.index(h.label), h.subject, h.gesture, pitch
        keys.append((*what, yaw % 360, roll % 360, h.mirrored))
        mirrored.append((*what, -yaw % 360, -roll % 360, not h.mirrored))
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    if len(numbers) > MOST_VIEWS:
        raise InputError(
            f"{source.recipe.name}: a verifier tells at most {MOST_VIEWS:,} views apart, and this"
            f" has {len(numbers):,}. List fewer yaws, pitches or rolls, or remove [verifier]."
        )
    return np.array([[numbers.get(key, -1) for key in side] for side in (keys, mirrored)]).T
