//! The flags of `export`, as a spec.

use ladle_core::Result;
use ladle_jobs::spec::{Export, Reading, RunOptions, SourceSpec, TableOptions};

use super::connection::{database, has_postgres};
use super::{checks, cluster, path, rejects, sql_options, target, trimmed};
use crate::arguments;
use crate::invocation::Invocation;

pub fn export(flags: &arguments::Export, invocation: &Invocation) -> Result<Export> {
    let table = TableOptions {
        name: flags.table.clone().or(flags.call.clone()).unwrap_or_default(),
        is_procedure: flags.call.is_some(),
        columns: flags.columns.as_deref().map(trimmed),
        ..TableOptions::default()
    };
    let has_sql = flags.transform.is_some() || flags.source_schema.is_some();
    Ok(Export {
        source: source(flags, has_sql, invocation)?,
        reading: Reading {
            map_column_java: flags.map_column_java.clone(),
            time_zone: flags.time_zone.clone(),
            ..Reading::default()
        },
        transform: flags.transform.clone(),
        target: target::table(database(&flags.connection, invocation)?, table, &flags.writing),
        rejects: rejects(&flags.writing),
        options: RunOptions {
            num_mappers: flags.num_mappers,
            dry_run: flags.dry_run || flags.engine.explain,
            sql: if has_sql { sql_options(&flags.engine) } else { Default::default() },
            cluster: cluster(&flags.distribution, flags.writing.commit_each_task)?,
            ..checks(&flags.operation)?
        },
    })
}

fn source(flags: &arguments::Export, has_sql: bool, invocation: &Invocation) -> Result<SourceSpec> {
    let text = flags.text.input(flags.direct && !has_postgres(&flags.connection));
    let source = match (&flags.hbase.hbase_table, flags.hive.hcatalog_name()?) {
        (Some(table), _) if has_sql => SourceSpec::new(format!("hbase://{table}")),
        (Some(table), _) => {
            SourceSpec { hbase: flags.hbase.mapping(&invocation.site), ..SourceSpec::new(format!("hbase://{table}")) }
        }
        (None, Some(name)) => {
            let (metastore, partition) = (flags.hive.metastore(), flags.hive.partition_keys()?);
            SourceSpec { text, metastore, partition, ..SourceSpec::new(format!("hive://{name}")) }
        }
        (None, None) => {
            SourceSpec { text, ..SourceSpec::new(path("export-dir", flags.export_dir.as_deref().unwrap_or_default())?) }
        }
    };
    Ok(SourceSpec { source_schema: flags.source_schema.clone(), ..source })
}
