"""Where the programs and servers are, and how to talk to them."""

import os
import subprocess
import sys
from pathlib import Path

SERVERS = Path(__file__).resolve().parents[2] / "tests/servers.sh"
STATE = Path(os.environ["LADLE_SERVERS"])
BINARIES = Path(os.environ["CARGO_TARGET_DIR"]).resolve() / "release"

HOST = "127.0.0.1"
PORT = 23310
DATABASE = "bench"
CONNECTIONS = 2


def jdbc_url(database: str) -> str:
    return f"jdbc:mysql://{HOST}:{PORT}/{database}?sslMode=DISABLED"


JDBC_URL = jdbc_url(DATABASE)

SERVER_PID = STATE / "mysql-bench/pid"
DATANODE_PID = STATE / "hdfs/datanode.pid"
HBASE_PID = STATE / "hbase/pid"
ON_HDFS = {"HADOOP_CONF_DIR": str(STATE / "hdfs/conf"), "HIVE_CONF_DIR": str(STATE / "hive3/conf")}

# The caller's Hadoop settings would redirect output, and Sqoop's Parquet times depend on the zone.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("HADOOP_", "SQOOP_", "SPARK_", "HIVE_", "HBASE_"))
} | {"TZ": "UTC"}

Command = list[str | Path]

_ROOT: Command = [SERVERS, "client", "mysql-bench", "--ssl-mode=DISABLED", "--local-infile", "-N"]
MYSQL: Command = [*_ROOT, DATABASE]


class Failure(Exception):
    """A program failed, or its output is wrong."""


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def call(command: Command) -> str:
    """Runs an untimed helper and returns what it printed."""
    try:
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    except OSError as error:
        raise Failure(str(error)) from error
    if done.returncode:
        raise Failure(f"{' '.join(map(str, command))}\n{done.stderr.strip()}")
    return done.stdout.strip()


def sql(statements: str) -> str:
    return call([*MYSQL, "-e", statements])


def hadoop_fs(*arguments: str | Path) -> None:
    call([SERVERS, "hadoop", "fs", *arguments])


def prepare_server() -> None:
    # An interrupted run may have left local_infile off.
    call([*_ROOT, "-e", f"CREATE DATABASE IF NOT EXISTS {DATABASE}; SET GLOBAL local_infile = 1"])
