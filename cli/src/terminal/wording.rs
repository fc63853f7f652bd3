//! The library's settings, as the flags that stand for them.

use ladle_core::Setting;

/// Those whose flag is not just their name with dashes.
const FLAGS: [(&str, &str); 26] = [
    ("num_mappers", "-m"),
    ("filter", "--where"),
    ("schema", "-- --schema"),
    ("sources", "--source"),
    ("shards.names", "--shard-names"),
    ("through_connectorx", "--reader connectorx"),
    ("text.field", "--input-fields-terminated-by"),
    ("target.url", "--target-dir"),
    ("is_parent", "--warehouse-dir or --hive-import"),
    ("if_exists", "--hive-overwrite"),
    ("IfExists::Append", "--append"),
    ("delete_column", "--hbase-delete-column"),
    ("base_name", "mapreduce.output.basename"),
    ("FileFormat::Text", "--as-textfile"),
    ("FileFormat::Parquet", "--as-parquetfile"),
    ("FileFormat::Avro", "--as-avrodatafile"),
    ("FileFormat::Orc", "--as-orcfile"),
    ("FileFormat::Sequence", "--as-sequencefile"),
    ("hive://", "--hive-import --hive-table"),
    ("creation", "--create-hcatalog-table"),
    ("storage_stanza", "--hcatalog-storage-stanza"),
    ("column_types", "--map-column-hive"),
    ("partition_key", "--hive-partition-key"),
    ("create_table", "--hbase-create-table"),
    ("regions", "--hbase-regions"),
    ("stores_key", "-D sqoop.hbase.add.row.key=true"),
];

pub fn flag_for(Setting(name): Setting) -> String {
    let special = FLAGS.iter().find(|(setting, _)| *setting == name);
    special.map_or_else(|| format!("--{}", name.replace('_', "-")), |(_, flag)| (*flag).into())
}
