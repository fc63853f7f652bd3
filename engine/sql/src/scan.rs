//! Tables as DataFusion sees them. Planning only collects the scans; they are then started together, in one snapshot,
//! and threads of their own feed the plan.

use std::fmt;
use std::io::{BufReader, BufWriter, Seek};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use ladle_core::spill::spill_failure;
use ladle_core::{
    Applies, Emit, Error, ErrorKind, OpenScan, Partition, Scan, SqlType, Table, catch_panic, is_key, lock,
};
use ladle_values::foreign_types::is_readable;
use tokio::sync::mpsc;

use crate::errors::carry;
use crate::functions::coerce::cast;
use crate::{QueryOptions, pushdown};

/// A scan of at most this many rows is one partition, and keeps its order.
const FEW_ROWS: u64 = 10_000;
/// DataFusion's operators work best on batches of about this many rows.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 1 << 20;

type Message = ladle_core::Result<RecordBatch>;

/// The scans of the plan that is being made.
pub type PlannedScans = Arc<Mutex<Vec<PlannedScan>>>;

pub struct Provider {
    pub table: Arc<dyn Table>,
    schema: SchemaRef,
    settings: QueryOptions,
    planned_scans: PlannedScans,
}

impl Provider {
    /// Names are in lower case, and decimals that the table gives as text are numbers again.
    pub fn new(table: Arc<dyn Table>, settings: &QueryOptions, planned_scans: &PlannedScans) -> Self {
        let field = |field: &Arc<Field>| {
            let data_type = ladle_core::wide_scale(field)
                .map_or(field.data_type().clone(), |scale| DataType::Decimal256(76, scale));
            field.as_ref().clone().with_name(field.name().to_lowercase()).with_data_type(data_type)
        };
        let schema = Arc::new(Schema::new(table.schema().fields().iter().map(field).collect::<Vec<_>>()));
        Self { table, schema, settings: settings.clone(), planned_scans: planned_scans.clone() }
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Provider")
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let applies = |expr: &&Expr| {
            pushdown::filter(expr, &self.schema)
                .filter(|_| self.settings.pushes_down)
                .map(|filter| self.table.applies(&filter))
        };
        let answer = |expr| match applies(expr) {
            Some(Applies::Exactly) => TableProviderFilterPushDown::Exact,
            Some(Applies::Loosely) => TableProviderFilterPushDown::Inexact,
            _ => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(answer).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let wanted = projection.map_or_else(|| (0..self.schema.fields().len()).collect(), <[usize]>::to_vec);
        let filters: Vec<_> = filters.iter().filter_map(|expr| pushdown::filter(expr, &self.schema)).collect();
        // To count rows, one column has to be read.
        let first = |is_fit: fn(&Field) -> bool| self.schema.fields().iter().position(|field| is_fit(field));
        let is_cheap = |field: &Field| is_readable(field) && (is_key(field) || SqlType::of(field) == SqlType::Int);
        let cheapest = [first(is_cheap).or(first(is_readable)).unwrap_or(0)];
        let asked = if wanted.is_empty() { &cheapest[..] } else { &wanted };
        // Connectors block, some of them on runtimes of their own.
        let (mut scan, rows) = tokio::task::block_in_place(|| {
            let mut scan = self.table.scan(asked, &filters, limit.filter(|_| self.settings.pushes_down))?;
            let rows = scan.source().estimated_rows();
            Ok((scan, rows))
        })
        .map_err(carry)?;
        let is_whole = scan.source().schema().fields().len() != asked.len()
            || scan.source().schema().field(0).name() != self.table.schema().field(asked[0]).name();
        let columns = if is_whole { wanted.clone() } else { (0..wanted.len()).collect() };
        let partitions = if rows.is_some_and(|rows| rows <= FEW_ROWS) { 1 } else { self.settings.parts };
        let (schema, (sender, receiver)) = (Arc::new(self.schema.project(&wanted)?), mpsc::channel(partitions));
        lock(&self.planned_scans)
            .push(PlannedScan { scan, output: ScanSender { schema: schema.clone(), columns, sender } });
        let (order, partitioning) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
        let properties =
            Arc::new(PlanProperties::new(order, partitioning, EmissionType::Incremental, Boundedness::Bounded));
        Ok(Arc::new(ScanExec { properties, rows, batches: Arc::new(receiver.into()) }))
    }
}

pub struct PlannedScan {
    pub scan: Scan,
    pub output: ScanSender,
}

/// Sends a scan's batches to the plan. The plan takes the scan to be complete when every clone is dropped, so a thread
/// that fails must send its error first.
#[derive(Clone)]
pub struct ScanSender {
    schema: SchemaRef,
    /// The positions of the scan's columns that the plan wants.
    columns: Vec<usize>,
    sender: mpsc::Sender<Message>,
}

impl ScanSender {
    /// Starts a thread for each partition. It ends by itself once the plan is dropped, which under a LIMIT may be
    /// before its rows end.
    pub fn start(self, scan: OpenScan) {
        for partition in scan.partitions {
            let output = self.clone();
            std::thread::spawn(move || {
                let read = || {
                    output.send_batches(|emit| {
                        if scan.shares_connection { read_through_disk(partition, emit) } else { partition.read(emit) }
                    })
                };
                if let Err(error) = catch_panic(read).unwrap_or_else(|message| Err(Error::internal(message))) {
                    let _ = output.sender.blocking_send(Err(error));
                }
            });
        }
    }

    /// Sends what `read` emits, joining small batches on the way.
    fn send_batches(&self, read: impl FnOnce(Emit<'_>) -> ladle_core::Result<()>) -> ladle_core::Result<()> {
        let (mut pending, mut rows, mut bytes) = (Vec::new(), 0, 0);
        let send = |pending: &mut Vec<RecordBatch>| {
            let batch = datafusion::arrow::compute::concat_batches(&self.schema, &std::mem::take(pending))?;
            self.sender
                .blocking_send(Ok(batch))
                .map_err(|_| Error::new(ErrorKind::Cancelled, "no more rows are wanted"))
        };
        read(&mut |batch| {
            let columns = self
                .columns
                .iter()
                .zip(self.schema.fields())
                .map(|(index, field)| cast(batch.column(*index), field.data_type()));
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            pending.push(RecordBatch::try_new_with_options(
                self.schema.clone(),
                columns.collect::<ladle_core::Result<_>>()?,
                &options,
            )?);
            (rows, bytes) = (rows + batch.num_rows(), bytes + batch.get_array_memory_size());
            if rows >= BATCH_ROWS / 2 || bytes >= BATCH_BYTES {
                (rows, bytes) = (0, 0);
                send(&mut pending)?;
            }
            Ok(())
        })?;
        if pending.is_empty() { Ok(()) } else { send(&mut pending) }
    }
}

/// Reads to the end before it emits, so that the scan never holds its connection while the plan waits for another.
fn read_through_disk(partition: Box<dyn Partition>, emit: Emit<'_>) -> ladle_core::Result<()> {
    let (mut file, mut writer) = (tempfile::tempfile().map_err(spill_failure)?, None);
    partition.read(&mut |batch| {
        let writer = match &mut writer {
            Some(writer) => writer,
            none => {
                none.insert(StreamWriter::try_new(BufWriter::new(&file), batch.schema_ref()).map_err(spill_failure)?)
            }
        };
        writer.write(&batch).map_err(spill_failure)
    })?;
    let Some(finished) = writer.map(|mut writer| writer.finish().and_then(|()| writer.flush())) else { return Ok(()) };
    finished.map_err(spill_failure)?;
    file.rewind().map_err(spill_failure)?;
    let mut batches = StreamReader::try_new(BufReader::new(file), None).map_err(spill_failure)?;
    batches.try_for_each(|batch| emit(batch.map_err(spill_failure)?))
}

/// Its partitions all take from one queue, so that none waits while another has rows to spare.
#[derive(Debug)]
struct ScanExec {
    properties: Arc<PlanProperties>,
    rows: Option<u64>,
    batches: Arc<tokio::sync::Mutex<mpsc::Receiver<Message>>>,
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schema = self.schema();
        let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        write!(
            f,
            "Scan: [{}]{}",
            names.join(", "),
            self.rows.map(|rows| format!(", about {rows} rows")).unwrap_or_default()
        )
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "Scan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// A recursive query would read the scan again, and find it empty.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        datafusion::common::not_impl_err!("the recursive part of a WITH cannot read a table")
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = futures::stream::unfold(self.batches.clone(), |batches| async {
            let next = batches.lock().await.recv().await?;
            Some((next.map_err(carry), batches))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    /// The estimate of rows lets a join build on its smaller side.
    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let (schema, shares) = (
            self.schema(),
            if arguments.partition().is_some() { self.properties.partitioning.partition_count() } else { 1 },
        );
        let row_bytes: usize =
            schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(32)).sum();
        let estimate = |each: usize| {
            self.rows.map_or(Precision::Absent, |rows| Precision::Inexact((rows as usize / shares).max(1) * each))
        };
        Ok(Arc::new(
            Statistics::new_unknown(&schema).with_num_rows(estimate(1)).with_total_byte_size(estimate(row_bytes)),
        ))
    }
}
