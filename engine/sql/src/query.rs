//! A statement, planned and run as a source.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::TaskContext;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::StreamExt;
use ladle_core::{Emit, Error, ErrorKind, Job, Partition, Result, Scan, Source, Table, is_volatile, lock};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::compare::Comparer;
use crate::errors::{unpack, unplanned};
use crate::lineage::Scope;
use crate::memory::SplitMemoryPool;
use crate::scan::{PlannedScan, PlannedScans, Provider};
use crate::spill::SpillFactory;
use crate::{Catalog, QueryOptions, dialect, functions, result};

pub struct Query {
    context: SessionContext,
    plan: LogicalPlan,
    schema: SchemaRef,
    planned_scans: PlannedScans,
    runtime: Arc<Runtime>,
    parts: usize,
    is_ordered: bool,
    is_volatile: bool,
    has_hash_join: bool,
    /// The source that was planned to check the statement. It is kept for the first run.
    first: Option<QuerySource>,
}

impl Query {
    /// Checks the statement and plans it. No row is read.
    pub fn plan(sql: &str, catalog: &dyn Catalog, settings: &QueryOptions) -> Result<Self> {
        let dialect::Rewritten { statement, tables, mut spellings, is_ordered } = dialect::rewrite(sql, catalog)?;
        let (context, planned_scans) = (new_context(settings)?, PlannedScans::default());
        for (name, table) in tables {
            for field in table.schema().fields() {
                spellings.entry(field.name().to_lowercase()).or_insert_with(|| field.name().clone());
            }
            context
                .register_table(TableReference::bare(name), Arc::new(Provider::new(table, settings, &planned_scans)))
                .map_err(unplanned)?;
        }
        let runtime = Arc::new(tokio::runtime::Builder::new_multi_thread().build().map_err(Error::internal)?);
        let state = context.state();
        let plan =
            runtime.block_on(state.statement_to_plan(datafusion::sql::parser::Statement::Statement(statement.into())));
        let comparer = Comparer { settings, functions: state.scalar_functions() };
        let plan = plan
            .and_then(|plan| comparer.rewrite(plan, &Scope::default()))
            .and_then(|plan| {
                let with_casts = state.analyzer().execute_and_check(plan.clone(), state.config_options(), |_, _| ())?;
                crate::refusals::require_unrounded_floats(&with_casts)?;
                state.optimize(&plan)
            })
            .map_err(unplanned)?;
        let schema = result::schema(plan.schema().as_arrow(), &spellings)?;
        let mut query = Self {
            context,
            plan,
            schema,
            planned_scans,
            runtime,
            parts: settings.parts,
            is_ordered,
            is_volatile: is_volatile(sql),
            has_hash_join: false,
            first: None,
        };
        let first = query.plan_scans()?;
        query.has_hash_join = displayable(first.plan.as_ref()).indent(false).to_string().contains("HashJoinExec");
        query.first = Some(first);
        Ok(query)
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// How many parts the rows may go to. Ordered rows stay in one.
    pub fn parts(&self) -> usize {
        if self.is_ordered { 1 } else { self.parts }
    }

    /// The query's table, if there is only one and each row of the answer depends on a single row of it. Such a query
    /// can run on separate shares of the table, and their answers together are the whole answer.
    pub fn row_wise_table(&self) -> Option<Arc<dyn Table>> {
        let (mut step, mut scans) = (&self.plan, 0);
        let count = |step: &LogicalPlan| {
            scans += usize::from(matches!(step, LogicalPlan::TableScan(_)));
            Ok(TreeNodeRecursion::Continue)
        };
        self.plan.apply_with_subqueries(count).ok()?;
        while let LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) = step {
            step = step.inputs().first()?;
        }
        let LogicalPlan::TableScan(scan) = step else { return None };
        let provider = datafusion::datasource::source_as_provider(&scan.source).ok()?;
        let table = provider.downcast_ref::<Provider>()?.table.clone();
        (scans == 1 && scan.fetch.is_none() && !self.is_ordered && !self.is_volatile).then_some(table)
    }

    /// Each source reads the tables anew.
    pub fn source(&mut self) -> Result<Box<dyn Source>> {
        Ok(Box::new(self.first.take().map_or_else(|| self.plan_scans(), Ok)?))
    }

    /// Readies a job that took its source from this query and failed for another attempt, or passes the error on. A hash
    /// join cannot spill to disk, so if memory ran out, the next source has joins that sort. `can_restart` says that a
    /// failed job leaves nothing behind.
    pub fn prepare_retry(&mut self, error: Error, can_restart: bool, job: &Job) -> Result<()> {
        if error.kind() != ErrorKind::Memory || !self.has_hash_join || !(can_restart || job.rows() == 0) {
            return Err(error);
        }
        log::warn!("Starting over with sort-merge joins, since a join does not fit in memory.");
        self.context.state_ref().write().config_mut().options_mut().optimizer.prefer_hash_join = false;
        (self.has_hash_join, self.first) = (false, None);
        job.restart()
    }

    fn plan_scans(&self) -> Result<QuerySource> {
        let state = self.context.state();
        let plan = self.runtime.block_on(state.query_planner().create_physical_plan(&self.plan, &state));
        let inputs = std::mem::take(&mut *lock(&self.planned_scans));
        Ok(QuerySource {
            plan: plan.map_err(unplanned)?,
            inputs,
            schema: self.schema(),
            task: state.task_ctx(),
            runtime: self.runtime.clone(),
            scan_parts: self.parts,
        })
    }
}

fn new_context(settings: &QueryOptions) -> Result<SessionContext> {
    let mut config = SessionConfig::new().with_target_partitions(settings.parts);
    let options = config.options_mut();
    options.sql_parser.parse_float_as_decimal = true;
    options.sql_parser.map_string_types_to_utf8view = false;
    options.sql_parser.collect_spans = true;
    options.sql_parser.default_null_ordering = "nulls_min".into();
    // A scan's partitions are balanced already, and a small one should keep its order.
    options.optimizer.enable_round_robin_repartition = false;
    options.optimizer.enable_dynamic_filter_pushdown = false;
    let reserve = settings.memory_limit / (settings.parts * 16);
    options.execution.sort_spill_reservation_bytes = options.execution.sort_spill_reservation_bytes.min(reserve);
    let memory = Arc::new(SplitMemoryPool::of(settings.memory_limit));
    let disk = DiskManagerBuilder::default().with_temp_file_factory(Arc::new(SpillFactory::default()));
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(memory).with_disk_manager_builder(disk).build_arc();
    let context = SessionContext::new_with_config_rt(config, runtime.map_err(unpack)?);
    functions::all(&settings.zone)
        .into_iter()
        .for_each(|function| context.register_udf(Arc::unwrap_or_clone(function)));
    Ok(context)
}

struct QuerySource {
    plan: Arc<dyn ExecutionPlan>,
    inputs: Vec<PlannedScan>,
    schema: SchemaRef,
    task: Arc<TaskContext>,
    runtime: Arc<Runtime>,
    scan_parts: usize,
}

impl Source for QuerySource {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    fn explain(&mut self, _: usize) -> Result<Vec<String>> {
        let mut lines: Vec<String> =
            displayable(self.plan.as_ref()).indent(false).to_string().lines().map(str::to_owned).collect();
        for input in &mut self.inputs {
            let steps = input.scan.source().explain(self.scan_parts)?;
            let more = steps.len().checked_sub(3).filter(|more| *more > 0).map(|more| format!("  and {more} more"));
            lines.extend(
                steps
                    .iter()
                    .take(3)
                    .enumerate()
                    .map(|(index, step)| format!("{}{step}", if index == 0 { "Read by " } else { "  " }))
                    .chain(more),
            );
        }
        Ok(lines)
    }

    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let Self { mut plan, inputs, schema, task, runtime, scan_parts } = *self;
        if plan.output_partitioning().partition_count() > parts {
            plan = Arc::new(datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec::new(plan));
        }
        let (scans, outputs): (Vec<Scan>, Vec<_>) = inputs.into_iter().map(|input| (input.scan, input.output)).unzip();
        outputs
            .into_iter()
            .zip(Scan::open_together(scans, scan_parts, job)?)
            .for_each(|(output, scan)| output.start(scan));
        let (cancel, cancelled) = watch::channel(false);
        // The sender lives as long as the partitions, since the job drops its interrupts when it commits.
        let cancel = Arc::new(cancel);
        let interrupt = cancel.clone();
        job.on_cancel(move || _ = interrupt.send(true));
        let partition = |index| {
            let shared = (plan.clone(), schema.clone(), task.clone(), runtime.clone());
            Box::new(QueryPartition {
                index,
                plan: shared.0,
                schema: shared.1,
                task: shared.2,
                runtime: shared.3,
                cancelled: cancelled.clone(),
                _cancel: cancel.clone(),
            }) as _
        };
        Ok((0..plan.output_partitioning().partition_count()).map(partition).collect())
    }
}

/// One partition of the plan, computed on the thread that writes it.
struct QueryPartition {
    index: usize,
    plan: Arc<dyn ExecutionPlan>,
    schema: SchemaRef,
    task: Arc<TaskContext>,
    runtime: Arc<Runtime>,
    cancelled: watch::Receiver<bool>,
    _cancel: Arc<watch::Sender<bool>>,
}

impl Partition for QueryPartition {
    fn read(mut self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let mut batches =
            self.runtime.block_on(async { self.plan.execute(self.index, self.task.clone()) }).map_err(unpack)?;
        loop {
            let cancelled = std::pin::pin!(self.cancelled.wait_for(|cancelled| *cancelled));
            match self.runtime.block_on(futures::future::select(batches.next(), cancelled)) {
                futures::future::Either::Left((None, _)) => return Ok(()),
                futures::future::Either::Left((Some(batch), _)) => {
                    Some(batch.map_err(unpack)?)
                        .filter(|batch| batch.num_rows() > 0)
                        .map_or(Ok(()), |batch| emit(result::batch(&batch, &self.schema)?))?;
                }
                futures::future::Either::Right(_) => {
                    return Err(Error::new(ErrorKind::Cancelled, "the job was cancelled"));
                }
            }
        }
    }
}
