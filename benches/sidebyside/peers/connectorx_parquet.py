"""ConnectorX and pyarrow: URL TABLE KEY PARTITIONS DIRECTORY."""

import sys
from pathlib import Path

import connectorx
import pyarrow.parquet

url, table, key, partitions, directory = sys.argv[1:]
rows = connectorx.read_sql(
    url, f"SELECT * FROM {table}", partition_on=key, partition_num=int(partitions), return_type="arrow"
)
Path(directory).mkdir()
pyarrow.parquet.write_table(rows, Path(directory, "part.parquet"))
