//! Maps the libraries' setting names to command-line flags, for use in messages.

use ladle_core::Setting;

/// The settings whose flag is not simply their name with dashes.
const FLAGS: &[(&str, &str)] = &[
    ("base_name", "mapreduce.output.basename"),
    ("cluster.key", "--cluster-key"),
    ("column_types", "--map-column-hive"),
    ("create_table", "--hbase-create-table"),
    ("creation", "--create-hcatalog-table"),
    ("database.url", "--connect"),
    ("delete_column", "--hbase-delete-column"),
    ("FileFormat::Avro", "--as-avrodatafile"),
    ("FileFormat::Orc", "--as-orcfile"),
    ("FileFormat::Parquet", "--as-parquetfile"),
    ("FileFormat::Sequence", "--as-sequencefile"),
    ("FileFormat::Text", "--as-textfile"),
    ("filter", "--where"),
    ("hive://", "--hive-import --hive-table"),
    ("hive://database.table", "--hive-table"),
    ("IfExists::Append", "--append"),
    ("IfExists::Replace", "--hive-overwrite"),
    ("is_parent", "--warehouse-dir or --hive-import"),
    ("is_procedure", "--call"),
    ("kerberos.keytab", "--keytab"),
    ("kerberos.principal", "--principal"),
    ("mapping.family", "--column-family"),
    ("mapping.key", "--hbase-row-key"),
    ("mapping.places", "--hbase-map"),
    ("mapping.stores_key", "-D sqoop.hbase.add.row.key=true"),
    ("metastore.uris", "--hive-metastore"),
    ("num_mappers", "-m"),
    ("PartitionKey", "--hive-partition-key"),
    ("Password::Alias", "--password-alias"),
    ("Password::File", "--password-file"),
    ("regions", "--hbase-regions"),
    ("schema", "-- --schema"),
    ("shards.column", "--shard-column"),
    ("shards.names", "--shard-names"),
    ("sources", "--source"),
    ("storage_stanza", "--hcatalog-storage-stanza"),
    ("target.url", "--target-dir"),
    ("text.field", "--input-fields-terminated-by"),
    ("text.has_header", "--input-header"),
    ("TextFormat::has_header", "--header"),
    ("through_connectorx", "--reader connectorx"),
    ("update.key", "--update-key"),
];

pub fn flag_for(Setting(name): Setting) -> String {
    let special = FLAGS.iter().find(|(setting, _)| *setting == name);
    special.map_or_else(|| format!("--{}", name.replace('_', "-")), |(_, flag)| (*flag).into())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use clap::CommandFactory;

    use super::*;
    use crate::arguments::Cli;

    /// The code of the Rust files below a folder, without their comments and tests.
    fn code_lines(folder: &Path, lines: &mut Vec<String>) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                code_lines(&path, lines);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = std::fs::read_to_string(path).unwrap();
                let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
                lines.extend(code.filter(|line| !line.trim().starts_with("//")).map(str::to_owned));
            }
        }
    }

    #[test]
    fn the_libraries_name_no_flag_and_each_setting_has_one() {
        let (cli, mut lines) = (Cli::command(), Vec::new());
        for folder in ["../engine", "../connectors", "../jobs"] {
            code_lines(Path::new(folder), &mut lines);
        }
        let names = cli.get_subcommands().flat_map(|tool| tool.get_arguments()).filter_map(|flag| flag.get_long());
        let flags: Vec<String> = names.map(|name| format!("--{name}")).collect();
        let mut settings = 0;
        for line in lines.into_iter().map(|line| &*line.leak()) {
            assert!(!line.contains("--") || !flags.iter().any(|flag| line.contains(flag)), "{line}");
            for name in line.split("Setting(\"").skip(1).filter_map(|rest| rest.split('"').next()) {
                assert!(
                    FLAGS.iter().any(|(own, _)| *own == name) || flags.contains(&flag_for(Setting(name))),
                    "{name}"
                );
                settings += 1;
            }
        }
        assert!(settings > 50);
    }
}
