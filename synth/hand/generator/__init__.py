"""Makes assets/hand.glb: `python -m synth.hand.generator`."""
