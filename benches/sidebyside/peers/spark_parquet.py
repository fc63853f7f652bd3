"""Spark's JDBC source, for spark-submit: URL TABLE KEY PARTITIONS DIRECTORY [PARTITION_COLUMN ITS_SQL]."""

import sys

from pyspark.sql import SparkSession, functions

# With any other fetch size, Connector/J holds a whole partition in memory.
STREAM_ROWS = -(2**31)

url, table, key, partitions, directory, *partition_by = sys.argv[1:]
# By default Spark pads CHAR columns with spaces, and its output would differ from the table.
spark = SparkSession.builder.config("spark.sql.legacy.charVarcharAsString", "true").getOrCreate()
login = {"user": "root", "driver": "com.mysql.cj.jdbc.Driver", "fetchsize": str(STREAM_ROWS)}
if url.startswith("jdbc:postgresql:"):
    login |= {"driver": "org.postgresql.Driver", "fetchsize": "10000"}
bounds = f"(SELECT MIN({key}), MAX({key}) FROM {table}) AS bounds"
low, high = spark.read.jdbc(url, bounds, properties=login).collect()[0]
rows = spark.read.jdbc(url, table, key, low, high, int(partitions), properties=login)
if partition_by:
    name, expression = partition_by
    rows.withColumn(name, functions.expr(expression)).write.partitionBy(name).parquet(directory)
else:
    rows.write.parquet(directory)
spark.stop()
