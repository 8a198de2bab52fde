"""Runs the speed benchmarks one after another, each beside its peer, and prints their tables.

    python benchmarks/run_all.py DATA [NAME ...]

Leave the machine idle meanwhile. docs/performance.md says what DATA holds.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
HANDS = HERE.parent / "build" / "hands.zarr"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help="run only these")
    args = parser.parse_args()
    backgrounds = args.data / "backgrounds" / "learn"
    benchmarks = {
        "dense_maps": [args.data],
        "linemod": [args.data],
        "fdcm": [args.data, "--photos", "30"],
        "learn_paper": [],
        "datasets": [backgrounds, "--count", "20000", "--memory", "10000", "100000"],
        "accuracy": [args.data, HANDS],
        "interfaces": ["--full", "--detector", HANDS, "--exported", "2000", "--samples", "200"],
        "landmarks": [args.data, HANDS],
    }
    for name in args.names or benchmarks:
        if HANDS in benchmarks[name]:
            learn = [sys.executable, "-m", "pipeline.cli", "learn", "hands", "-o", HANDS]
            subprocess.run(learn, check=True, stdout=sys.stderr)
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, HERE / f"{name}.py", *benchmarks[name]], check=True)


if __name__ == "__main__":
    main()
