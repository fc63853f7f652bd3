"""The contenders that run SQL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb

from . import agreement, tpch
from .contest import Contender, Trial, ladle, ladle_sql
from .datasets import CUSTOMER, LINEITEM, ORDERS, Dataset
from .extensions import extension
from .imports import PARQUET, PEERS, spark_submit
from .rig import CONNECTIONS, DATABASE, HOST, JDBC_URL, MYSQL, PORT, Command, Failure

# The TPC-H queries that are timed, and the tables that each reads.
TIMED = {1: [LINEITEM], 3: [LINEITEM, ORDERS, CUSTOMER], 6: [LINEITEM]}
# MySQL's averages of these decimals have six places; DuckDB's are doubles.
ROUNDING = 1e-6

COLUMNS = "l_orderkey,l_linenumber,l_quantity,l_extendedprice,l_shipdate,l_comment"
# It keeps 99% of the rows, so that the transform saves next to no work.
FILTER = "l_shipdate <= '1998-09-02'"
SORT = "SELECT * FROM lineitem ORDER BY l_shipdate, l_comment"
SORT_KEY = "(l_shipdate, l_comment)"

# Each is given the directory of the output, and a check also what was printed.
Program = Callable[[Path], Command]
Check = Callable[[Path, str], None]


def contenders(dataset: Dataset) -> dict[str, Contender]:
    if dataset is not LINEITEM:
        return {}
    transform = f"SELECT {COLUMNS} FROM source WHERE {FILTER}"
    return {name: c for number in TIMED for name, c in _tpch(number).items()} | {
        "ladle-columns": _local(_import("--columns", COLUMNS), _holds("true")),
        "ladle-transform": _local(_import("--transform", transform), _holds(FILTER)),
        "ladle-sort": _local(lambda out: ladle_sql(out, "--query", SORT, "--memory-limit", "256MB"), _sorted),
    }


def _tpch(number: int) -> dict[str, Contender]:
    def query() -> str:
        return tpch.queries()[number]

    def duck(out: Path) -> Command:
        source = f"host={HOST} port={PORT} user=root database={DATABASE} ssl_mode=disabled"
        scanner = extension("mysql_scanner")
        return ["python", PEERS / "duckdb_sql.py", scanner, source, str(CONNECTIONS), query(), out]

    def spark(out: Path) -> Command:
        tables = (f"{table.name}:{table.split_key}" for table in TIMED[number])
        return [*spark_submit(), PEERS / "spark_sql.py", JDBC_URL, str(CONNECTIONS), query(), out, *tables]

    def written(out: Path, _printed: str) -> None:
        tpch.compare(tpch.written(out), _answer(number), ROUNDING)

    def shown(_out: Path, printed: str) -> None:
        tpch.compare(printed, _answer(number), ROUNDING)

    return {
        f"ladle-q{number}": _local(lambda out: ladle_sql(out, "--query", query()), written),
        f"duckdb-q{number}": _local(duck, written),
        f"server-q{number}": _local(lambda _: [*MYSQL, "-e", query()], shown),
        f"spark-q{number}": _local(spark, written),
    }


@cache
def _answer(number: int) -> str:
    """From the reference files, without the server."""
    tables = ", ".join(f"{table.name} AS (FROM {table.reference})" for table in TIMED[number])
    return tpch.printed(f"WITH {tables} {tpch.queries()[number]}")


def _import(*flags: str) -> Program:
    return lambda out: ladle("import", LINEITEM.name, "--target-dir", f"file://{out}", PARQUET, *flags)


def _holds(condition: str) -> Check:
    def fingerprint(relation: str) -> object:
        return duckdb.sql(f"SELECT count(*), sum(hash(concat_ws('|', {COLUMNS}))) FROM {relation}").fetchall()

    def check(out: Path, _printed: str) -> None:
        found = fingerprint(f"read_parquet({agreement.file_list(out)})")
        if found != fingerprint(f"{LINEITEM.reference} WHERE {condition}"):
            raise Failure("differs from the source")

    return check


def _sorted(out: Path, printed: str) -> None:
    agreement.parquet(LINEITEM, out, printed)
    keys = f"SELECT {SORT_KEY} AS key FROM read_parquet({agreement.file_list(out)})"
    steps = f"SELECT key < lag(key) OVER () AND lag(key) OVER () IS NOT NULL AS back FROM ({keys})"
    if wrong := duckdb.sql(f"SELECT count(*) FROM ({steps}) WHERE back").fetchall()[0][0]:
        raise Failure(f"{wrong} rows are out of order")


def _local(program: Program, check: Check) -> Contender:
    @contextmanager
    def trial(_dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        out = scratch / "out"

        def verify(printed: str) -> int | None:
            try:
                check(out, printed)
            except duckdb.Error as error:
                raise Failure(f"unreadable output\n{error}") from error
            return agreement.size(out)

        # A sort must not spill to /tmp, which may be memory.
        yield Trial([program(out)], verify, {"TMPDIR": str(scratch)})

    return trial
