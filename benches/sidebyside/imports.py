"""The contenders that read a table."""

import random
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import agreement
from .contest import Contender, Trial, ladle, sqoop
from .datasets import LINEITEM10, Dataset
from .rig import (
    BINARIES,
    CONNECTIONS,
    DATABASE,
    HOST,
    JDBC_URL,
    MYSQL,
    ON_HDFS,
    PORT,
    STATE,
    Command,
    Failure,
    hadoop_fs,
    sql,
)

PEERS = Path(__file__).parent / "peers"
PARQUET = "--as-parquetfile"
WRITES_PER_SECOND = 50

# Given a dataset and the directory to create.
Program = Callable[[Dataset, Path], Command]


def contenders(dataset: Dataset) -> dict[str, Contender]:
    ours = {
        "floor": local(floor(), agreement.printed_count),
        "ladle-text": local(ladle_import(), agreement.quoted_text),
        "ladle-parquet": local(ladle_import(PARQUET), agreement.parquet),
    }
    if dataset is LINEITEM10:  # It is there to show our memory; ConnectorX would hold it whole.
        return ours
    return ours | {
        "ladle-connectorx": local(ladle_import(PARQUET, "--reader", "connectorx"), agreement.parquet),
        "ladle-gzip-m1": local(ladle_import("--compress", connections=1), agreement.quoted_text),
        "ladle-gzip-m2": local(ladle_import("--compress", connections=2), agreement.quoted_text),
        "ladle-text-live": _select_only_with_writer,
        "ladle-text-hdfs": on_hdfs(agreement.quoted_text),
        "ladle-parquet-hdfs": on_hdfs(agreement.parquet, PARQUET),
        "connectorx": local(_connectorx, agreement.parquet),
        "mydumper": local(_mydumper, agreement.insert_statements),
        # Sqoop does not quote the commas in a value. Tabs cost it the same, and can be read back.
        "sqoop-text": local(_sqoop("--fields-terminated-by", r"\t"), agreement.tabbed_text),
        "sqoop-parquet": local(_sqoop(PARQUET), agreement.parquet),
        "spark": local(spark, agreement.parquet),
    }


def floor(url: str = JDBC_URL, query: str | None = None) -> Program:
    def command(dataset: Dataset, _out: Path) -> Command:
        rows = query or f"SELECT * FROM {dataset.name}"
        return [BINARIES / "floor", url, "root", *(f"{rows} WHERE {half}" for half in dataset.halves())]

    return command


def ladle_import(*flags: str, user: str = "root", connections: int = CONNECTIONS) -> Program:
    return lambda dataset, out: ladle(
        "import", dataset.name, "--target-dir", f"file://{out}", *flags, user=user, connections=connections
    )


def _sqoop(*flags: str) -> Program:
    return lambda dataset, out: sqoop(
        "import",
        dataset.name,
        dataset,
        "--split-by",
        dataset.split_key,
        "--target-dir",
        f"file://{out}",
        *flags,
    )


def _connectorx(dataset: Dataset, out: Path) -> Command:
    return ["python", *peer("connectorx_parquet.py", f"mysql://root@{HOST}:{PORT}/{DATABASE}", dataset, out)]


def spark(dataset: Dataset, out: Path) -> Command:
    return [*spark_submit(), *peer("spark_parquet.py", JDBC_URL, dataset, out)]


def spark_submit(jar: str = "mysql-connector-j") -> Command:
    driver = next(STATE.glob(f"packages/sqoop/{jar}-*.jar"))
    return [
        *("env", f"SPARK_LOCAL_IP={HOST}", "spark-submit", f"--master=local[{CONNECTIONS}]"),
        *("--conf", "spark.ui.enabled=false", "--driver-class-path", driver),
    ]


def peer(script: str, url: str, dataset: Dataset, out: Path) -> Command:
    return [PEERS / script, url, dataset.name, dataset.split_key, str(CONNECTIONS), out]


def _mydumper(dataset: Dataset, out: Path) -> Command:
    # Unless it is cut into chunks, a table gets one thread.
    chunk_rows = dataset.row_count() // (8 * CONNECTIONS)
    return [
        *("mydumper", f"--host={HOST}", f"--port={PORT}", "--user=root", f"--database={DATABASE}"),
        *(f"--tables-list={dataset.name}", f"--threads={CONNECTIONS}", f"--rows={chunk_rows}"),
        *("--no-schemas", f"--outputdir={out}"),
    ]


def _verify(check: agreement.Check, dataset: Dataset, out: Path, printed: str) -> int | None:
    check(dataset, out, printed)
    return agreement.size(out)


def local(program: Program, check: agreement.Check) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        out = scratch / "out"
        yield Trial([program(dataset, out)], lambda printed: _verify(check, dataset, out, printed))

    return trial


def on_hdfs(check: agreement.Check, *flags: str, as_table: bool = False) -> Contender:
    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        remote = f"/tmp/bench-{scratch.name}"

        def verify(printed: str) -> int | None:
            hadoop_fs("-get", remote, scratch / "out")
            return _verify(check, dataset, scratch / "out", printed)

        table = ["--hive-import", "--hive-table", f"bench_{scratch.name}", "--external-table-dir"]
        command = ladle("import", dataset.name, *(table if as_table else ["--target-dir"]), remote, *flags)
        try:
            yield Trial([command], verify, ON_HDFS)
        finally:
            hadoop_fs("-rm", "-r", "-f", "-skipTrash", remote)

    return trial


@contextmanager
def _select_only_with_writer(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
    sql(f"CREATE USER IF NOT EXISTS reader@localhost; GRANT SELECT ON {DATABASE}.* TO reader@localhost")
    with (
        local(ladle_import(user="reader"), agreement.quoted_text)(dataset, scratch) as trial,
        _writer(dataset),
    ):
        yield trial


@contextmanager
def _writer(dataset: Dataset) -> Iterator[None]:
    """Each transaction changes a row and changes it back: new row versions, but the same table to check."""
    highest = dataset.key_at(1)
    keys = random.Random(0)
    done = threading.Event()

    def write() -> None:
        assert client.stdin
        while client.poll() is None and not done.is_set():
            key = keys.randint(1, highest)
            row = f"WHERE {dataset.split_key} >= {key} ORDER BY {dataset.primary_key} LIMIT 1"
            update = f"UPDATE {dataset.name} SET {dataset.amount} = {dataset.amount}"
            client.stdin.write(f"BEGIN; {update} + 1 {row}; {update} - 1 {row}; COMMIT;\n".encode())
            done.wait(1 / WRITES_PER_SECOND)

    with subprocess.Popen(MYSQL, stdin=subprocess.PIPE, bufsize=0) as client:
        thread = threading.Thread(target=write)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
    if client.returncode:
        raise Failure("the live writer failed")
