"""Writes files/ with the real Spark. Run it with the benchmark's Python, which has pyspark."""

import shutil
from pathlib import Path

from pyspark.sql import SparkSession

FILES = Path(__file__).resolve().parent / "files"
ROWS = """
    SELECT * FROM VALUES
      (1, 12.50BD, CAST('-12345678901234567890.123456789' AS DECIMAL(29,9)), DATE '1000-01-01',
       TIMESTAMP '9999-12-31 23:59:59.999999', 'a,"b"', X'00ff', true, 'x/y=z'),
      (2, NULL, NULL, DATE '2024-02-29', TIMESTAMP '1960-06-30 01:02:03.000004', NULL, NULL, NULL, NULL)
    AS t (id, price, wide, day, moment, word, raw, ok, region)
"""

shutil.rmtree(FILES, ignore_errors=True)
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").getOrCreate()
spark.conf.set("spark.sql.session.timeZone", "UTC")
for name, kind, legacy in [("parquet", "parquet", False), ("parquet-legacy", "parquet", True), ("orc", "orc", False)]:
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
    for setting in ["datetimeRebaseModeInWrite", "int96RebaseModeInWrite"]:
        spark.conf.set(f"spark.sql.parquet.{setting}", "LEGACY" if legacy else "CORRECTED")
    spark.sql(ROWS).write.partitionBy("region").format(kind).save(str(FILES / name))
for checksum in FILES.rglob("*.crc"):
    checksum.unlink()
