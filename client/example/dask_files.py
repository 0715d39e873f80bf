"""Spreads files over Dask workers against several servers, and writes the tables that one process would write.

Usage: dask_files.py PIPELINE FILE... --server ADDR[,ADDR...] --out DIR [--tables A,B] [--scheduler ADDR]
"""

import argparse
import json
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import distributed

import levee


def reconstruct(
    turn: int, path: str, servers: str, pipeline: str, tables: str, conditions: str, conditions_hash: str
) -> levee.Result:
    """Runs on a worker. Its client uses all servers, and passes over those that fail or have other conditions."""
    # A new client starts with its first server, so small files would all go to the same one.
    addresses = servers.split(",")
    with levee.Client(addresses[turn % len(addresses) :] + addresses[: turn % len(addresses)]) as client:
        return client.submit(
            pipeline, path, tables=tables, conditions=conditions, conditions_hash=conditions_hash, keep_going=True
        )


def results_in_order(cluster: Any, paths: list[str], job: dict[str, str]) -> Iterator[levee.Result]:
    """Keeps every worker busy, while only a few results wait in memory for their turn."""
    running: deque[Any] = deque()
    for turn, path in enumerate(paths):
        running.append(cluster.submit(reconstruct, turn, path, **job, pure=False))
        while len(running) > 2 * max(sum(cluster.nthreads().values()), 1):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline")
    parser.add_argument("files", nargs="+", help="each has to hold whole events, and to be readable on every worker")
    parser.add_argument("--server", required=True, help="Levee's servers, with commas")
    parser.add_argument("--out", required=True, help="the folder for the Parquet files")
    parser.add_argument("--tables", default="")
    parser.add_argument("--conditions", default="")
    parser.add_argument("--scheduler", help="of a Dask cluster; without it, two workers start on this host")
    arguments = parser.parse_args()

    # A job without events finds the hash of the conditions, to which every worker then keeps.
    with levee.Client(arguments.server) as client:
        probe = client.submit(arguments.pipeline, [], tables=arguments.tables, conditions=arguments.conditions)
    job = {"servers": arguments.server, "pipeline": arguments.pipeline, "tables": arguments.tables}
    job |= {"conditions": probe.conditions, "conditions_hash": probe.conditions_hash}

    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(arguments.scheduler, **({} if arguments.scheduler else local)) as cluster:
        levee.write_parquet(arguments.out, levee.chain_jobs(results_in_order(cluster, arguments.files, job)))
    return 0 if json.loads(Path(arguments.out, "manifest.json").read_text())["complete"] else 1


if __name__ == "__main__":
    sys.exit(main())
