"""The contenders that write a Hive table, or its layout."""

from . import agreement
from .contest import Contender
from .datasets import LINEITEM, Dataset
from .imports import PARQUET, ladle_import, local, on_hdfs, spark


def contenders(dataset: Dataset) -> dict[str, Contender]:
    tables = {
        "ladle-directory-hdfs": on_hdfs(agreement.parquet, PARQUET, "--types", "hive"),
        "ladle-table-hdfs": on_hdfs(agreement.parquet, PARQUET, as_table=True),
    }
    if dataset is not LINEITEM:
        return tables
    month = ("--transform", "SELECT *, DATE_FORMAT(l_shipdate, '%Y-%m') AS month FROM source")
    return tables | {
        "ladle-by-month": local(ladle_import(PARQUET, *month, "--partition-by", "month"), agreement.parquet),
        "spark-by-month": _spark_by("month", "date_format(l_shipdate, 'yyyy-MM')"),
        "ladle-by-date": local(ladle_import(PARQUET, "--partition-by", "l_shipdate"), agreement.parquet),
        "spark-by-date": _spark_by("l_shipdate", "l_shipdate"),
    }


def _spark_by(name: str, expression: str) -> Contender:
    return local(lambda dataset, out: [*spark(dataset, out), name, expression], agreement.parquet)
