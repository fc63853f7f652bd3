"""Checks that an output holds the source's rows. DuckDB reads the files: it is none of the contenders."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import duckdb

from .datasets import Column, Dataset
from .rig import Failure, sql

# Given a dataset, an output directory and what the contender printed.
Check = Callable[[Dataset, Path, str], None]


def data_files(directory: Path) -> list[Path]:
    files = (file for file in directory.rglob("[!._]*") if file.is_file())
    return sorted(f for f in files if not any(part[0] == "." for part in f.relative_to(directory).parts))


def size(directory: Path) -> int | None:
    return sum(file.stat().st_size for file in data_files(directory)) or None


def parquet(dataset: Dataset, directory: Path, _printed: str) -> None:
    _compare(dataset, f"read_parquet({file_list(directory)})")


def quoted_text(dataset: Dataset, directory: Path, _printed: str) -> None:
    _compare(dataset, _text(dataset, directory, """sep=',', quote='"', escape='"'"""))


def tabbed_text(dataset: Dataset, directory: Path, _printed: str) -> None:
    _compare(dataset, _text(dataset, directory, r"sep='\t', quote='', escape=''"))


def printed_count(dataset: Dataset, _directory: Path, printed: str) -> None:
    if str(dataset.row_count()) not in printed.split():
        raise Failure(f"printed {printed.strip()!r}, but the source has {dataset.row_count()} rows")


def insert_statements(dataset: Dataset, directory: Path, _printed: str, copies: int = 1) -> None:
    """Only the number of rows, each of which mydumper puts on its own line."""
    rows = 0
    for file in directory.glob("*.sql"):
        with file.open("rb") as lines:
            rows += sum(line.startswith(b"(") for line in lines)
    _compare_counts(rows, copies * dataset.row_count())


def checksum(table: str) -> str:
    return sql(f"CHECKSUM TABLE {table}").split()[-1]


def file_list(directory: Path) -> str:
    if not (files := data_files(directory)):
        raise Failure("wrote no files")
    return str([str(file) for file in files])


def _text(dataset: Dataset, directory: Path, dialect: str) -> str:
    columns = {column.name: plain_type(column) for column in dataset.columns}
    return (
        f"read_csv({file_list(directory)}, auto_detect=false, header=false, columns={columns}, "
        f"nullstr='null', allow_quoted_nulls=false, {dialect})"
    )


def _compare(dataset: Dataset, relation: str) -> None:
    try:
        rows, *sums = _fingerprint(dataset, relation)
    except duckdb.Error as error:
        raise Failure(f"unreadable output\n{error}") from error
    expected_rows, *expected_sums = _expected(dataset)
    _compare_counts(rows, expected_rows)
    wrong = [c.name for c, got, want in zip(dataset.columns, sums, expected_sums, strict=True) if got != want]
    if wrong:
        raise Failure(f"differs from the source in {', '.join(wrong)}")


def _compare_counts(rows: int, expected: int) -> None:
    if rows != expected:
        raise Failure(f"wrote {rows} rows, but the source has {expected}")


@cache
def _expected(dataset: Dataset) -> tuple[int, ...]:
    return _fingerprint(dataset, dataset.reference)


def _fingerprint(dataset: Dataset, relation: str) -> tuple[int, ...]:
    """The row count, then a sum per column. Hashing each value with its key catches one in the wrong row."""
    stored = {name: type_ for name, type_, *_ in duckdb.sql(f"DESCRIBE FROM {relation}").fetchall()}
    values = ", ".join(f"{_canonical(c, stored.get(c.name))} AS {c.name}" for c in dataset.columns)
    sums = ", ".join(f"sum(hash({dataset.primary_key}, {column.name}))" for column in dataset.columns)
    return tuple(duckdb.sql(f"SELECT count(*), {sums} FROM (SELECT {values} FROM {relation})").fetchall()[0])


def _canonical(column: Column, stored_type: str | None) -> str:
    value = column.name
    if column.type.startswith("DATE") and stored_type == "BIGINT":
        value = f"epoch_ms({value})"  # Sqoop's Parquet.
    if column.type == "JSON":
        value = f"json({value})"  # ConnectorX drops the spaces.
    return f"{value}::{plain_type(column)}"


def plain_type(column: Column) -> str:
    return "VARCHAR" if "CHAR" in column.type or column.type in ("JSON", "LONGBLOB") else column.type
