"""Write the default hand."""

import argparse
from pathlib import Path

from synth.hand.generator.build import build_hand
from synth.hand.generator.glb import write_glb

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, nargs="?", default=Path("assets/hand.glb"))
    write_glb(parser.parse_args().output, *build_hand())
