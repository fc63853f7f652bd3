"""DuckDB's MySQL extension: EXTENSION CONNECTION THREADS QUERY DIRECTORY."""

import sys
from pathlib import Path

import duckdb

extension, source, threads, query, directory = sys.argv[1:]
connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": threads})
connection.load_extension(extension)
connection.execute(f"ATTACH '{source}' AS source (TYPE mysql, READ_ONLY); USE source")
Path(directory).mkdir()
connection.sql(query).write_parquet(str(Path(directory, "part.parquet")))
