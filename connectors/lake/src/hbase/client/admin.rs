//! What the master knows of tables, and changing them.

use std::time::Duration;

use ladle_core::{Error, Result};
use prost::Message;

use super::cluster::{Cluster, TableName};
use super::messages::{
    AddFamily, CreateTable, Family, OfTable, Procedure, ProcedureResult, Schema, Schemas, TableState,
};
use super::rpc::Fault;

pub(crate) enum Families {
    NoTable,
    /// The table exists, but its families are shown only to an account that may change its definition.
    Hidden,
    Known(Vec<String>),
}

impl Cluster {
    pub(crate) fn families(&self, table: &TableName) -> Result<Families> {
        let request = OfTable { name: table.message() };
        self.with_retries(|_| {
            let mut master = self.connect_to_master()?;
            match master.call::<Schemas>("GetTableDescriptors", &request, &[]) {
                Ok(found) => Ok(found.schemas.into_iter().next().map_or(Families::NoTable, |schema| {
                    Families::Known(schema.families.into_iter().map(|family| family.name).collect())
                })),
                // Any account may ask for a table's state.
                Err(Fault::Permanent(error)) if error.to_string().contains("AccessDeniedException") => {
                    match master.call::<TableState>("GetTableState", &request, &[]) {
                        Err(Fault::Permanent(error)) if error.to_string().contains("TableNotFoundException") => {
                            Ok(Families::NoTable)
                        }
                        _ => Ok(Families::Hidden),
                    }
                }
                Err(fault) => Err(fault),
            }
        })
    }

    pub(crate) fn has_table(&self, table: &TableName) -> Result<bool> {
        Ok(!matches!(self.families(table)?, Families::NoTable))
    }

    /// Fails if the master says that the table is disabled. A master that does not answer is no error, since regions
    /// serve without one.
    pub(super) fn require_enabled(&self, table: &TableName) -> Result<(), Fault> {
        /// A value of `TableState.State`.
        const DISABLED: i32 = 1;
        let request = OfTable { name: table.message() };
        match self.connect_to_master().and_then(|mut master| master.call::<TableState>("GetTableState", &request, &[]))
        {
            Ok(reply) if reply.state.code == DISABLED => {
                Err(Error::storage(format!("the HBase table {table} is disabled")).into())
            }
            Err(Fault::Permanent(error)) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// A table that another run has created meanwhile will do. Returns whether it is new.
    pub(crate) fn create_table(&self, table: &TableName, families: &[String], splits: Vec<Vec<u8>>) -> Result<bool> {
        let families = families.iter().map(|name| Family { name: name.clone() }).collect();
        match self.change("CreateTable", &CreateTable { schema: Schema { name: table.message(), families }, splits }) {
            Err(error) if error.to_string().contains("TableExistsException") => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub(crate) fn add_family(&self, table: &TableName, family: &str) -> Result<()> {
        let outcome =
            self.change("AddColumn", &AddFamily { name: table.message(), family: Family { name: family.into() } });
        let is_there =
            || matches!(self.families(table), Ok(Families::Known(own)) if own.iter().any(|name| name == family));
        outcome.or_else(|error| if is_there() { Ok(()) } else { Err(error) })
    }

    /// Starts a procedure, and waits for its end.
    fn change(&self, method: &str, request: &impl Message) -> Result<()> {
        /// A value of `GetProcedureResultResponse.State`.
        const RUNNING: i32 = 1;
        let procedure: Procedure =
            self.with_retries(|_| match self.connect_to_master()?.call(method, request, &[]) {
                // This exception is transient elsewhere, but a master uses it to refuse a table's definition.
                Err(Fault::Transient(why)) if why.to_string().starts_with("IOException") => {
                    Err(Error::usage(format!("HBase: {why}")).into())
                }
                outcome => outcome,
            })?;
        self.with_retries(|_| {
            let mut master = self.connect_to_master()?;
            loop {
                let result: ProcedureResult = master.call("getProcedureResult", &procedure, &[])?;
                if let Some(failure) = result.failure {
                    return Err(Error::storage(format!(
                        "HBase: {}: {}",
                        failure.exception.class, failure.exception.trace
                    ))
                    .into());
                } else if result.state != RUNNING {
                    return Ok(());
                }
                std::thread::sleep(Duration::from_millis(20));
                self.job.check()?;
            }
        })
    }
}
