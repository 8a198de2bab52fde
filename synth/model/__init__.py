"""3D models: loading, rigging and posing."""
