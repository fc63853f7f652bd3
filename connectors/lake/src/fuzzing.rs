//! The parsers' entries for `cargo fuzz`. Any bytes must give rows or an error. The first few choose the settings.

use std::io::Write;

use arrow_schema::Schema;
use jiff::tz::TimeZone;
use ladle_core::{Job, Source};
use ladle_storage::{Configuration, Location};
use ladle_values::fuzzing::schema;
use prost::Message;

use crate::files::{Dataset, TextInput, Wanted};
use crate::hbase::client::{cells, messages};

pub fn hbase_reply(mut bytes: &[u8]) {
    let _ = (cells::read(bytes), messages::RegionInfo::decode(bytes), messages::MultiResponse::decode(bytes));
    let _ = messages::ResponseHeader::decode_length_delimited(&mut bytes);
    let _ = (messages::ScanResponse::decode_length_delimited(&mut bytes), cells::read(bytes));
}

pub fn text_file(bytes: &[u8]) {
    let Some((&[field, enclose, escape, switches, ref types @ ..], text)) = bytes.split_first_chunk::<7>() else {
        return;
    };
    let mark = |choice: u8| [None, Some(','), Some('"'), Some('\\'), Some('\u{1}'), Some('¦')][usize::from(choice % 6)];
    let is_on = |bit: u8| switches >> bit & 1 == 1;
    let input = TextInput {
        field: mark(field),
        line: mark(field / 6).filter(|_| is_on(0)),
        enclose: mark(enclose),
        escape: mark(escape),
        has_mysql_nulls: is_on(1),
        has_header: is_on(2),
        is_hives: is_on(3),
        ..TextInput::default()
    };
    // The typed formats' own libraries are not ours to fuzz.
    if ![&b"PAR1"[..], b"ORC", b"Obj"].iter().any(|magic| text.starts_with(magic)) {
        read_file(
            text,
            if is_on(4) { ".csv" } else { "" },
            input,
            Some(schema(&types[..1 + usize::from(switches >> 6) % 3])),
        );
    }
}

pub fn sequence_file(bytes: &[u8]) {
    if bytes.starts_with(b"SEQ") {
        read_file(bytes, "", TextInput::default(), Some(schema(&bytes[bytes.len() - 3..])));
        read_file(bytes, "", TextInput::default(), None);
    }
}

fn read_file(bytes: &[u8], suffix: &str, input: TextInput, schema: Option<Schema>) {
    let mut file = tempfile::Builder::new().prefix("part").suffix(suffix).tempfile().expect("a temporary file");
    file.write_all(bytes).expect("room for it");
    let read = || {
        let dataset =
            Dataset::list(&Location::resolve(&file.path().to_string_lossy(), &Configuration::default())?, input)?;
        let schema = schema.map_or_else(
            || Ok::<_, ladle_core::Error>(dataset.clone().table(None, TimeZone::UTC)?.schema()),
            |schema| Ok(schema.into()),
        )?;
        let wanted = Wanted { keeps_origin: true, ..Wanted::all(&schema, &TimeZone::UTC) };
        Box::new(dataset.source(wanted))
            .open(1, &Job::default())?
            .into_iter()
            .try_for_each(|rows| rows.read(&mut |_| Ok(())))
    };
    let _ = read();
}
