//! Getting a statement's rows in the binary format: by COPY, or through a cursor where the connection is shared.

use futures::TryStreamExt;
use ladle_core::Result;
use tokio_postgres::types::{FromSql, Type};

use super::connection::Connection;
use super::decode::{HEADER, RowBuffer};
use super::server_error::translate;

const FETCH_BYTES: usize = 1 << 20;

/// Takes the rows that have arrived. It must empty the buffer.
pub type Flush<'a> = &'a mut dyn FnMut(&mut RowBuffer) -> Result<()>;

pub fn by_copy(connection: &Connection, sql: &str, flush: Flush<'_>) -> Result<()> {
    let copy = format!("COPY ({sql}) TO STDOUT (FORMAT binary)");
    let mut messages = std::pin::pin!(connection.wait(connection.client.copy_out(&copy))?);
    let (mut rows, mut has_more) = (RowBuffer::default(), true);
    while has_more {
        has_more = connection.wait(async {
            while let Some(message) = messages.try_next().await? {
                rows.push(&message);
                if rows.is_full() {
                    return Ok(true);
                }
            }
            Ok(false)
        })?;
        if !rows.is_empty() {
            flush(&mut rows)?;
        }
    }
    Ok(())
}

/// The connection is free while the rows are handed on, so readers that wait for each other's rows cannot get stuck.
pub fn by_cursor(connection: &Connection, sql: &str, flush: Flush<'_>) -> Result<()> {
    let cursor = format!("ladle_{:016x}", fastrand::u64(..));
    connection.run(&format!("DECLARE {cursor} NO SCROLL CURSOR FOR {sql}"))?;
    let (mut rows, mut message, mut count) = (RowBuffer::default(), Vec::new(), 16);
    rows.push(HEADER);
    loop {
        let exclusive = connection.lock_statements();
        let fetched = connection.wait(connection.client.query_typed(&format!("FETCH {count} FROM {cursor}"), &[]))?;
        drop(exclusive);
        let mut bytes = 1;
        for row in &fetched {
            message.clear();
            message.extend((row.len() as u16).to_be_bytes());
            for index in 0..row.len() {
                let cell: Option<Cell<'_>> = row.try_get(index).map_err(translate)?;
                message.extend(cell.as_ref().map_or(-1, |cell| cell.0.len() as i32).to_be_bytes());
                message.extend_from_slice(cell.map_or(&[], |cell| cell.0));
            }
            bytes += message.len();
            rows.push(&message);
        }
        if !rows.is_empty() {
            flush(&mut rows)?;
        }
        if fetched.len() < count {
            return connection.run(&format!("CLOSE {cursor}"));
        }
        count = (count * FETCH_BYTES / bytes).clamp(1, (count * 4).min(10_000));
    }
}

/// A value of any type, as the server sent it.
struct Cell<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
