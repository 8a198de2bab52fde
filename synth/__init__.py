"""Makes labelled images of 3D models: pose, sample a scene, render, composite, label."""
