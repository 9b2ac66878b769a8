"""A real Dask scheduler and two workers, each a process on 127.0.0.1."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.service.rig import eventually


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]


@pytest.fixture
def cluster(tmp_path_factory):
    """They run in a folder of their own, so a relative path would not reach the test's files."""
    distributed = pytest.importorskip("distributed")
    folder, processes = tmp_path_factory.mktemp("cluster"), []
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "DASK_TEMPORARY_DIRECTORY": str(folder)}

    def start(role, *options):
        shared = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--scheduler-file=s.json"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *shared, *options]
        with (folder / f"{len(processes)}.log").open("w") as log:
            processes.append(subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log))

    try:
        start("scheduler", "--port=0")
        for _ in range(2):
            start("worker", "--nthreads=1", "--no-nanny")
        file = folder / "s.json"
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield Cluster(address, processes[0], processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()
