"""Human hands: our own, and fitting its skeleton and gestures to other people's."""
