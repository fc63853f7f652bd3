"""Spark SQL over its JDBC source, for spark-submit: URL PARTITIONS QUERY DIRECTORY TABLE:KEY..."""

import sys

from pyspark.sql import SparkSession

# With any other fetch size, Connector/J holds a whole partition in memory.
STREAM_ROWS = -(2**31)

url, partitions, query, directory, *tables = sys.argv[1:]
# By default Spark pads CHAR columns with spaces, and its output would differ from the table.
spark = SparkSession.builder.config("spark.sql.legacy.charVarcharAsString", "true").getOrCreate()
login = {"user": "root", "driver": "com.mysql.cj.jdbc.Driver", "fetchsize": str(STREAM_ROWS)}
for table, key in (pair.split(":") for pair in tables):
    bounds = f"(SELECT MIN({key}), MAX({key}) FROM {table}) AS bounds"
    low, high = spark.read.jdbc(url, bounds, properties=login).collect()[0]
    spark.read.jdbc(url, table, key, low, high, int(partitions), properties=login).createTempView(table)
spark.sql(query).write.parquet(directory)
spark.stop()
