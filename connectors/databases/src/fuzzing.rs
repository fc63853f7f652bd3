//! The parsers' entries for `cargo fuzz`. Any bytes must give rows or an error. The first few choose the settings.

use ladle_core::Job;
use ladle_values::Spelling;
use ladle_values::fuzzing::schema;
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::packets::Column;

use crate::mysql::columns::Layout;
use crate::mysql::{self};
use crate::postgres::decode::{HEADER, RowBuffer};

pub fn mysql_rows(bytes: &[u8]) {
    let Some((&[mode, cut, ref described @ ..], rows)) = bytes.split_first_chunk::<10>() else { return };
    let column = |&[kind, flags, length, decimals]: &[u8; 4]| {
        let column = Column::new(ColumnType::try_from(kind).ok()?).with_name(b"c").with_character_set(flags.into());
        Some(
            column
                .with_flags(ColumnFlags::from_bits_retain(flags.into()))
                .with_column_length(length.into())
                .with_decimals(decimals),
        )
    };
    let (columns, options): (Vec<Column>, _) =
        (described.as_chunks().0.iter().filter_map(column).collect(), mysql::Options::parse("", &[]));
    let spelling = [None, Some(Spelling::Java), Some(Spelling::MySql)][usize::from(mode % 3)];
    let Ok(options) = &options else { return };
    let choices = mysql::columns::LayoutInputs {
        options,
        mappings: &[],
        spelling,
        reads_text: false,
        session_is_utc: mode < 128,
        key: &[],
        encodings: &[],
    };
    let cut = usize::from(cut).min(rows.len());
    let ranges: Vec<_> = [0..cut, cut..rows.len()].into_iter().filter(|row| !row.is_empty()).collect();
    let _ = Layout::new(&columns, &choices, &Job::default())
        .and_then(|layout| layout.finish(mysql::decode::Decoder::default().decode(&columns, rows, &ranges, &layout)?));
}

pub fn postgres_rows(bytes: &[u8]) {
    let Some(([cut, types @ ..], rows)) = bytes.split_first_chunk::<3>() else { return };
    let (mut buffer, (first, second)) = (RowBuffer::default(), rows.split_at(usize::from(*cut).min(rows.len())));
    [HEADER, first, second].into_iter().for_each(|message| buffer.push(message));
    let _ = buffer.take(&schema(types).into());
}
