"""The contenders that read and write PostgreSQL."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from . import agreement
from .contest import Contender, Trial
from .datasets import DATA, Dataset, write_tab_separated
from .imports import PARQUET, Program, local, peer, spark_submit
from .rig import BINARIES, CONNECTIONS, HOST, SERVERS, STATE, Command, Failure, call, progress

PLACE = f"{HOST}:25433/postgres?sslmode=disable"
PSQL: Command = [SERVERS, "client", "postgres-bench", "-d", f"postgresql://{PLACE}"]
SERVER_PID = STATE / "postgres-bench/pid"


def contenders(dataset: Dataset) -> dict[str, Contender]:
    return {
        "psql-discarding": _reading(_discard, lambda *_: None),
        "ladle-text": _reading(ladle_import(), agreement.quoted_text),
        "ladle-parquet": _reading(ladle_import(PARQUET), agreement.parquet),
        "connectorx": _reading(_connectorx, agreement.parquet),
        "spark": _reading(_spark, agreement.parquet),
        "psql-copy": _writing(by_ladle=False),
        "ladle-export": _writing(by_ladle=True),
    }


def _own_type(mysql: str) -> str:
    # CHAR would be padded here, and then differ from the reference.
    others = {"DATETIME": "TIMESTAMP", "DOUBLE": "FLOAT8", "LONGBLOB": "BYTEA"}
    return others.get(mysql, f"VAR{mysql}" if mysql.startswith("CHAR") else mysql)


def _create(dataset: Dataset, table: str) -> None:
    columns = ", ".join(f"{column.name} {_own_type(column.type)}" for column in dataset.columns)
    call([*PSQL, "-c", f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({columns})"])


def ensure_loaded(dataset: Dataset) -> None:
    if call([*PSQL, "-c", f"SELECT obj_description(to_regclass('{dataset.name}'))"]) == dataset.version:
        return
    progress(f"loading {dataset.name} into PostgreSQL")
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        write_tab_separated(f"FROM {dataset.reference}", Path(scratch, "rows.tsv"))
        _create(dataset, dataset.name)
        call([*PSQL, "-c", rf"\copy {dataset.name} FROM '{scratch}/rows.tsv'"])
    for statement in (
        f"ALTER TABLE {dataset.name} ADD PRIMARY KEY ({dataset.primary_key})",
        f"VACUUM FREEZE ANALYZE {dataset.name}",
        f"COMMENT ON TABLE {dataset.name} IS '{dataset.version}'",
    ):
        call([*PSQL, "-c", statement])


def _ladle(tool: str, table: str, *flags: str) -> Command:
    connection = ["--connect", f"jdbc:postgresql://{PLACE}", "--username", "root"]
    return [BINARIES / "ladle", tool, *connection, "--table", table, "-m", str(CONNECTIONS), *flags]


def ladle_import(*flags: str) -> Program:
    return lambda dataset, out: _ladle("import", dataset.name, "--target-dir", f"file://{out}", *flags)


def _discard(dataset: Dataset, _out: Path) -> Command:
    """Each of two clients reads half of the rows."""
    halves = dataset.halves()
    copies = (
        f"COPY (SELECT * FROM {dataset.name} WHERE {half}) TO STDOUT (FORMAT binary)" for half in halves
    )
    script = '"${@:3}" -c "$1" >/dev/null & "${@:3}" -c "$2" >/dev/null && wait $!'
    return ["bash", "-c", script, "bash", *copies, *PSQL]


def _connectorx(dataset: Dataset, out: Path) -> Command:
    return ["python", *peer("connectorx_parquet.py", f"postgresql://root@{PLACE}", dataset, out)]


def _spark(dataset: Dataset, out: Path) -> Command:
    return [
        *spark_submit("postgresql"),
        *peer("spark_parquet.py", f"jdbc:postgresql://{PLACE}", dataset, out),
    ]


def _reading(program: Program, check: agreement.Check) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        with local(program, check)(dataset, scratch) as own:
            yield replace(own, server=SERVER_PID)

    return trial


def _writing(by_ladle: bool) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        def verify(_printed: str) -> None:
            digest = "SELECT count(*), sum(hashtextextended(own::text, 0)) FROM {} AS own"
            if len({call([*PSQL, "-c", digest.format(table)]) for table in (dataset.name, "copy")}) > 1:
                raise Failure("differs from the source")

        text = scratch / "rows.tsv"
        write_tab_separated(f"FROM {dataset.reference}", text)
        _create(dataset, "copy")
        command = [*PSQL, "-c", rf"\copy copy FROM '{text}'"]
        if by_ladle:
            nulls = ("--input-null-string", r"\\N", "--input-null-non-string", r"\\N")
            command = _ladle("export", "copy", "--export-dir", f"file://{text}", *nulls)
            command += ["--input-fields-terminated-by", r"\t", "--input-escaped-by", "\\\\"]
        yield Trial([command], verify, server=SERVER_PID)
        call([*PSQL, "-c", "DROP TABLE copy", "-c", "CHECKPOINT"])

    return trial
