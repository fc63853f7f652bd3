"""Writes the same rows into the current directory, in several of the ways that pyarrow and fastavro can."""

from datetime import date, datetime, time
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet

columns = {
    "WORD": pa.array(["é", None]).dictionary_encode(),
    "id": pa.array([1, 2], pa.uint64()),
    "price": pa.array([Decimal("12.5"), None], pa.decimal256(50, 1)),
    "day": pa.array([date(2024, 2, 29), None]),
    "moment": pa.array([datetime(1999, 6, 30, 1, 2, 3, 4), None], pa.timestamp("ns")),
    "clock": pa.array([time(1, 2, 3, 500000), None], pa.time32("ms")),
    "unused": pa.array([[1], []]),
}
table = pa.table(columns)
pyarrow.parquet.write_table(table, "plain.parquet", compression="zstd", data_page_version="2.0")
pyarrow.parquet.write_table(table, "int96", use_deprecated_int96_timestamps=True)
narrow = {"WORD": ["é", None], "id": [1, 2], "price": [12.5, None], "clock": ["01:02:03.5", None]}
pyarrow.orc.write_table(pa.table({**columns, **narrow}), "rows.orc", compression="zlib")

types = {
    "WORD": "string",
    "id": "long",
    "price": {"type": "fixed", "name": "money", "size": 4, "logicalType": "decimal", "precision": 6, "scale": 1},
    "day": {"type": "int", "logicalType": "date"},
    "moment": {"type": "long", "logicalType": "local-timestamp-micros"},
    "clock": {"type": "int", "logicalType": "time-millis"},
}
schema = {"type": "record", "name": "row", "fields": [{"name": name, "type": [kind, "null"]} for name, kind in types.items()]}
with open("rows.avro", "wb") as file:
    fastavro.writer(file, schema, table.to_pylist(), codec="deflate")

too_fine = pa.table({**columns, "moment": pa.array([1, None], pa.timestamp("ns"))})
pyarrow.parquet.write_table(too_fine, "fine.parquet")
pyarrow.parquet.write_table(too_fine, "fine96.parquet", use_deprecated_int96_timestamps=True)
