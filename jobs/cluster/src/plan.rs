//! The one step that ladle adds to Ballista's plans: it takes a task from its input, performs it, and gives the reply.

use std::fmt;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::worker::Worker;

/// The step's name, which is also its entire encoding. It also tags a task's error, so that the error can be found
/// inside Ballista's longer message.
const NAME: &str = "LadleTask";

fn batch_of(text: &str) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter([("text", Arc::new(StringArray::from(vec![text])) as _)])?)
}

pub fn text_of(batch: &RecordBatch) -> String {
    batch.columns().iter().filter_map(AsArray::as_string_opt::<i32>).flatten().flatten().collect()
}

/// Builds a plan with one partition per task. Ballista does not pass the client's session on to executors, so it is
/// sent as the first line of each task.
pub fn plan_of(session: &str, tasks: &[String]) -> Result<Arc<dyn ExecutionPlan>> {
    let partitions =
        tasks.iter().map(|task| Ok(vec![batch_of(&format!("{session}\n{task}"))?])).collect::<Result<Vec<_>>>()?;
    let input = MemorySourceConfig::try_new_exec(&partitions, batch_of("")?.schema(), None)?;
    Ok(Arc::new(TaskExec { input, worker: None }))
}

fn failure(message: &str) -> DataFusionError {
    exec_datafusion_err!("{NAME}<{}>", utf8_percent_encode(message, NON_ALPHANUMERIC))
}

/// Extracts a task's own error from Ballista's message about a failed job.
pub fn own_error(account: &str) -> Option<String> {
    let (encoded, _) = account.split_once(&format!("{NAME}<"))?.1.split_once('>')?;
    Some(percent_decode_str(encoded).decode_utf8_lossy().into_owned())
}

#[derive(Debug)]
struct TaskExec {
    input: Arc<dyn ExecutionPlan>,
    /// This is `None` in the client and the scheduler, which never execute the step.
    worker: Option<Worker>,
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAME)
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        with_input(&children, self.worker.clone())
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let worker = self.worker.clone().ok_or_else(|| failure("this process is no executor"))?;
        // Ballista names a task `TID job/stage/task`.
        let job_id: String =
            context.task_id().iter().flat_map(|id| id.trim_start_matches("TID ").split('/').next()).collect();
        let replies = self.input.execute(partition, context)?.and_then(move |task| {
            let text = text_of(&task);
            let (session, task) = text.split_once('\n').unwrap_or_default();
            let reply = worker.clone().perform(task.into(), job_id.clone(), session.into());
            async { batch_of(&reply.await.map_err(|message| failure(&message))?) }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), replies)))
    }
}

fn with_input(inputs: &[Arc<dyn ExecutionPlan>], worker: Option<Worker>) -> Result<Arc<dyn ExecutionPlan>> {
    Ok(Arc::new(TaskExec { input: inputs.first().ok_or_else(|| failure("the plan has no tasks"))?.clone(), worker }))
}

#[derive(Debug, Default)]
pub struct Codec {
    pub worker: Option<Worker>,
    pub ballista: BallistaPhysicalExtensionCodec,
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if bytes == NAME.as_bytes() {
            with_input(inputs, self.worker.clone())
        } else {
            self.ballista.try_decode(bytes, inputs, context, converter)
        }
    }

    fn try_encode(
        &self,
        step: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        if !step.is::<TaskExec>() {
            return self.ballista.try_encode(step, bytes, converter);
        }
        bytes.extend_from_slice(NAME.as_bytes());
        Ok(())
    }
}
