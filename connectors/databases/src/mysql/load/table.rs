//! What rows are loaded into: a table's columns, or a procedure's parameters.

use arrow_schema::Field;
use ladle_core::{Error, Result, SqlType};
use ladle_values::JavaType;
use ladle_values::convert::{require_column, resolve_mappings};

use super::declared::DeclaredType;
use super::hidden;
use super::sequences::{self, Sequence};
use crate::database::{Destination, Load};
use crate::mysql::catalog;
use crate::mysql::catalog::{Record, TableName};
use crate::mysql::columns::natural_type;
use crate::mysql::connection::Connection;
use crate::mysql::options::Options;
use crate::mysql::sql::{quote, text_literal, unquote};
use crate::mysql::views::ViewDependencies;
use crate::mysql::wire::unless_refused;

#[derive(Clone)]
pub struct TargetColumn {
    /// The column, in the type that holds its values exactly.
    pub field: Field,
    /// The column as the source is asked for it. It differs from `field` only if the user has mapped its type.
    pub offered: Field,
    pub declared: DeclaredType,
    pub declaration: String,
    /// Empty for a column that holds no text.
    pub collation: String,
    pub is_generated: bool,
    pub is_invisible: bool,
    pub is_auto_increment: bool,
    /// The column's default as the server words it. It is empty if there is none.
    pub default: String,
    pub sequence: Option<Sequence>,
    /// Whether the server would refuse a NULL or silently replace it. AUTO_INCREMENT does not count as replacing.
    pub refuses_null: bool,
    /// Whether dates with zero parts may pass, as text.
    pub takes_zero_dates: bool,
}

impl TargetColumn {
    pub fn sql_type(&self) -> SqlType {
        SqlType::of(&self.field)
    }

    fn new(name: &str, declaration: &str, options: &Options) -> Self {
        let declared = DeclaredType::parse(declaration);
        let (data_type, sql_type) = natural_type(&declared.column, options.tiny_int_is_flag);
        let field = sql_type.record_on(Field::new(name, data_type, true));
        let declaration = declaration.to_owned();
        Self {
            offered: field.clone(),
            field,
            declared,
            declaration,
            collation: String::new(),
            is_generated: false,
            is_invisible: false,
            is_auto_increment: false,
            default: String::new(),
            sequence: None,
            refuses_null: false,
            takes_zero_dates: false,
        }
    }
}

#[derive(Default)]
pub struct TargetTable {
    /// The name as it is written in SQL.
    pub sql: String,
    /// The table's name, or `None` for a procedure.
    pub name: Option<TableName>,
    pub columns: Vec<TargetColumn>,
    /// The columns of each unique index.
    pub unique_keys: Vec<Vec<String>>,
    pub has_auto_increment: bool,
    pub is_view: bool,
    /// Whether the load leaves some columns out.
    pub is_partial: bool,
    /// Why changes to it cannot be rolled back.
    pub no_rollback: Option<String>,
    pub may_have_triggers: bool,
    /// Whether a trigger writes to a table without transactions, so that a row must not be sent twice.
    pub has_lasting_triggers: bool,
    /// What the account cannot see of the tables behind a view.
    pub hidden: Option<String>,
    /// Why several connections would wait for each other, or change the result.
    pub serial_reason: Option<String>,
}

impl TargetTable {
    pub fn describe(connection: &mut Connection, load: &Load, options: &Options) -> Result<Self> {
        let table = match &load.destination {
            Destination::Table(name) => Self::read(connection, name, options)?,
            Destination::Procedure(name) => Self::procedure(connection, name, options)?,
        };
        let mut table = table.narrowed_to(load)?;
        let first = table.loaded().next().map(|column| column.field.name().clone()).unwrap_or_default();
        if let (None, Some(hidden)) = (&table.no_rollback, &table.hidden)
            && hidden::can_roll_back(connection, &table.sql, &first, load.update.is_some())? != Some(true)
        {
            table.no_rollback = Some(format!("{hidden}, and the server does not say that its table has transactions"));
        }
        // A proxy may tie the session to one server for the setting that asking needs.
        if table.may_have_triggers && table.no_rollback.is_none() && !connection.peer.is_proxied {
            let updates = load.update.iter().map(|_| true);
            let inserts = load.update.as_ref().is_none_or(|update| update.inserts).then_some(false);
            for is_update in updates.chain(inserts) {
                let answer = unless_refused(hidden::can_roll_back(connection, &table.sql, &first, is_update))?;
                table.has_lasting_triggers |= matches!(answer, Ok(Some(false)));
            }
        }
        sequences::find(connection, &mut table.columns)?;
        Ok(table)
    }

    /// The staging table for this one, which must take every value unchanged.
    pub fn staging(&self, connection: &mut Connection, name: &str, load: &Load, options: &Options) -> Result<Self> {
        let mut staging = Self::read(connection, name, options)?;
        if staging.name == self.name {
            return Err(Error::usage("the staging table must not be the target"));
        }
        // Through a view, clearing the staging table could delete the target's rows.
        if staging.is_view || (self.is_view && load.staging.as_ref().is_some_and(|staging| staging.clear)) {
            return Err(Error::usage(
                "the staging table must not be a view, nor the target if the staging table is cleared",
            ));
        }
        let twin = |column: &TargetColumn| {
            let twin = &staging.columns[require_column(staging.names(), column.field.name())?];
            if (twin.field.data_type(), twin.declared.column.decimals())
                != (column.field.data_type(), column.declared.column.decimals())
            {
                return Err(Error::usage(format!(
                    "column {} is {}, but {} in the target",
                    twin.field.name(),
                    twin.declaration,
                    column.declaration
                )));
            }
            Ok(column.clone())
        };
        let columns = self.loaded().map(twin).collect::<Result<_>>();
        staging.columns = columns.map_err(|error| error.context(format!("cannot stage in {name}")))?;
        staging.no_rollback.take_if(|_| load.commit_every.is_some());
        Ok(staging)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.field.name().as_str())
    }

    /// The columns that take a value.
    pub fn loaded(&self) -> impl Iterator<Item = &TargetColumn> + Clone {
        self.columns.iter().filter(|column| !column.is_generated)
    }

    pub fn column_list(&self) -> String {
        self.loaded().map(|column| quote(column.field.name())).collect::<Vec<_>>().join(", ")
    }

    fn narrowed_to(mut self, load: &Load) -> Result<Self> {
        if let Some(wanted) = &load.columns {
            let columns =
                wanted.iter().map(|name| Ok(self.columns[require_column(self.names(), &unquote(name))?].clone()));
            let all = self.loaded().count();
            self.columns = columns.collect::<Result<_>>()?;
            self.is_partial = self.loaded().count() < all;
            if let Some(twin) = self.names().find(|name| self.names().filter(|other| other == name).count() > 1) {
                return Err(Error::usage(format!("column {twin} is listed twice")));
            }
        }
        for (mapping, column) in resolve_mappings(self.names(), &load.mappings)?.into_iter().zip(&mut self.columns) {
            column.offered = mapping.map_or(column.field.clone(), |mapping| mapping.apply(&column.field));
            column.takes_zero_dates = mapping == Some(JavaType::String) && column.sql_type().has_date();
            // Sqoop's users map a BLOB to bytes only because it cannot export one otherwise.
            if mapping == Some(JavaType::Bytes) && column.sql_type().is_binary() {
                column.offered = column.field.clone();
            }
        }
        if self.loaded().next().is_none() {
            return Err(Error::usage(format!("{} has no column that takes a value", self.sql)));
        }
        Ok(self)
    }

    fn read(connection: &mut Connection, typed: &str, options: &Options) -> Result<Self> {
        let (name, listed) = catalog::find_table(connection, typed)?;
        let status = catalog::table_status(connection, &name)?;
        let (name, is_auto_increment) =
            (status.table.clone(), |record: &Record| record.get("extra").contains("auto_increment"));
        let column = |record: &Record| TargetColumn {
            is_generated: ["VIRTUAL", "STORED", "PERSISTENT"].iter().any(|kind| record.get("extra").contains(kind)),
            collation: record.get("collation").into(),
            is_invisible: record.get("extra").contains("INVISIBLE"),
            is_auto_increment: is_auto_increment(record),
            default: record.get("default").into(),
            refuses_null: record.get("null") == "NO" && !is_auto_increment(record),
            ..TargetColumn::new(record.get("field"), record.get("type"), options)
        };
        let mut exists = |table: &str, condition: String| {
            Ok::<_, Error>(
                !connection
                    .query(&format!("SELECT 1 FROM information_schema.{table} WHERE {condition} LIMIT 1"))?
                    .is_empty(),
            )
        };
        let has_triggers = exists(
            "TRIGGERS",
            name.condition().replace("TABLE_SCHEMA", "EVENT_OBJECT_SCHEMA").replace("TABLE_NAME", "EVENT_OBJECT_TABLE"),
        )?;
        let refers_to_itself =
            exists("KEY_COLUMN_USAGE", format!("{} AND REFERENCED_TABLE_NAME = TABLE_NAME", name.condition()))?;
        let behind = ViewDependencies::find(connection, std::slice::from_ref(&status))?;
        let may_hide_triggers = status.is_view || !(has_triggers || hidden::sees_triggers(connection, &name)?);
        let mut columns: Vec<TargetColumn> = listed.iter().map(column).collect();
        // A trigger may fill in a NULL, but the server fills in a TIMESTAMP's without a word.
        columns.iter_mut().for_each(|column| {
            column.refuses_null &= !(has_triggers || may_hide_triggers) || column.sql_type() == SqlType::Timestamp
        });
        let unique = catalog::indexes(connection, &name)?.into_iter().filter(|index| index.is_unique);
        Ok(Self {
            sql: name.sql(),
            columns,
            unique_keys: unique
                .map(|index| {
                    index
                        .parts
                        .into_iter()
                        .map(|part| if part.is_prefix { String::new() } else { part.column })
                        .collect()
                })
                .collect(),
            has_auto_increment: listed.iter().any(is_auto_increment),
            is_view: status.is_view,
            is_partial: false,
            no_rollback: behind.without_transactions(),
            may_have_triggers: has_triggers || may_hide_triggers,
            has_lasting_triggers: false,
            hidden: behind.hidden,
            serial_reason: [
                (has_triggers, "the table has triggers"),
                (refers_to_itself, "the table's rows refer to each other"),
                (status.is_view, "the table behind the view may have triggers"),
                (
                    may_hide_triggers,
                    &format!(
                        "several need to see the table's triggers and to track their commits, which \
                     `GRANT CREATE, DROP, INSERT, SELECT, TRIGGER ON {}.*` would allow",
                        name.database.as_deref().unwrap_or_default()
                    ),
                ),
            ]
            .into_iter()
            .find_map(|(applies, reason)| applies.then(|| reason.to_owned())),
            name: Some(name),
        })
    }

    fn procedure(connection: &mut Connection, typed: &str, options: &Options) -> Result<Self> {
        let (database, name) =
            typed.split_once('.').map_or((None, typed), |(database, name)| (Some(unquote(database)), name));
        let name = TableName { database, name: unquote(name) };
        let schema = name.database.as_deref().map_or("DATABASE()".into(), text_literal);
        let parameters = catalog::records(
            connection,
            &format!(
                "SELECT PARAMETER_NAME, DTD_IDENTIFIER, PARAMETER_MODE FROM information_schema.PARAMETERS WHERE ROUTINE_TYPE = 'PROCEDURE' \
                 AND SPECIFIC_SCHEMA = {schema} AND SPECIFIC_NAME = {} ORDER BY ORDINAL_POSITION",
                text_literal(&name.name)
            ),
        )?;
        if parameters.is_empty() || parameters.iter().any(|parameter| parameter.get("parameter_mode") != "IN") {
            return Err(Error::usage(format!(
                "there is no procedure {typed} whose parameters are all IN, or this account may not run it"
            )));
        }
        let column = |parameter: &Record| {
            TargetColumn::new(parameter.get("parameter_name"), parameter.get("dtd_identifier"), options)
        };
        let serial_reason = Some("a procedure may change anything".into());
        Ok(Self { sql: name.sql(), columns: parameters.iter().map(column).collect(), serial_reason, ..Self::default() })
    }
}
