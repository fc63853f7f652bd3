"""Every format, codec and way of reading, beside the floor. `ladle verify` checks all but Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import agreement
from .contest import Contender, Trial, ladle, ladle_sql
from .datasets import ORDERS, Dataset
from .imports import PARQUET, Program, floor, ladle_import, local
from .rig import JDBC_URL, Command, call

TLS_URL = JDBC_URL.replace("DISABLED", "REQUIRED")
JOIN = "SELECT orders.* FROM orders JOIN customer ON c_custkey = o_custkey"
FORMATS = {"text": "--as-textfile", "parquet": PARQUET, "avro": "--as-avrodatafile", "orc": "--as-orcfile"}
CODECS = ("gzip", "bzip2", "snappy", "lz4", "zstd")


def contenders(dataset: Dataset) -> dict[str, Contender]:
    ways = {name: [flag] for name, flag in (FORMATS | {"sequence": "--as-sequencefile"}).items()}
    if dataset is ORDERS:
        ways |= {f"text-{codec}": ["--compression-codec", codec] for codec in CODECS}
        ways |= {f"{name}-zstd": [FORMATS[name], "--compression-codec", "zstd"] for name in list(FORMATS)[1:]}
    everyone = {"floor": local(floor(), agreement.printed_count)}
    everyone |= {f"ladle-{name}": _writing(flags) for name, flags in ways.items()}
    if dataset is not ORDERS:
        return everyone
    return everyone | {
        "floor-tls": local(floor(TLS_URL), agreement.printed_count),
        "ladle-parquet-tls": local(_changed({JDBC_URL: TLS_URL}), agreement.parquet),
        "floor-join": local(floor(query=JOIN), agreement.printed_count),
        "ladle-parquet-join": local(_changed({"--table": "--query", "orders": JOIN}), agreement.parquet),
        **{f"ladle-from-{name}": _reading(flags) for name, flags in ways.items()},
    }


def _changed(words: dict[str, str]) -> Program:
    def command(dataset: Dataset, out: Path) -> Command:
        usual = ladle_import(PARQUET, "--split-by", dataset.split_key)(dataset, out)
        return [words.get(str(word), word) for word in usual]

    return command


def _writing(flags: list[str]) -> Contender:
    def check(dataset: Dataset, out: Path, printed: str) -> None:
        if PARQUET in flags:
            agreement.parquet(dataset, out, printed)
        else:
            call(ladle("verify", dataset.name, "--target-dir", f"file://{out}", *flags))

    return local(ladle_import(*flags), check)


def _reading(flags: list[str]) -> Contender:
    """From files that ladle wrote to Parquet."""

    @contextmanager
    def trial(dataset: Dataset, scratch: Path) -> Iterator[Trial]:
        call(ladle_import(*flags)(dataset, scratch / "in"))
        columns = ", ".join(f"{column.name} {column.type}" for column in dataset.columns)
        source = ["--source", f"t=file://{scratch}/in", "--source-schema", f"t={columns}"]
        reader = local(lambda _, out: ladle_sql(out, *source, "-e", "SELECT * FROM t"), agreement.parquet)
        with reader(dataset, scratch) as own:
            yield own

    return trial
