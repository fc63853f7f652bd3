"""One Spark for all tests, which reads with Hive's own SerDes. A connection sends a JSON list of a function's name
and arguments, and gets {"ok": result} or {"error": text}."""

import json
import socketserver
import sys

import metastores
from pyspark.sql import SparkSession
from pyspark.sql.functions import hex as hexed

SETTINGS = {
    "spark.hadoop.hive.metastore.uris": f"thrift://127.0.0.1:{metastores.SPARKS_PORT}",
    "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
    "spark.sql.hive.convertMetastoreParquet": "false",
    "spark.sql.hive.convertMetastoreOrc": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
}
spark = SparkSession.builder.master("local[2]").config(map=SETTINGS).enableHiveSupport().getOrCreate()


def sql(database, statements):
    """The last statement's rows, each as its cells joined by |."""
    session = spark.newSession()
    for statement in [f"USE {database}", *statements.split(";")]:
        result = session.sql(statement)
    result = result.toDF(*(f"c{index}" for index in range(len(result.columns))))
    texts = [hexed(name) if kind == "binary" else result[name].cast("string") for name, kind in result.dtypes]
    return ["|".join("NULL" if cell is None else cell for cell in row) for row in result.select(texts).collect()]


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        if line := self.rfile.readline():
            name, *arguments = json.loads(line)
            try:
                reply = {"ok": (sql if name == "sql" else getattr(metastores, name))(*arguments)}
            except Exception as error:
                reply = {"error": f"{error!r} {error}"[:3000]}
            self.wfile.write(json.dumps(reply).encode())


sql("default", "SHOW TABLES")
socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
