"""Prints a directory of Parquet, ORC or Avro files as JSON, as pyarrow or fastavro reads it: types, then rows as text."""

import json
import sys
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow.orc
import pyarrow.parquet


def text(value):
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Decimal):
        return format(value, "f")
    return None if value is None else str(value)


types, rows = {}, []
for path in sorted(Path(sys.argv[1]).glob("[!._]*")):
    if path.suffix == ".avro":
        with path.open("rb") as file:
            reader = fastavro.reader(file)
            types = json.loads(reader.metadata["avro.schema"])
            rows += list(reader)
    else:
        table = (pyarrow.orc.ORCFile if path.suffix == ".orc" else pyarrow.parquet.ParquetFile)(path).read()
        types = {field.name: str(field.type) for field in table.schema}
        rows += table.to_pylist()
json.dump({"types": types, "rows": [[text(value) for value in row.values()] for row in rows]}, sys.stdout)
