"""The contenders that write to S3, or run on a cluster."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyarrow import fs

from . import agreement
from .contest import Contender, Trial, ladle
from .datasets import Dataset
from .imports import PARQUET, ladle_import, local
from .rig import BINARIES, ENVIRONMENT, HOST, STATE, Command

SCHEDULER_PORT = 25050
CLUSTER = ("--cluster", f"df://{HOST}:{SCHEDULER_PORT}")


def contenders(_dataset: Dataset) -> dict[str, Contender]:
    return {
        "ladle-text": local(ladle_import(), agreement.quoted_text),
        "ladle-text-s3": _on_s3(agreement.quoted_text),
        "ladle-parquet": local(ladle_import(PARQUET), agreement.parquet),
        "ladle-parquet-s3": _on_s3(agreement.parquet, PARQUET),
        "ladle-parquet-cluster": _on_cluster,
    }


def _on_s3(check: agreement.Check, *flags: str) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        login = {"access_key": "test-access", "secret_key": "test-s3cr3t", "region": "us-east-1"}
        store = fs.S3FileSystem(endpoint_override=f"http://{HOST}:28333", **login)
        remote, out = f"ladle/{scratch.name}", scratch / "out"

        def verify(printed: str) -> int | None:
            out.mkdir()
            fs.copy_files(remote, str(out), source_filesystem=store)
            check(dataset, out, printed)
            return agreement.size(out)

        command = ladle("import", dataset.name, "--target-dir", f"s3a://{remote}", *flags)
        yield Trial([command], verify, {"HADOOP_CONF_DIR": str(STATE / "s3/conf")}, STATE / "s3/pid")
        store.delete_dir(remote)

    return trial


@contextmanager
def _serving(command: Command, port: int) -> Iterator[None]:
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex((HOST, port)) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            process.terminate()


@contextmanager
def _on_cluster(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
    """Two executors, each held to one core."""
    with ExitStack() as processes:
        scheduler: Command = [BINARIES / "ladle", "scheduler", "--bind", f"{HOST}:{SCHEDULER_PORT}"]
        processes.enter_context(_serving(scheduler, SCHEDULER_PORT))
        cores = sorted(os.sched_getaffinity(0))
        for core, port in ((cores[0], SCHEDULER_PORT + 1), (cores[-1], SCHEDULER_PORT + 3)):
            executor: Command = ["taskset", "-c", str(core), BINARIES / "ladle", "executor", *CLUSTER]
            processes.enter_context(_serving([*executor, "--bind", f"{HOST}:{port}"], port))
        program = ladle_import(PARQUET, *CLUSTER, "--consistency", "none")
        with local(program, agreement.parquet)(dataset, scratch) as trial:
            yield trial
