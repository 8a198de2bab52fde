"""Reads glTF 2.0 and GLB files, with their skins, morph targets and animations."""
