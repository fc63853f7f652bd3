"""The contenders that write a table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from .agreement import checksum
from .contest import Contender, Trial, ladle, sqoop
from .datasets import ORDERS, SMALL, Dataset, load_statement, write_tab_separated
from .rig import CONNECTIONS, MYSQL, Command, Failure, call, sql

TARGET = "export_target"
# Of the 1.5 million orders, one million.
CHANGED_SHARE = 2 / 3
TAB_SEPARATED = (
    *("--input-fields-terminated-by", r"\t"),
    *("--input-null-string", r"\\N", "--input-null-non-string", r"\\N"),
)

# Given a dataset and a directory to create, writes its input there and returns the commands that load it.
Loader = Callable[[Dataset, Path], list[Command]]


def contenders(dataset: Dataset) -> dict[str, Contender]:
    loads = {
        "load-data": _load(_mysql_clients),
        "ladle-text": _load(_ladle()),
        "ladle-parquet": _load(_ladle("--as-parquetfile")),
        "ladle-text-no-infile": _load(_ladle(), local_infile=False),
        "ladle-parquet-no-infile": _load(_ladle("--as-parquetfile"), local_infile=False),
        "sqoop": _load(_sqoop),
    }
    upserts = {
        "ladle-upsert": _upsert(lambda *flags: ladle("export", TARGET, *flags)),
        "sqoop-upsert": _upsert(lambda *flags: sqoop("export", TARGET, dataset, *flags)),
    }
    if dataset is SMALL:  # A quick way to try them all.
        return loads | upserts
    return upserts if dataset is ORDERS else loads


def _mysql_clients(dataset: Dataset, source: Path) -> list[Command]:
    files = _split(dataset, dataset.reference, source)
    return [[*MYSQL, "-e", load_statement(file, TARGET)] for file in files]


def _ladle(*import_flags: str) -> Loader:
    def commands(dataset: Dataset, source: Path) -> list[Command]:
        call(ladle("import", dataset.name, "--target-dir", f"file://{source}", *import_flags))
        return [ladle("export", TARGET, "--export-dir", f"file://{source}")]

    return commands


def _sqoop(dataset: Dataset, source: Path) -> list[Command]:
    _split(dataset, dataset.reference, source)
    return [sqoop("export", TARGET, dataset, "--export-dir", f"file://{source}", *TAB_SEPARATED)]


def _split(dataset: Dataset, relation: str, directory: Path, share: float = 1) -> list[Path]:
    """Writes the first `share` of the rows as one key range per connection."""
    directory.mkdir()
    files, low = [], 0
    for part in range(CONNECTIONS):
        high = dataset.key_at(share * (part + 1) / CONNECTIONS)
        files.append(directory / f"part-m-{part:05}")
        write_tab_separated(f"FROM {relation} WHERE {dataset.split_key} BETWEEN {low} AND {high}", files[-1])
        low = high + 1
    return files


def _load(loader: Loader, local_infile: bool = True) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        commands = loader(dataset, scratch / "in")
        with _target(dataset):
            sql(f"SET GLOBAL local_infile = {local_infile}")
            yield Trial(commands, lambda _: _expect(_source_checksum(dataset)))

    return trial


def _upsert(export: Callable[..., Command]) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        expected = _changed_checksum(dataset)
        changed = f"(SELECT * REPLACE ({dataset.amount} + 1 AS {dataset.amount}) FROM {dataset.reference})"
        _split(dataset, changed, scratch / "in", CHANGED_SHARE)
        update = ("--update-key", dataset.primary_key, "--update-mode", "allowinsert")
        command = export("--export-dir", f"file://{scratch}/in", *TAB_SEPARATED, *update)
        with _target(dataset):
            sql(f"INSERT INTO {TARGET} SELECT * FROM {dataset.name}")
            yield Trial([command], lambda _: _expect(expected))

    return trial


@contextmanager
def _target(dataset: Dataset) -> Iterator[None]:
    dataset.create_empty(TARGET)
    try:
        yield
    finally:
        sql(f"SET GLOBAL local_infile = 1; DROP TABLE {TARGET}")


@cache
def _source_checksum(dataset: Dataset) -> str:
    return checksum(dataset.name)


@cache
def _changed_checksum(dataset: Dataset) -> str:
    """Of the table as the server itself changes it."""
    changed = f"{dataset.amount} + ({dataset.split_key} <= {dataset.key_at(CHANGED_SHARE)})"
    columns = ", ".join(changed if c.name == dataset.amount else c.name for c in dataset.columns)
    with _target(dataset):
        sql(f"INSERT INTO {TARGET} SELECT {columns} FROM {dataset.name}")
        return checksum(TARGET)


def _expect(expected: str) -> None:
    if (found := checksum(TARGET)) != expected:
        raise Failure(f"CHECKSUM TABLE gives {found}, not {expected}")
