"""Hive metastores through an outside Thrift client. Run with a port, it warms that metastore up."""

import sys
from contextlib import contextmanager, suppress

from pymetastore.hive_metastore import ThriftHiveMetastore, ttypes
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport

SPARKS_PORT = 29083


@contextmanager
def metastore(port):
    transport = TBufferedTransport(TSocket("127.0.0.1", port))
    transport.open()
    try:
        yield ThriftHiveMetastore.Client(TBinaryProtocol(transport))
    finally:
        transport.close()


def create_database(port, name):
    with metastore(port) as client, suppress(ttypes.AlreadyExistsException):
        client.create_database(ttypes.Database(name=name, parameters={}))


def drop_database(port, name):
    with metastore(port) as client:
        for table in client.get_all_tables(name):
            client.drop_table(name, table, True)
        client.drop_database(name, True, True)


def fetch(client, database, name):
    capabilities = ttypes.ClientCapabilities([])
    table = client.get_table_req(ttypes.GetTableRequest(database, name, capabilities)).table
    return table, client.get_partitions(database, name, -1) if table.partitionKeys else []


def describe(port, database, name):
    with metastore(port) as client:
        table, partitions = fetch(client, database, name)
    return {
        "type": table.tableType,
        "location": table.sd.location,
        "serde": table.sd.serdeInfo.serializationLib,
        "columns": [f"{c.name} {c.type} {c.comment or ''}".strip() for c in table.sd.cols + table.partitionKeys],
        "parameters": table.parameters,
        "partitions": {"/".join(partition.values): partition.parameters for partition in partitions},
    }


def set_parameters(port, database, name, parameters):
    with metastore(port) as client:
        table, _ = fetch(client, database, name)
        table.parameters |= parameters
        client.alter_table(database, name, table)


def mirror(port, database):
    """Shows another metastore's tables to Spark, which talks to only one, as external tables on the same files."""
    create_database(SPARKS_PORT, database)
    with metastore(port) as source, metastore(SPARKS_PORT) as target:
        for name in source.get_all_tables(database):
            table, partitions = fetch(source, database, name)
            table.tableType, table.parameters = "EXTERNAL_TABLE", {"EXTERNAL": "TRUE"}
            with suppress(ttypes.NoSuchObjectException):
                target.drop_table(database, name, False)
            target.create_table(table)
            target.add_partitions(partitions)


def warm_up(port):
    """The metastore creates its own tables on first use, and deadlocks if two clients make it do so at once."""
    create_database(port, "warm")
    storage = ttypes.StorageDescriptor(
        cols=[ttypes.FieldSchema("a", "int")], serdeInfo=ttypes.SerDeInfo(parameters={}), parameters={}
    )
    with metastore(port) as client:
        keys = [ttypes.FieldSchema("p", "string")]
        with suppress(ttypes.AlreadyExistsException):
            client.create_table(ttypes.Table("t", "warm", sd=storage, partitionKeys=keys, parameters={}))
            client.append_partition("warm", "t", ["p"])
    set_parameters(port, "warm", "t", {"a": "b"})
    drop_database(port, "warm")


if __name__ == "__main__":
    warm_up(int(sys.argv[1]))
