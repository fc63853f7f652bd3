//! Statements on one connection.

use std::ops::Range;
use std::sync::Arc;

use ladle_core::{Error, ErrorKind, Result, Setting};
use mysql_common::constants::{Command, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{Column, StmtPacket};
use mysql_common::proto::Binary;
use mysql_common::row::RowDeserializer;
use mysql_common::value::{ServerSide, Value};

use super::handshake;
use super::options::Options;
use super::server_error::{refusal_code, server_error};
use super::session::{Peer, patiently, set_up};
use super::watchdog::Watchdog;
use super::wire::{Wire, checked, is_end_of_rows, lost, malformed, parse};
use crate::database::TextRows;

pub struct Connection {
    wire: Wire,
    pub(super) peer: Peer,
}

/// What the server says when a statement is done.
#[derive(Default)]
pub(crate) struct Outcome {
    pub affected_rows: u64,
    pub warnings: u16,
    /// The letters by which the server sums up the transaction, if it is asked to and they have changed.
    pub transaction_state: Option<[u8; 8]>,
    has_more: bool,
}

impl Outcome {
    fn parse(packet: &[u8]) -> Option<Self> {
        let mut packet = ParseBuf(packet);
        let (affected_rows, status, warnings);
        if packet.checked_eat_u8()? == 0xfe {
            (affected_rows, warnings, status) = (0, packet.checked_eat_u16_le()?, packet.checked_eat_u16_le()?);
        } else {
            (affected_rows, _) = (packet.checked_eat_lenenc_int()?, packet.checked_eat_lenenc_int()?);
            (status, warnings) = (packet.checked_eat_u16_le()?, packet.checked_eat_u16_le()?);
        }
        let status = StatusFlags::from_bits_truncate(status);
        let has_changes = status.contains(StatusFlags::SERVER_SESSION_STATE_CHANGED);
        Some(Self {
            affected_rows,
            warnings,
            transaction_state: has_changes.then(|| transaction_state(packet)).flatten(),
            has_more: status.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS),
        })
    }
}

/// `rest` is a message, and then the session's changes, each with its kind.
fn transaction_state(mut rest: ParseBuf<'_>) -> Option<[u8; 8]> {
    const TRANSACTION_STATE: u8 = 5;
    rest.checked_eat_lenenc_str()?;
    let mut changes = ParseBuf(rest.checked_eat_lenenc_str()?);
    loop {
        if let (TRANSACTION_STATE, change) = (changes.checked_eat_u8()?, changes.checked_eat_lenenc_str()?) {
            return change.last_chunk().copied();
        }
    }
}

/// A piece of a statement's reply in the text protocol.
pub(crate) enum Reply<'a> {
    Columns(&'a [Column]),
    Row(&'a [Option<&'a [u8]>]),
}

impl Connection {
    /// Connects to the first of the hosts that answers.
    pub fn open(options: &Options) -> Result<Self> {
        patiently(|| Self::open_once(options))
    }

    /// Connects without waiting for a free slot, for a connection that the job can do without.
    pub(super) fn open_once(options: &Options) -> Result<Self> {
        let mut failure = malformed();
        for (host, port) in &options.hosts {
            match handshake::open(host, *port, options) {
                Ok((wire, greeted_id)) => {
                    let mut connection = Self { wire, peer: Peer::default() };
                    connection.peer = set_up(options, greeted_id, |sql| connection.query(sql))?;
                    connection.peer.address = (host.clone(), *port);
                    let socket = &connection.wire.socket;
                    socket.set_read_timeout(options.read_timeout).map_err(lost)?;
                    socket.set_write_timeout(options.read_timeout).map_err(lost)?;
                    connection.wire.watchdog = Watchdog::start(options, &connection.peer, connection.socket());
                    return Ok(connection);
                }
                Err(error) => {
                    failure = without_password(error, &options.user).context(format!("cannot connect to {host}:{port}"))
                }
            }
            if failure.kind() != ErrorKind::Connection {
                break;
            }
        }
        Err(failure)
    }

    pub(super) fn is_lost(&self) -> bool {
        self.wire.is_lost
    }

    /// Runs a statement whose result is small.
    pub fn query(&mut self, sql: &str) -> Result<TextRows> {
        log::debug!("{sql}");
        self.query_bytes(sql.as_bytes())
    }

    /// Like [`Connection::query`], for a statement with binary literals.
    pub(super) fn query_bytes(&mut self, sql: &[u8]) -> Result<TextRows> {
        let mut rows = Vec::new();
        self.run(sql, None, &mut |reply| {
            if let Reply::Row(cells) = reply {
                rows.push(
                    cells.iter().map(|cell| cell.map(|cell| String::from_utf8_lossy(cell).into_owned())).collect(),
                );
            }
            Ok(())
        })?;
        Ok(rows)
    }

    /// Hands on a reply piece by piece. It logs nothing, since the user's own statement may set a password.
    pub(crate) fn stream(&mut self, sql: &str, take: &mut dyn FnMut(Reply<'_>) -> Result<()>) -> Result<Outcome> {
        self.run(sql.as_bytes(), None, take)
    }

    /// Runs a statement for its effect. If it is `LOAD DATA LOCAL`, the server gets `upload`, whatever file it names.
    pub(super) fn change(&mut self, sql: &[u8], upload: Option<&[u8]>) -> Result<Outcome> {
        self.run(sql, upload, &mut |_| Ok(()))
    }

    fn run(
        &mut self,
        sql: &[u8],
        upload: Option<&[u8]>,
        take: &mut dyn FnMut(Reply<'_>) -> Result<()>,
    ) -> Result<Outcome> {
        const FILE_REQUEST: u8 = 0xfb;
        /// This is below the smallest max_allowed_packet that servers are run with.
        const UPLOAD_PACKET_BYTES: usize = 60 << 10;
        self.wire.send_command(Command::COM_QUERY as u8, sql)?;
        if let Some(upload) = upload {
            if self.wire.receive()?[0] != FILE_REQUEST {
                return Err(malformed());
            }
            upload.chunks(UPLOAD_PACKET_BYTES).chain([&[][..]]).try_for_each(|packet| self.wire.send(packet))?;
        }
        loop {
            let outcome = match self.result_header()? {
                Err(outcome) => outcome,
                Ok(columns) => {
                    take(Reply::Columns(&columns))?;
                    self.text_rows(columns.len(), take)?
                }
            };
            if !outcome.has_more {
                return Ok(outcome);
            }
        }
    }

    fn text_rows(&mut self, width: usize, take: &mut dyn FnMut(Reply<'_>) -> Result<()>) -> Result<Outcome> {
        const NULL: u8 = 0xfb;
        loop {
            let packet = self.wire.receive()?;
            if is_end_of_rows(packet) {
                return Outcome::parse(packet).ok_or_else(malformed);
            }
            let mut packet = ParseBuf(packet);
            let cells = (0..width).map(|_| match packet.0.first() {
                Some(&NULL) => packet.checked_skip(1).then_some(None),
                _ => packet.checked_eat_lenenc_str().map(Some),
            });
            take(Reply::Row(&cells.collect::<Option<Vec<_>>>().ok_or_else(malformed)?))?;
        }
    }

    /// The columns of a result, or the outcome of a statement that has none.
    fn result_header(&mut self) -> Result<Result<Vec<Column>, Outcome>> {
        let packet = self.wire.receive()?;
        match packet[0] {
            0 => Outcome::parse(packet).map(Err).ok_or_else(malformed),
            // A request for a local file, which only a load of ours may get.
            0xfb => Err(malformed()),
            _ => {
                let count = ParseBuf(packet).checked_eat_lenenc_int().ok_or_else(malformed)?;
                self.columns(count as usize).map(Ok)
            }
        }
    }

    fn columns(&mut self, count: usize) -> Result<Vec<Column>> {
        let columns = (0..count).map(|_| parse(self.wire.receive()?, ())).collect::<Result<Vec<Column>>>()?;
        if count > 0 && !is_end_of_rows(self.wire.receive()?) {
            return Err(malformed());
        }
        Ok(columns)
    }

    fn prepare(&mut self, sql: &str) -> Result<(u32, Vec<Column>)> {
        log::debug!("{sql}");
        self.wire.send_command(Command::COM_STMT_PREPARE as u8, sql.as_bytes())?;
        let statement: StmtPacket = parse(checked(self.wire.receive()?)?, ())?;
        self.columns(statement.num_params().into())?;
        Ok((statement.statement_id(), self.columns(statement.num_columns().into())?))
    }

    fn close_statement(&mut self, statement: u32) -> Result<()> {
        self.wire.send_command(Command::COM_STMT_CLOSE as u8, &statement.to_le_bytes())
    }

    /// The columns that a statement would give, without running it.
    pub(super) fn describe(&mut self, sql: &str) -> Result<Vec<Column>> {
        let (statement, columns) = self.prepare(sql)?;
        self.close_statement(statement)?;
        Ok(columns)
    }

    /// Runs a query in the binary protocol, and hands on its rows a buffer at a time: the columns, the buffer, and
    /// where in it each row's packet lies. After an error the connection is of no further use.
    pub fn read_packets(
        &mut self,
        sql: &str,
        mut take: impl FnMut(&[Column], &[u8], &[Range<usize>]) -> Result<()>,
    ) -> Result<()> {
        const NO_CURSOR_RUN_ONCE: [u8; 5] = [0, 1, 0, 0, 0];
        let (statement, _) = self.prepare(sql)?;
        self.wire.send_command(
            Command::COM_STMT_EXECUTE as u8,
            &[&statement.to_le_bytes()[..], &NO_CURSOR_RUN_ONCE].concat(),
        )?;
        let columns = self.result_header()?.map_err(|_| malformed())?;
        let (mut rows, mut has_ended) = (Vec::new(), false);
        while !has_ended {
            rows.clear();
            has_ended = self.wire.receive_rows(|row| rows.push(row))?;
            if !rows.is_empty() {
                take(&columns, self.wire.bytes(), &rows)?;
            }
        }
        self.close_statement(statement)
    }

    /// The first row of a query, with its floats exact, which the text protocol's are not.
    pub(super) fn first_row(&mut self, sql: &str) -> Result<Vec<(Column, Value)>> {
        let mut first = None;
        self.read_packets(sql, |columns, bytes, rows| {
            if first.is_none() {
                let row = parse::<RowDeserializer<ServerSide, Binary>>(&bytes[rows[0].clone()], Arc::from(columns))?;
                first = Some(columns.iter().cloned().zip(row.into_inner().unwrap()).collect());
            }
            Ok(())
        })?;
        Ok(first.unwrap_or_default())
    }

    /// A second handle on the socket, for waking this connection's thread.
    pub(super) fn socket(&self) -> Option<std::net::TcpStream> {
        self.wire.socket.try_clone().ok()
    }
}

/// The server repeats a name that it refuses. Some names have a colon, but more often a password follows it.
fn without_password(error: Error, user: &str) -> Error {
    match (user.split_once(':'), refusal_code(&error)) {
        (Some((name, _)), Some(code)) if error.to_string().contains(&format!("{name}:")) => {
            let advice = format!("if a password follows the colon, give it by {}", Setting("Password::File"));
            server_error(code, &format!("the server refuses the user '{name}:...'; {advice}"))
        }
        _ => error,
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Saying goodbye keeps "Aborted connection" out of the server's log. It must not wait on a stuck server.
        if self.wire.socket.set_nonblocking(true).is_ok() {
            let _ = self.wire.send_command(Command::COM_QUIT as u8, &[]);
        }
        let _ = self.wire.socket.shutdown(std::net::Shutdown::Both);
    }
}
