#!/usr/bin/env bash
# Start a Dask scheduler and workers as separate processes, run one chamferlab command on them,
# and stop them:
#
#     WORKERS=4 workflows/cluster.sh render paper -o data.zarr --count 10000
#
# Everything here listens on loopback. docs/clusters.md says how to spread it over machines.
set -euo pipefail

scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
private=(--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --no-dashboard)
export DASK_LOGGING__DISTRIBUTED=${DASK_LOGGING__DISTRIBUTED:-error}

dask scheduler "${private[@]}" --port 0 --scheduler-file "$scratch/scheduler.json" &
scheduler=$!
until address=$(grep -so 'tcp://[0-9.:]*' "$scratch/scheduler.json"); do
    kill -0 "$scheduler"
    sleep 0.1
done

# One thread to a process, since rendering holds Python's interpreter lock for much of its time.
dask worker "$address" "${private[@]}" --nworkers "${WORKERS:-2}" --nthreads 1 --memory-limit 0 &

chamferlab "$@" --scheduler "$address"
