"""The speeds and sizes that ladle is meant to reach."""

from collections.abc import Callable
from dataclasses import dataclass

from .contest import Result
from .measure import median
from .queries import TIMED

Results = dict[str, Result]


@dataclass(frozen=True)
class Target:
    label: str
    # Raises KeyError if a contender that it needs has no result.
    value: Callable[[Results], float]
    must: float
    aim: float | None = None
    unit: str = "x"
    at_least: bool = False

    def reaches(self, value: float, bound: float) -> bool:
        return value >= bound if self.at_least else value <= bound


def _wall(result: Result) -> float:
    return median(result.costs).wall


def _cpu(result: Result) -> float:
    return median(result.costs).client_cpu


def _ratio(of: Callable[[Result], float], top: str, bottom: str) -> Callable[[Results], float]:
    return lambda results: of(results[top]) / of(results[bottom])


def _faster(ours: str, peer: str, must: float, aim: float | None = None) -> Target:
    return Target(f"{ours}: times as fast as {peer}", _ratio(_wall, peer, ours), must, aim, at_least=True)


def _near(ours: str, limit: str, must: float, aim: float | None = None) -> Target:
    return Target(f"{ours}: wall over {limit}'s", _ratio(_wall, ours, limit), must, aim)


def _cheaper(ours: str, peer: str, must: float, aim: float | None = None) -> Target:
    return Target(f"{ours}: client CPU over {peer}'s", _ratio(_cpu, ours, peer), must, aim)


def _no_larger(ours: str, peer: str) -> Target:
    return Target(f"{ours}: size over {peer}'s", _ratio(lambda result: result.size or 0, ours, peer), 1)


def _stored(local: str, store: str, must: float, cores: int = 1) -> Target:
    """`cores` is how many of them the store keeps busy."""

    def value(results: Results) -> float:
        cost = median(results[f"{local}-{store}"].costs)
        return (cost.wall - cost.store_cpu / cores) / _wall(results[local])

    return Target(f"{local}-{store}: wall less the store's CPU, over {local}'s", value, must)


def _memory(ours: str, must: float = 256, aim: float | None = None) -> Target:
    return Target(
        f"{ours}: peak memory", lambda results: median(results[ours].costs).peak_mb, must, aim, " MB"
    )


def _latency(ours: str, must: float = 100, aim: float | None = None) -> Target:
    return Target(f"{ours}: start to exit", lambda results: 1000 * _wall(results[ours]), must, aim, " ms")


_FORMATS = ("ladle-text", "ladle-parquet")
_IMPORT_MEMORY = [_memory(ours, aim=128) for ours in _FORMATS]
_IMPORT = [
    _faster("ladle-parquet", "connectorx", 1.8, 2.1),
    _no_larger("ladle-parquet", "connectorx"),
    _cheaper("ladle-parquet", "connectorx", 1 / 3, 1 / 4),
    _near("ladle-text", "floor", 1.2, 1.05),
    _near("ladle-gzip-m1", "ladle-gzip-m2", 1.15),
    _cheaper("ladle-text", "mydumper", 0.4, 1 / 4),
    _faster("ladle-text", "sqoop-text", 5),
    _faster("ladle-parquet", "sqoop-parquet", 7),
    _faster("ladle-text-live", "sqoop-text", 2.5),
    *(_stored(ours, "hdfs", 1.15) for ours in _FORMATS),
    *_IMPORT_MEMORY,
]

_HIVE_COST = Target(
    "ladle-table-hdfs: wall less ladle-directory-hdfs's",
    lambda results: _wall(results["ladle-table-hdfs"]) - _wall(results["ladle-directory-hdfs"]),
    0.5,
    unit=" s",
)

# By suite and dataset.
TARGETS: dict[tuple[str, str], list[Target]] = {
    ("import", "lineitem"): _IMPORT,
    ("import", "wide"): _IMPORT,
    ("import", "lineitem10"): _IMPORT_MEMORY,
    ("import", "small"): [_latency(ours, aim=30) for ours in _FORMATS],
    ("export", "lineitem"): [
        *(_near(ours, "load-data", 1.15, 1) for ours in _FORMATS),
        *(_faster(f"{ours}-no-infile", "sqoop", 2) for ours in _FORMATS),
        *(_memory(ours + path) for path in ("", "-no-infile") for ours in _FORMATS),
    ],
    ("export", "orders"): [_faster("ladle-upsert", "sqoop-upsert", 2), _memory("ladle-upsert")],
    ("sql", "lineitem"): [
        *(_faster(f"ladle-q{n}", f"{peer}-q{n}", 2) for n in TIMED for peer in ("duckdb", "spark")),
        _near("ladle-transform", "ladle-columns", 1.1),
        _memory("ladle-sort", 512),
    ],
    ("hive", "lineitem"): [
        _HIVE_COST,
        _faster("ladle-by-month", "spark-by-month", 2),
        _memory("ladle-by-month", 512),
        _memory("ladle-by-date", 1024),
    ],
    ("hive", "small"): [_HIVE_COST],
    ("hbase", "orders"): [
        _faster("ladle-import-hbase", "sqoop-import-hbase", 3),
        _cheaper("ladle-import-hbase", "sqoop-import-hbase", 0.1),
        _faster("ladle-scan-hbase", "java-scan-hbase", 1),
        *(_memory(f"ladle-{job}-hbase") for job in ("import", "scan")),
    ],
    ("nightly", "lineitem_live"): [
        *(_latency(f"ladle-{mode}-nothing") for mode in ("append", "lastmodified")),
        *(_latency(f"ladle-{mode}-1000", 200) for mode in ("append", "lastmodified")),
        _faster("ladle-merge", "ladle-parquet", 1),
        _faster("ladle-merge", "sqoop-merge", 5),
        *(_near(f"{ours}-validate", ours, 1.4) for ours in _FORMATS),
    ],
    ("nightly", "small"): [_latency("ladle-all-tables", 3000)],
    ("postgres", "lineitem"): [
        *(_faster("ladle-parquet", peer, 1, 2) for peer in ("connectorx", "spark")),
        *_IMPORT_MEMORY,
    ],
    ("remote", "lineitem"): [
        *(_stored(ours, "s3", 1.3, cores=2) for ours in _FORMATS),
        _near("ladle-parquet-cluster", "ladle-parquet", 1.3),
    ],
}
