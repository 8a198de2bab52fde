"""Installs a peer under build/, apart from the product's own libraries."""

import subprocess
import sys
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"


def installed(name: str, *requirements: str) -> str:
    """Return a folder that holds just these packages, installing them the first time."""
    folder = BUILD / name
    if not folder.exists():
        install = "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)
        subprocess.run([sys.executable, *install, *requirements], check=True)
    return str(folder)
