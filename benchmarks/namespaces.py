"""A trial of isolated workers that die, and of a full disk. Linux only.

    python benchmarks/namespaces.py [BACKGROUNDS]

Each worker has its own network namespace, and an empty file system where the driver keeps its
model, photos, scratch files and output. One is killed midway through `render`, and another
through `learn`. The stores must equal those of undisturbed local runs, byte for byte.

The whole trial runs inside new user, network, mount and process namespaces, so it needs no
privilege and changes nothing on the host. It uses `unshare`, `mount` and `ip`.
"""

import argparse
import filecmp
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from distributed import Client

from synth.backgrounds import default_photos

HUB = "10.77.0.1"
SCHEDULER = f"tcp://{HUB}:8786"
DASK = f"{sys.executable} -m dask"
RECIPE = """
backgrounds = "photos"
models = [{ file = "hand.glb" }]
templates.sizes = [80, 100]
samples = { feature = 300, reference = 500, background = 500 }
"""


def shell(script: str) -> None:
    subprocess.run(["sh", "-ec", script], check=True)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("Gave up waiting.")
        time.sleep(0.05)


def start_worker(number: int, hidden: Path) -> subprocess.Popen:
    host = f"10.77.0.{number + 2}"
    script = f"""
        mount -t tmpfs empty "$1"; echo ready; read connected
        ip link set lo up; ip address add {host}/24 dev eth0; ip link set eth0 up
        exec {DASK} worker {SCHEDULER} --host {host} --no-nanny --nthreads 1 --no-dashboard
    """
    worker = subprocess.Popen(
        ["unshare", "--net", "--mount", "sh", "-ec", script, "sh", hidden],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd="/",
    )
    worker.stdout.readline()
    shell(f"ip link add veth{number} type veth peer name eth0 netns {worker.pid}")
    shell(f"ip link set veth{number} master hub up")
    worker.stdin.write(b"\n")
    worker.stdin.close()
    return worker


def chamferlab(folder: Path, command: str, output: str, *options: str) -> subprocess.Popen:
    line = [sys.executable, "-m", "pipeline.cli", command, "trial.toml", "-o", output, *options]
    env = os.environ | {"TMPDIR": str(folder)}
    return subprocess.Popen(line, cwd=folder, env=env, stderr=subprocess.PIPE, text=True)


def succeed(process: subprocess.Popen) -> None:
    _, errors = process.communicate()
    if process.returncode:
        sys.exit(errors)


def same_files(one: Path, other: Path) -> bool:
    names = [{p.relative_to(root) for p in root.rglob("*") if p.is_file()} for root in (one, other)]
    return names[0] == names[1] and all(filecmp.cmp(one / n, other / n, False) for n in names[0])


def with_a_death(folder: Path, command: str, client: Client, victim: subprocess.Popen) -> bool:
    client.wait_for_workers(2, timeout=120)
    if any(client.run(os.path.exists, folder / "trial.toml").values()):
        sys.exit("A worker can see the driver's files.")
    run = chamferlab(folder, command, command, "--scheduler", SCHEDULER)
    wait_until(lambda: (folder / command / "zarr.json").exists() or run.poll() is not None)
    was_busy = all(client.processing().values())
    victim.kill()
    succeed(run)
    succeed(chamferlab(folder, command, f"{command}-local"))
    return was_busy and same_files(folder / command, folder / f"{command}-local")


def with_a_full_disk(folder: Path) -> bool:
    disk = folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "small", disk], check=True)
    _, errors = chamferlab(folder, "render", "disk/data").communicate()
    subprocess.run(["mount", "-o", "remount,size=2g", disk], check=True)
    succeed(chamferlab(folder, "render", "disk/data"))
    return "the disk is full" in errors and same_files(disk / "data", folder / "render-local")


def trial(folder: Path, backgrounds: Path | None) -> None:
    (folder / "trial.toml").write_text(RECIPE)
    (folder / "hand.glb").write_bytes((files("synth.assets") / "hand.glb").read_bytes())
    if backgrounds:
        shutil.copytree(backgrounds, folder / "photos")
    else:
        (folder / "photos").mkdir()
        for photo in default_photos(640, held_out=False).photos:
            shutil.copy(photo.location, folder / "photos")

    os.environ["DASK_LOGGING__DISTRIBUTED"] = "critical"
    shell(f"""
        ip link set lo up; ip link add hub type bridge
        ip address add {HUB}/24 dev hub; ip link set hub up
        {DASK} scheduler --host {HUB} --no-dashboard &
    """)
    outcomes = {}
    start_worker(0, folder)
    with Client(SCHEDULER, timeout=120) as client:
        for number, command in enumerate(("render", "learn"), 1):
            title = f"{command}, with one of two isolated workers killed"
            outcomes[title] = with_a_death(folder, command, client, start_worker(number, folder))
    outcomes["render, resumed after a full disk"] = with_a_full_disk(folder)

    print("| trial | the same bytes as an undisturbed run |\n| --- | --- |")
    for title, passed in outcomes.items():
        print(f"| {title} | {'yes' if passed else 'NO'} |")
    sys.exit(not all(outcomes.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backgrounds", nargs="?", type=Path)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        trial(arguments.inside, arguments.backgrounds)
    # As the first process of its namespace, the trial takes all its children with it.
    isolate = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(subprocess.call([*isolate, sys.executable, *sys.argv, "--inside", folder]))


if __name__ == "__main__":
    main()
