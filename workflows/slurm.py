"""Render a million images on a SLURM cluster, and learn a detector there.

    pip install dask-jobqueue cryptography
    python workflows/slurm.py /scratch/me/hands

Set the queue and the sizes for your site. If the jobs run out of time, run it again to resume.
"""

import sys
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

from pipeline.learn import learn
from pipeline.recipe import load_recipe
from pipeline.render import render

if __name__ == "__main__":
    folder, recipe = Path(sys.argv[1]), load_recipe("hands")
    # `security` makes throwaway TLS keys, which keep the site's other users out.
    cluster = SLURMCluster(
        queue="compute", cores=16, processes=16, memory="64GB", walltime="01:00:00", security=True
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=4)
        client.wait_for_workers(1, timeout=3600)  # The rest join the run as their jobs start.
        render(recipe, folder / "data.zarr", count=1_000_000, client=client)
        learn(recipe, folder / "hands.zarr", client=client)
