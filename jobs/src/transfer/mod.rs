//! The one path that all rows take: plan the target, check it, run, and commit.

mod delivery;
mod input;
mod query;
mod resume;
mod retries;

pub(crate) use delivery::{Delivery, replace_delimiters};
pub(crate) use input::{DatabaseInput, Input, RepeatedInput};
use ladle_core::{Checkpoint, Error, Request, Result, Setting, Sharing, Target, TargetPlan, Upsert};
pub(crate) use query::{QueryInput, Tables, query_options};
pub(crate) use resume::{Resume, SPARE_CONNECTIONS};
pub(crate) use retries::with_retries;

use crate::cluster::{Client, Shares};
use crate::context::Context;
use crate::events::{Event, Outcome, Preview};
use crate::spec::Validation;

/// What each kind of job makes of its spec.
pub(crate) struct Transfer<'a> {
    pub input: Box<dyn Input>,
    pub target: Box<dyn Target>,
    pub upsert: Option<Upsert>,
    pub resume: Option<Resume>,
    /// The table that the job is about, for the observer.
    pub table: Option<&'a str>,
    pub delivery: Delivery<'a>,
}

impl<'a> Transfer<'a> {
    pub fn new(input: Box<dyn Input>, target: Box<dyn Target>, delivery: Delivery<'a>) -> Self {
        Self { input, target, upsert: None, resume: None, table: None, delivery }
    }

    pub fn run(mut self, context: Context<'_>) -> Result<Outcome> {
        let mut outcome = Outcome { target: self.target.to_string(), ..Outcome::default() };
        if context.spec.options().dry_run {
            return self.preview(context).map(|()| outcome);
        }
        outcome.checkpoint = match Client::of(context)? {
            Some(client) => self.distribute(&client, context)?,
            None => self.write(context)?,
        };
        Ok(outcome)
    }

    fn plan(&mut self) -> Result<Box<dyn TargetPlan>> {
        self.target.plan(Request {
            schema: self.input.schema(),
            zone: &mut || self.input.zone(),
            upsert: self.upsert.clone(),
            keeps_checkpoint: self.delivery.increment.is_some(),
        })
    }

    fn preview(&mut self, context: Context<'_>) -> Result<()> {
        if let Some(lines) = self.input.explain()? {
            return context.notify(Event::Explained(lines));
        }
        let (mut plan, volume) = (self.plan()?, self.input.volume());
        context.notify(Event::Preview(Preview {
            read: self.input.schema(),
            written: plan.schema(),
            estimated_rows: volume.rows,
            reading: self.input.source()?.explain(volume.parts)?,
            writing: plan.describe(&volume)?,
        }))
    }

    fn write(mut self, context: Context<'_>) -> Result<Option<Checkpoint>> {
        let mut plan = self.plan()?;
        context.notify(Event::Beginning { table: self.table })?;
        if let Some(resume) = &self.resume {
            return resume.write(self.input, plan.as_ref(), &self.delivery, context).map(|()| None);
        }
        loop {
            context.assignment.redirect(plan.as_mut())?;
            match self.delivery.write(self.input.as_mut(), plan, context) {
                Ok(checkpoint) => return Ok(checkpoint),
                Err(error) => self.input.prepare_retry(error, self.delivery.can_restart(), context.job)?,
            }
            plan = self.plan()?;
        }
    }

    /// The executors each run this same path, for a share of the rows.
    fn distribute(mut self, client: &Client<'_>, context: Context<'_>) -> Result<Option<Checkpoint>> {
        let (sharing, options, job) = (self.target.sharing()?, context.spec.options(), context.job);
        context.notify(Event::Beginning { table: self.table })?;
        if let Sharing::Whole(reason) = sharing {
            drop(self.input);
            return client.run_whole(reason);
        }
        let plan = self.plan()?;
        let is_checked = job.allows_rejects() || options.validate != Validation::Off || options.min_rows > 0;
        let one_task = match sharing {
            Sharing::CommitEach { needs_all_rows } if needs_all_rows || is_checked || self.upsert.is_some() => {
                Some("updates, staging and checks need all rows in one place".into())
            }
            _ if job.allows_rejects() => Some(format!("{} counts in one place", Setting("max_errors"))),
            _ if options.num_mappers == 1 => Some("one was asked for".into()),
            _ if options.max_rows_per_second.is_some() => {
                Some(format!("{} counts in one place", Setting("max_rows_per_second")))
            }
            _ => None,
        };
        // Either way the input is dropped, since its locks must not be held while the tasks wait for theirs.
        let shares = match one_task {
            Some(reason) => {
                drop(self.input);
                Shares::whole(&reason)
            }
            None => self.input.split(options.num_mappers, job)?,
        };
        if matches!(sharing, Sharing::CommitEach { .. }) && shares.count() > 1 && !client.lets_each_task_commit() {
            return Err(Error::usage(format!(
                "executors cannot commit to a table all or nothing; add {} to let each task commit its own rows, or {} 1",
                Setting("commit_each_task"),
                Setting("num_mappers")
            )));
        }
        client.run_shares(&shares, plan, sharing, self.delivery.checks).map(|()| None)
    }
}
