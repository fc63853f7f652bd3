"""What a contender is, and how contenders take turns."""

import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from .datasets import Dataset
from .measure import Cost, measure
from .rig import (
    BINARIES,
    CONNECTIONS,
    DATABASE,
    DATANODE_PID,
    JDBC_URL,
    SERVER_PID,
    SERVERS,
    STATE,
    Command,
    Failure,
    jdbc_url,
    progress,
)

SLOW_SECONDS = 20


@dataclass(frozen=True)
class Trial:
    """One run, ready to be timed."""

    commands: list[Command]
    # Given what the commands printed, raises Failure or returns the output's size in bytes, if it has one.
    verify: Callable[[str], int | None]
    environment: dict[str, str] = field(default_factory=dict)
    store: Path = DATANODE_PID
    server: Path = SERVER_PID


# Given a dataset and an empty directory, sets a trial up and afterwards clears it away, both untimed.
Contender = Callable[[Dataset, Path], AbstractContextManager[Trial]]


@dataclass
class Result:
    costs: list[Cost] = field(default_factory=list)
    size: int | None = None
    failure: str | None = None


def ladle(tool: str, table: str, *flags: str, user: str = "root", connections: int = CONNECTIONS) -> Command:
    return [BINARIES / "ladle", tool, *_connection(table, user, connections), *flags]


def ladle_sql(out: Path, *flags: str, database: str = DATABASE) -> Command:
    return [
        *(BINARIES / "ladle", "sql", "--connect", jdbc_url(database), "--username", "root"),
        *("-m", str(CONNECTIONS), "--target-dir", f"file://{out}", "--as-parquetfile", *flags),
    ]


def sqoop(tool: str, table: str, dataset: Dataset, *flags: str) -> Command:
    # On MySQL 8, Sqoop orders the columns by name unless told otherwise.
    return [SERVERS, "sqoop", tool, *_connection(table, "root"), "--columns", dataset.column_names, *flags]


def _connection(table: str, user: str, connections: int = CONNECTIONS) -> list[str]:
    return ["--connect", JDBC_URL, "--username", user, "--table", table, "-m", str(connections)]


def compete(
    dataset: Dataset, contenders: dict[str, Contender], runs: int, thorough: bool
) -> dict[str, Result]:
    """Each round runs everyone once, so that a drift in the machine's speed falls on all alike."""
    results = {name: Result() for name in contenders}
    for round_ in range(1, runs + 1):
        for name, result in results.items():
            slow_peer = not name.startswith("ladle") and any(c.wall > SLOW_SECONDS for c in result.costs)
            if result.failure or (slow_peer and not thorough):
                continue
            try:
                _take_turn(contenders[name], dataset, result)
                outcome = f"{result.costs[-1].wall:.3f} s"
            except Failure as failure:
                result.failure = str(failure)
                outcome = f"FAILED: {failure}"
            progress(f"{dataset.name} {round_}/{runs} {name}: {outcome}")
    return results


def _take_turn(contender: Contender, dataset: Dataset, result: Result) -> None:
    # Not in /tmp, which may be memory.
    with (
        tempfile.TemporaryDirectory(dir=STATE / "bench") as scratch,
        contender(dataset, Path(scratch)) as trial,
    ):
        cost, printed = measure(trial.commands, trial.environment, [trial.server, trial.store], Path(scratch))
        if not result.costs:  # A check can take longer than the run, so later rounds go without.
            result.size = trial.verify(printed)
        result.costs.append(cost)
