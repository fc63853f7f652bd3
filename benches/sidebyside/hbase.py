"""The contenders that write and scan an HBase table."""

import atexit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from . import agreement
from .contest import Contender, Trial, ladle, sqoop
from .datasets import ORDERS, Dataset
from .rig import BINARIES, CONNECTIONS, HBASE_PID, SERVERS, Command, Failure, call

WRITTEN, SCANNED = "bench_written", "bench_scanned"
CLUSTER = ("-Dhbase.zookeeper.quorum=127.0.0.1", "-Dhbase.zookeeper.property.clientPort=22181")
# Row keys are text, so this halves the orders.
SPLIT = "28"


def rows_used(dataset: Dataset) -> Dataset:
    return replace(dataset, condition="o_orderkey <= 4000000") if dataset is ORDERS else dataset


def contenders(_dataset: Dataset) -> dict[str, Contender]:
    return {
        "ladle-import-hbase": _import(_ladle),
        "sqoop-import-hbase": _import(_sqoop),
        "ladle-scan-hbase": _scan_to_parquet,
        "java-scan-hbase": _scan_alone,
    }


def _flags(dataset: Dataset, table: str) -> list[str]:
    key = ["--hbase-row-key", dataset.primary_key, "--split-by", dataset.split_key]
    return ["--where", dataset.condition, "--hbase-table", table, "--column-family", "f", *key]


def _ladle(dataset: Dataset, table: str) -> Command:
    return ladle("import", dataset.name, *CLUSTER, *_flags(dataset, table))


def _sqoop(dataset: Dataset, table: str) -> Command:
    command = sqoop("import", dataset.name, dataset, *_flags(dataset, table))
    return [*command[:3], *CLUSTER, *command[3:]]  # Sqoop takes settings only right after the tool's name.


def _client(*words: str) -> Command:
    return [SERVERS, "hbase", *words]


def _create(table: str) -> None:
    """Sqoop's client cannot create a table in HBase 2, so everyone is given the same one."""
    call(_client("drop", table))
    call(_client("create", table, "f", SPLIT))


def _expect_all_rows(dataset: Dataset, printed: str) -> None:
    if printed.split()[:1] != [str(dataset.row_count())]:
        raise Failure(
            f"HBase has {printed.strip()} rows and cells, but the source {dataset.row_count()} rows"
        )


def _import(command: Callable[[Dataset, str], Command]) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, _scratch: Path) -> Iterator[Trial]:
        def verify(_printed: str) -> None:
            _expect_all_rows(dataset, call(_client("count", WRITTEN)))

        _create(WRITTEN)
        try:
            yield Trial([command(dataset, WRITTEN)], verify, store=HBASE_PID)
        finally:
            call(_client("drop", WRITTEN))

    return trial


@cache
def _fill(dataset: Dataset) -> None:
    _create(SCANNED)
    atexit.register(call, _client("drop", SCANNED))
    for step in (_ladle(dataset, SCANNED), _client("flush", SCANNED), _client("count", SCANNED)):
        call(step)


@contextmanager
def _scan_to_parquet(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
    def verify(printed: str) -> int | None:
        agreement.parquet(dataset, out, printed)
        return agreement.size(out)

    _fill(dataset)
    out = scratch / "out"
    columns = ", ".join(
        f"{'' if column.name == dataset.primary_key else 'f:'}{column.name} {agreement.plain_type(column)}"
        for column in dataset.columns
    )
    command: Command = [
        *(
            BINARIES / "ladle",
            "sql",
            *CLUSTER,
            "--source",
            f"t=hbase://{SCANNED}",
            "--source-schema",
            f"t={columns}",
        ),
        *(
            "--query",
            "SELECT * FROM t",
            "-m",
            str(CONNECTIONS),
            "--target-dir",
            f"file://{out}",
            "--as-parquetfile",
        ),
    ]
    yield Trial([command], verify, store=HBASE_PID)


@contextmanager
def _scan_alone(dataset: Dataset, _scratch: Path) -> Iterator[Trial]:
    _fill(dataset)
    yield Trial(
        [_client("count", SCANNED)], lambda printed: _expect_all_rows(dataset, printed), store=HBASE_PID
    )
