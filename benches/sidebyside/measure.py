"""Running programs, and reading what they cost."""

import os
import resource
import signal
import statistics
import subprocess
import time
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from pathlib import Path

from .rig import ENVIRONMENT, Command, Failure


@dataclass(frozen=True)
class Cost:
    wall: float
    client_cpu: float
    server_cpu: float
    store_cpu: float
    peak_mb: float


def median(costs: list[Cost]) -> Cost:
    return Cost(*(statistics.median(values) for values in zip(*map(astuple, costs), strict=True)))


def measure(
    commands: list[Command], environment: dict[str, str], servers: list[Path], scratch: Path
) -> tuple[Cost, str]:
    """Runs the commands at once in `scratch`. Returns their joint cost and their standard output.

    `servers` are the pid files of the database, and of the server that holds the target.
    """
    out, errors, peaks = scratch / "stdout", scratch / "stderr", scratch / "peaks"
    # A child of ours would start with our own peak memory as its peak; GNU time's child does not.
    timed: Command = ["/usr/bin/time", "--format=%M", "--append", "--output", peaks]
    os.sync()  # Writing back an earlier contender's pages must not fall to this one.
    with out.open("w") as stdout, errors.open("w") as stderr, ExitStack() as cleanup:
        before = (*_clocks(), *map(_cpu, servers))
        children = []
        for command in commands:
            child = subprocess.Popen(
                [*timed, *command],
                env=ENVIRONMENT | environment,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                process_group=0,
            )
            cleanup.callback(_end, child)
            children.append(child)
        statuses = [child.wait() for child in children]
        ended = _clocks()
        time.sleep(0.2)  # A server's child counts once it has ended too.
        after = (*ended, *map(_cpu, servers))
        wall, client, server, stored = (now - then for now, then in zip(after, before, strict=True))
    if any(statuses):
        tail = "\n".join(errors.read_text(errors="replace").splitlines()[-15:])
        raise Failure(f"exit status {max(statuses, key=abs)}\n{tail}")
    peak_mb = sum(map(int, peaks.read_text().split())) * 1024 / 1e6
    return Cost(wall, client, server, stored, peak_mb), out.read_text(errors="replace")


def _end(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def _clocks() -> tuple[float, float]:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), children.ru_utime + children.ru_stime


def _cpu(pid_file: Path) -> float:
    after_name = Path("/proc", pid_file.read_text().strip(), "stat").read_text().rpartition(")")[2]
    # Its own, and that of the children that have ended, as PostgreSQL's backends do.
    return sum(map(int, after_name.split()[11:15])) / os.sysconf("SC_CLK_TCK")
