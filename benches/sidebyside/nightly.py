"""The contenders that bring a target up to date, check it, or read a whole database."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from . import agreement
from .contest import Contender, Trial, sqoop
from .datasets import LIVE, SMALL, Dataset, write_tab_separated
from .imports import PARQUET, ladle_import, local
from .rig import BINARIES, CONNECTIONS, HOST, PORT, SERVERS, Command, call, jdbc_url, sql

NEW_ROWS = 1000
# One row in a hundred, and so some in every file.
CHANGED = "id % 100 = 0"
TABLES, TABLES_DATABASE = 200, "bench_tables"
TABS = ("--fields-terminated-by", r"\t")


def contenders(dataset: Dataset) -> dict[str, Contender]:
    if dataset is SMALL:
        return {"ladle-all-tables": local(_ladle_all, _each_table), "mydumper": local(_mydumper, _all_rows)}
    if dataset is not LIVE:
        return {}
    by_id = ("--incremental", "append", "--check-column", "id")
    by_stamp = ("--incremental", "lastmodified", "--check-column", "changed_at", "--append")
    return {
        "ladle-parquet": local(ladle_import(PARQUET), agreement.parquet),
        "ladle-parquet-validate": local(ladle_import(PARQUET, "--validate"), agreement.parquet),
        "ladle-text": local(ladle_import(), agreement.quoted_text),
        "ladle-text-validate": local(ladle_import("--validate"), agreement.quoted_text),
        "ladle-append-nothing": _increment(0, *by_id),
        "ladle-append-1000": _increment(NEW_ROWS, *by_id),
        "ladle-lastmodified-nothing": _increment(0, *by_stamp),
        "ladle-lastmodified-1000": _increment(NEW_ROWS, *by_stamp),
        "ladle-merge": _ladle_merge,
        "sqoop-merge": _sqoop_merge,
    }


def _holding_all(dataset: Dataset, command: Command, out: Path, check: agreement.Check) -> Trial:
    return Trial([command], lambda printed: check(dataset, out, printed))


def _increment(new_rows: int, *flags: str) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        command = ladle_import(PARQUET, *flags)(dataset, scratch / "out")
        with _without_newest(dataset, new_rows):
            call(command)
        yield _holding_all(dataset, command, scratch / "out", agreement.parquet)

    return trial


@contextmanager
def _without_newest(dataset: Dataset, rows: int) -> Iterator[None]:
    table, newest = dataset.name, f"id > {dataset.row_count() - rows}"
    # While the comment is gone, an interrupted run leaves a table that the next one loads again.
    sql(
        f"ALTER TABLE {table} COMMENT ''; DROP TABLE IF EXISTS newest; "
        f"CREATE TABLE newest SELECT * FROM {table} WHERE {newest}; DELETE FROM {table} WHERE {newest}"
    )
    yield
    sql(
        f"INSERT INTO {table} TABLE newest; DROP TABLE newest; "
        f"ALTER TABLE {table} COMMENT '{dataset.version}'"
    )


def _older(dataset: Dataset, changed: str) -> str:
    """The columns as they were before the change."""
    return ", ".join(
        f"{c.name} + {changed} AS {c.name}" if c.name == dataset.amount else c.name for c in dataset.columns
    )


@contextmanager
def _ladle_merge(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
    old, new = scratch / "old", scratch / "new"
    older = f"SELECT {_older(dataset, f'({CHANGED})')} FROM source"
    call(ladle_import(PARQUET, "--transform", older)(dataset, old))
    call(
        ladle_import(PARQUET, "--transform", f"SELECT {_older(dataset, '0')} FROM source WHERE {CHANGED}")(
            dataset, new
        )
    )
    command: Command = [BINARIES / "ladle", "merge", "--new-data", f"file://{new}", "--onto", f"file://{old}"]
    yield _holding_all(dataset, [*command, "--merge-key", "id"], old, agreement.parquet)


@contextmanager
def _sqoop_merge(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
    old, new, out = scratch / "old", scratch / "new", scratch / "out"
    older = f"SELECT {_older(dataset, f'({CHANGED})::INT')} FROM {dataset.reference}"
    old.mkdir()
    write_tab_separated(older, old / "part-m-00000")
    generated = ("--bindir", str(scratch), "--outdir", str(scratch))
    call(
        sqoop(
            "import",
            dataset.name,
            dataset,
            "--where",
            CHANGED,
            "--target-dir",
            f"file://{new}",
            *TABS,
            *generated,
        )
    )
    command: Command = [
        # Local tasks look for the generated class on the class path, which starts with this directory.
        *("env", f"HADOOP_CONF_DIR={scratch}"),
        *(SERVERS, "sqoop", "merge", "--new-data", f"file://{new}", "--onto", f"file://{old}"),
        *("--target-dir", f"file://{out}", "--merge-key", "id"),
        *("--jar-file", scratch / f"{dataset.name}.jar", "--class-name", dataset.name),
    ]
    yield _holding_all(dataset, command, out, agreement.tabbed_text)


@cache
def _copy_tables(dataset: Dataset) -> None:
    tables = (f"{TABLES_DATABASE}.t{number}" for number in range(TABLES))
    copies = "".join(
        f"CREATE TABLE {t} LIKE {dataset.name}; INSERT INTO {t} TABLE {dataset.name};" for t in tables
    )
    sql(f"DROP DATABASE IF EXISTS {TABLES_DATABASE}; CREATE DATABASE {TABLES_DATABASE}; {copies}")


def _ladle_all(dataset: Dataset, out: Path) -> Command:
    _copy_tables(dataset)
    return [
        *(
            BINARIES / "ladle",
            "import-all-tables",
            "--connect",
            jdbc_url(TABLES_DATABASE),
            "--username",
            "root",
        ),
        *("-m", str(CONNECTIONS), "--warehouse-dir", f"file://{out}"),
    ]


def _each_table(dataset: Dataset, out: Path, printed: str) -> None:
    for number in range(TABLES):
        agreement.quoted_text(dataset, out / f"t{number}", printed)


def _mydumper(dataset: Dataset, out: Path) -> Command:
    _copy_tables(dataset)
    return [
        *("mydumper", f"--host={HOST}", f"--port={PORT}", "--user=root", f"--database={TABLES_DATABASE}"),
        *(f"--threads={CONNECTIONS}", "--no-schemas", f"--outputdir={out}"),
    ]


def _all_rows(dataset: Dataset, out: Path, printed: str) -> None:
    agreement.insert_statements(dataset, out, printed, copies=TABLES)
