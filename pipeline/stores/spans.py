"""A set of integers kept as runs, so that a record of finished work stays tiny."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Spans:
    """Sorted (start, stop) pairs that neither overlap nor touch."""

    pairs: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, pairs: Iterable[Iterable[int]]) -> "Spans":
        """Return the union of any (start, stop) pairs."""
        merged: list[tuple[int, int]] = []
        for start, stop in sorted((int(start), int(stop)) for start, stop in pairs):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(stop, merged[-1][1])
            elif start < stop:
                merged.append((start, stop))
        return cls(tuple(merged))

    def adding(self, pairs: Iterable[tuple[int, int]]) -> "Spans":
        """Return the union with more pairs."""
        return Spans.of([*self.pairs, *pairs])

    def without(self, pairs: Iterable[tuple[int, int]]) -> "Spans":
        """Return the set less the given pairs."""
        kept = list(self.pairs)
        for low, high in Spans.of(pairs).pairs:
            parts = (((start, min(stop, low)), (max(start, high), stop)) for start, stop in kept)
            kept = [(start, stop) for both in parts for start, stop in both if start < stop]
        return Spans(tuple(kept))

    def covers(self, start: int, stop: int) -> bool:
        """Say whether every integer from `start` up to `stop` is in the set."""
        return any(first <= start and stop <= last for first, last in self.pairs)

    def __len__(self) -> int:
        return sum(stop - start for start, stop in self.pairs)
