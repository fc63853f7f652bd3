"""DuckDB's extensions. Run in the environment of tpch-queries.txt, it prints TPC-H's queries as JSON."""

import json
from importlib.resources import files

import duckdb


def extension(name: str) -> str:
    """The file of a DuckDB extension that pip installed."""
    return str(
        files(f"duckdb_extension_{name}") / f"extensions/v{duckdb.__version__}/{name}.duckdb_extension"
    )


if __name__ == "__main__":
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.load_extension(extension("tpch"))
        print(json.dumps(connection.sql("SELECT query_nr, query FROM tpch_queries()").fetchall()))
