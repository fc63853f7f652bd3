"""TPC-H's queries, and the untimed check that ladle answers all 22 as MySQL does."""

import json
import tempfile
from decimal import Decimal
from functools import cache
from itertools import zip_longest
from pathlib import Path

import duckdb

from .agreement import file_list
from .contest import ladle_sql
from .datasets import TINY, TINY_DATABASE, ensure_loaded
from .rig import STATE, Failure, call, progress, sql

# Without these, MySQL scans a table once per row for the correlated subqueries.
INDEXES = {
    f"{TINY_DATABASE}.lineitem": ["l_partkey,l_suppkey"],
    f"{TINY_DATABASE}.orders": ["o_custkey"],
}


@cache
def queries() -> dict[int, str]:
    python = STATE / "packages/tpch-queries/bin/python"
    rows = json.loads(call([python, "-B", "-m", "sidebyside.extensions"]))
    return {number: text.rstrip("; \n") for number, text in rows}


def check_answers() -> dict[int, str | None]:
    """Each query's failure, if any."""
    sql(f"CREATE DATABASE IF NOT EXISTS {TINY_DATABASE}")
    for dataset in TINY:
        ensure_loaded(dataset, INDEXES.get(dataset.name, ()))
    failures: dict[int, str | None] = {}
    for number, query in queries().items():
        failures[number] = _failure(query)
        progress(f"Q{number}: {f'FAILED: {failures[number]}' if failures[number] else 'same'}")
    return failures


def _failure(query: str) -> str | None:
    with tempfile.TemporaryDirectory(dir=STATE / "bench") as scratch:
        file, out = Path(scratch, "query.sql"), Path(scratch, "out")
        file.write_text(query)
        try:
            call(ladle_sql(out, "--file", str(file), database=TINY_DATABASE))
            compare(written(out), sql(f"USE {TINY_DATABASE}; {query}"))
        except Failure as failure:
            return str(failure)
    return None


def written(directory: Path) -> str:
    try:
        return printed(f"FROM read_parquet({file_list(directory)})")
    except duckdb.Error as error:
        raise Failure(f"unreadable output\n{error}") from error


def printed(query: str) -> str:
    """DuckDB's answer, as the mysql client would print it."""
    return "\n".join("\t".join(map(_printed, row)) for row in duckdb.sql(query).fetchall())


def _printed(value: object) -> str:
    if value is None:
        return "NULL"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def compare(answer: str, expected: str, rounding: float = 0) -> None:
    """In order and to the digit, unless numbers may differ by `rounding`."""

    def same(got: str, want: str) -> bool:
        try:
            return got == want or abs(Decimal(got) - Decimal(want)) < rounding
        except ArithmeticError:
            return False

    rows = zip_longest(answer.strip().splitlines(), expected.strip().splitlines(), fillvalue="(no row)")
    for number, (got, want) in enumerate(rows, 1):
        cells, wanted = got.split("\t"), want.split("\t")
        if len(cells) != len(wanted) or not all(map(same, cells, wanted, strict=True)):
            raise Failure(f"row {number} is {got!r}, but should be {want!r}")
