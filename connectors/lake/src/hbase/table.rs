//! An HBase table as a source. Its regions are scanned side by side, each for only the rows and columns wanted.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use arrow_schema::{DataType, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{
    Applies, Comparison, Emit, Filter, Job, Partition, Result, Scan, Source, SqlType, Table, lock, quoted,
};
use ladle_formats::require_distinct_names;
use ladle_values::parse::Parser;

use super::client::{Cluster, ScanSpec, TableName};
use super::columns::{ColumnPlacement, Declared, Mapping, cells, families, require_families};
use super::decode::{self, RowDecoder, cell_view};
use super::picking::CellPicker;

#[derive(Clone)]
pub struct HBaseTable {
    cluster: Cluster,
    name: TableName,
    /// The declared columns. Without them, each cell is a row.
    columns: Option<Vec<Declared>>,
    schema: SchemaRef,
    key_parts: usize,
    /// Whether the qualifiers come from a database's column names.
    is_mapped: bool,
    families: Vec<String>,
    zone: TimeZone,
}

/// A range of row keys. Its start is included. Its end is not, and is `None` for the end of the table.
type KeyRange = (Vec<u8>, Option<Vec<u8>>);

impl HBaseTable {
    /// With declared columns, its rows are those that have a cell in one of them, or all if only the key is declared.
    pub fn open(cluster: &Cluster, name: &TableName, columns: Option<Vec<Declared>>, zone: TimeZone) -> Result<Self> {
        let declared = columns.as_deref().unwrap_or_default();
        let families = require_families(cluster, name, &families(declared), "")?;
        let key_parts = declared.iter().filter(|column| matches!(column.place, ColumnPlacement::Key(_))).count();
        let fields: Vec<_> = declared.iter().map(|column| column.field.clone()).collect();
        let schema = Arc::new(if columns.is_some() { Schema::new(fields) } else { cell_view() });
        require_distinct_names(&schema)?;
        Ok(Self {
            cluster: cluster.clone(),
            name: name.clone(),
            columns,
            schema,
            key_parts,
            is_mapped: false,
            families,
            zone,
        })
    }

    /// Opens the table with the columns of a database table, which are looked for where an import would put them. The
    /// mapping need not name a family if the table has only one.
    pub fn mapped(
        cluster: &Cluster,
        name: &TableName,
        mut mapping: Mapping,
        schema: &Schema,
        zone: TimeZone,
    ) -> Result<Self> {
        if let [only] = &require_families(cluster, name, &[], "")?[..] {
            mapping.family.get_or_insert(only.clone());
        }
        let table = Self::open(cluster, name, Some(mapping.declare(schema, &[])?), zone)?;
        Ok(Self { is_mapped: true, ..table.with_key_parts(mapping.key.len()) })
    }

    /// Sets how many parts the row key has, for when some of them are not declared as columns.
    pub(super) fn with_key_parts(self, key_parts: usize) -> Self {
        Self { key_parts, ..self }
    }

    pub fn source(&self) -> impl Source + Send + use<> {
        self.source_of(&(0..self.schema.fields().len()).collect::<Vec<_>>(), &[])
    }

    fn source_of(&self, wanted: &[usize], filters: &[Filter]) -> TableSource {
        let schema =
            Arc::new(Schema::new(wanted.iter().map(|column| self.schema.field(*column).clone()).collect::<Vec<_>>()));
        let range = self.range(&Filter::All(filters.to_vec()));
        let (mut scan, parser) = (ScanSpec::default(), Parser::strict(&self.zone));
        let rows = self.columns.as_ref().map(|all| {
            let columns: Vec<Declared> = wanted.iter().map(|column| all[*column].clone()).collect();
            scan.columns = cells(all).map(|(_, family, qualifier)| (family.into(), Some(qualifier.into()))).collect();
            let only: Vec<Vec<u8>> = cells(&columns).map(|(.., qualifier)| qualifier.into()).collect();
            scan.only = (only.is_empty() || only.len() < scan.columns.len()).then_some(only);
            let texts = all.iter().filter_map(|column| match column.place {
                ColumnPlacement::Key(part) if SqlType::of(&column.field).is_string() => Some(part),
                _ => None,
            });
            let is_known =
                all.iter().filter(|column| matches!(column.place, ColumnPlacement::Key(_))).count() == self.key_parts;
            let free_part = texts.clone().next().filter(|_| is_known && texts.count() == 1);
            RowDecoder { columns, schema: schema.clone(), key_parts: self.key_parts, free_part, parser: parser.clone() }
        });
        if rows.is_none() {
            let equal = |name: &str| {
                filters.iter().find_map(|filter| match filter {
                    Filter::Compare { column, operator: Comparison::Equal, value }
                        if self.schema.field(*column).name() == name =>
                    {
                        Some(value)
                    }
                    _ => None,
                })
            };
            let families = self.families.iter().filter(|family| equal("family").is_none_or(|wanted| wanted == *family));
            scan.columns =
                families.map(|family| (family.clone().into(), equal("qualifier").cloned().map(Vec::from))).collect();
        }
        let picks = |_: &&Vec<Declared>| !scan.columns.is_empty() && (self.is_mapped || scan.only.is_none());
        TableSource(Arc::new(TableScan {
            picker: self.columns.as_ref().filter(picks).map(|all| CellPicker::new(all, self.is_mapped)),
            cluster: self.cluster.clone(),
            name: self.name.clone(),
            schema,
            scan,
            range,
            rows,
            parser,
        }))
    }

    /// A range that holds every row which passes the filter. Only a row key of text narrows it, since other types do
    /// not sort as their bytes do.
    fn range(&self, filter: &Filter) -> KeyRange {
        let is_key = |column: usize| match &self.columns {
            Some(columns) => {
                let field = &columns[column].field;
                matches!(columns[column].place, ColumnPlacement::Key(_))
                    && self.key_parts == 1
                    && *field.data_type() == DataType::Utf8
                    && SqlType::of(field).is_string()
            }
            None => column == 0,
        };
        let whole = (Vec::new(), None);
        match filter {
            Filter::Compare { column, operator, value } if is_key(*column) => {
                let (at, past) = (value.as_bytes().to_vec(), [value.as_bytes(), &[0]].concat());
                match *operator {
                    Comparison::Equal => (at, Some(past)),
                    Comparison::Greater => (past, None),
                    Comparison::GreaterOrEqual => (at, None),
                    Comparison::Less => (Vec::new(), Some(at)),
                    Comparison::LessOrEqual => (Vec::new(), Some(past)),
                    Comparison::NotEqual => whole,
                }
            }
            Filter::All(parts) => parts.iter().map(|part| self.range(part)).fold(whole, overlap),
            Filter::Any(parts) => {
                let span = |a: KeyRange, b: KeyRange| (a.0.min(b.0), a.1.zip(b.1).map(|(a, b)| a.max(b)));
                parts.iter().map(|part| self.range(part)).reduce(span).unwrap_or(whole)
            }
            _ => whole,
        }
    }
}

fn overlap(a: KeyRange, b: KeyRange) -> KeyRange {
    (a.0.max(b.0), a.1.into_iter().chain(b.1).min())
}

impl Table for HBaseTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn applies(&self, _: &Filter) -> Applies {
        Applies::Loosely
    }

    fn scan(&self, columns: &[usize], filters: &[Filter], _: Option<usize>) -> Result<Scan> {
        Ok(Scan::new(self.source_of(columns, filters)))
    }
}

struct TableScan {
    cluster: Cluster,
    name: TableName,
    schema: SchemaRef,
    scan: ScanSpec,
    range: KeyRange,
    rows: Option<RowDecoder>,
    picker: Option<CellPicker>,
    parser: Parser,
}

struct TableSource(Arc<TableScan>);

impl TableSource {
    /// The scan's range, cut into one piece for each region that it reaches into.
    fn ranges(&self) -> Result<Vec<KeyRange>> {
        let regions = self.0.cluster.regions(&self.0.name)?;
        let own =
            regions.iter().map(|region| (region.start.clone(), Some(region.end.clone()).filter(|end| !end.is_empty())));
        let ranges = own.map(|own| overlap(own, self.0.range.clone()));
        Ok(ranges.filter(|(start, stop)| stop.as_ref().is_none_or(|stop| start < stop)).collect())
    }
}

impl Source for TableSource {
    fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    fn explain(&mut self, _: usize) -> Result<Vec<String>> {
        let (TableScan { name, scan, range: (start, stop), .. }, text) =
            (&*self.0, |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned());
        let wanted = scan.columns.iter().filter(|(_, qualifier)| {
            scan.only.as_ref().zip(qualifier.as_ref()).is_none_or(|(only, own)| only.contains(own))
        });
        let columns: Vec<_> = wanted
            .map(|(family, qualifier)| format!("{}:{}", text(family), qualifier.as_ref().map_or("*".into(), text)))
            .collect();
        Ok(vec![
            format!("scans of {} region(s) of the HBase table {name}", self.ranges()?.len()),
            format!("rows from {} to {}", quoted(start), stop.as_ref().map_or("the end".into(), quoted)),
            format!("cells [{}]", columns.join(", ")),
        ])
    }

    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let ranges = self.ranges()?;
        let (count, ranges) = (ranges.len().clamp(1, parts), Arc::new(Mutex::new(ranges.into_iter())));
        let scanner = Scanner { reading: self.0, ranges, unfinished: Arc::new(count.into()), job: job.clone() };
        Ok((0..count).map(|_| Box::new(scanner.clone()) as _).collect())
    }
}

/// Scans one region after another, from a queue that it shares with the other scanners.
#[derive(Clone)]
struct Scanner {
    reading: Arc<TableScan>,
    ranges: Arc<Mutex<std::vec::IntoIter<KeyRange>>>,
    unfinished: Arc<AtomicUsize>,
    job: Job,
}

impl Scanner {
    fn scan(&self, (start, stop): KeyRange, emit: Emit<'_>) -> Result<()> {
        let TableScan { cluster, name, schema, scan, rows, picker, parser, .. } = &*self.reading;
        let (cluster, named) =
            (cluster.for_job(&self.job), ScanSpec { start, stop: stop.unwrap_or_default(), ..scan.clone() });
        let columns = scan.columns.iter().map(|(family, _)| (family.clone(), None)).collect();
        let (whole, mut picker) = (ScanSpec { columns, only: None, ..named.clone() }, picker.as_ref());
        // If the first row has undeclared cells, those may be most of the table, so the server is left to pick.
        if let Some(own) = picker.filter(|picker| !picker.are_guessed) {
            cluster.scan(name, ScanSpec { is_short: true, ..whole.clone() }, &mut |cells| {
                picker = picker.filter(|_| own.pick(cells).len() == cells.len());
                Ok(false)
            })?;
        }
        cluster.scan(name, if picker.is_some() { whole } else { named }, &mut |cells| {
            let picked = picker.map(|picker| picker.pick(cells));
            let cells = picked.as_deref().unwrap_or(cells);
            if !cells.is_empty() {
                let batch =
                    rows.as_ref().map_or_else(|| decode::cells(cells, schema, parser), |rows| rows.decode(cells));
                emit(batch.map_err(|error| error.context(format!("the HBase table {name}")))?)?;
            }
            Ok(true)
        })
    }
}

impl Partition for Scanner {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        std::iter::from_fn(|| lock(&self.ranges).next()).try_for_each(|range| self.scan(range, emit))?;
        let has_seen_all =
            self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 && self.reading.range == (Vec::new(), None);
        self.reading.picker.iter().filter(|_| has_seen_all).try_for_each(CellPicker::require_no_doubt)
    }
}
