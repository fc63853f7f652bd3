//! `create-hive-table`: the table that an import would create, with no rows.

use ladle_core::{Error, Result};
use ladle_databases::database::{ReadOptions, Selection};
use ladle_values::Spelling;

use super::destination::unused::is_typed;
use super::destination::{self, Contents};
use crate::arguments::CreateHiveTable;
use crate::settings::Settings;
use crate::signals::cancellable_job;

pub fn create_hive_table(arguments: &CreateHiveTable, settings: &Settings) -> Result<()> {
    super::announce();
    let for_rows = [
        "--hbase-table",
        "--target-dir",
        "--append",
        "--delete-target-dir",
        "--add-columns",
        "--drop-and-create-hcatalog-table",
    ];
    if let Some(flag) = for_rows.iter().find(|flag| is_typed(flag, settings)) {
        return Err(Error::usage(format!(
            "{flag} is for import; create-hive-table only creates a table that is missing"
        )));
    }
    let database = arguments.connection.database(settings)?;
    let source = database.source(&Selection::table(&arguments.table), &ReadOptions::default(), &cancellable_job()?)?;
    let contents = Contents {
        table: Some(arguments.table.clone()),
        database: Some(&database),
        warehouse: None,
        spelling: Spelling::Java,
        identity: String::new(),
    };
    let target = destination::hive(&arguments.output, &arguments.text, &contents, settings)?;
    match target.create(&source.schema())? {
        true => log::info!("Created {target}."),
        false => log::info!("Nothing was changed, since {target} exists."),
    }
    log::info!(target: "hive.HiveImport", "Hive import complete.");
    Ok(())
}
