"""The default hand and its gestures."""
