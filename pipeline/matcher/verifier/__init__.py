"""A learned feature z: small networks propose places, fit boxes to them and name what is there."""

from pipeline.matcher.verifier.verifier import Candidates, Verifier

__all__ = ["Candidates", "Verifier"]
