//! The client's side: sending a job's tasks, and waiting for their replies.

use std::collections::BTreeMap;

use ladle_core::{Checkpoint, Error, Job, Result, Setting, Sharing, TargetPlan};
use ladle_storage::WORKING_DIRECTORY;
use ladle_storage::security::{KEYTAB, PRINCIPAL, TOKEN_FILE};

use super::shares::Shares;
use super::task::{Failure, Reply, Task, VERSION};
use crate::assignment::{Ticket, outline};
use crate::checks::Checks;
use crate::context::Context;
use crate::endpoints::check_database_url;
use crate::site::{Override, Site};
use crate::spec::passwords::{has_login, has_secret_parameter, is_secret, without_passwords};
use crate::spec::{ClusterSpec, Spec};

const MOST_SUBMISSIONS: usize = 3;

pub(crate) struct Client<'a> {
    cluster: &'a ClusterSpec,
    /// The job as executors are to see it.
    spec: Spec,
    overrides: Vec<Override>,
    job: &'a Job,
}

impl<'a> Client<'a> {
    /// `None` if the job is to run here.
    pub fn of(context: Context<'a>) -> Result<Option<Self>> {
        let Some(cluster) = &context.spec.options().cluster else { return Ok(None) };
        let mut spec = context.spec.clone();
        let only_here = || Error::usage(format!("this job runs on one machine; leave out {}", Setting("cluster")));
        let (options, logins) = spec.distributed_parts().ok_or_else(only_here)?;
        options.cluster = None;
        // Paths mean there what they mean here.
        for path in logins.into_iter().filter_map(|login| login.parameter_file.as_mut()) {
            *path = std::path::absolute(&path).map_err(Error::internal)?;
        }
        if serde_json::to_value(&spec).ok().is_none_or(|sent| has_any_login(&sent)) {
            return Err(password_stays_here());
        }
        Ok(Some(Self { cluster, spec, overrides: overrides_for_executors(context.site)?, job: context.job }))
    }

    pub fn lets_each_task_commit(&self) -> bool {
        self.cluster.commit_each_task
    }

    /// For a job whose own commit is safe to repeat. Returns its increment's checkpoint.
    pub fn run_whole(&self, reason: &str) -> Result<Option<Checkpoint>> {
        Ok(self.run(&Shares::whole(reason), self.spec.clone(), None)?.pop().and_then(|reply| reply.checkpoint))
    }

    pub fn run_shares(
        &self,
        shares: &Shares,
        mut plan: Box<dyn TargetPlan>,
        sharing: Sharing,
        checks: &Checks,
    ) -> Result<()> {
        let (mut spec, mut wanted) = (self.spec.clone(), None);
        if let (Sharing::OneCommit, Some((options, _))) = (sharing, spec.distributed_parts()) {
            // The rows of all shares count together, here.
            (options.min_rows, wanted) = (0, Some(outline(plan.as_mut())?));
        }
        let mut run = |text| {
            let replies = self.run(shares, spec.clone(), Some(Ticket { index: 0, text, outline: wanted.clone() }))?;
            checks.require_rows(self.job.rows())?;
            Ok(replies.into_iter().map(|reply| reply.receipt).collect())
        };
        plan.in_shares(shares.count(), &mut run, self.job)
    }

    /// The replies, in the tasks' order. Their counts are added to the job's.
    fn run(&self, shares: &Shares, mut spec: Spec, ticket: Option<Ticket>) -> Result<Vec<Reply>> {
        let (count, job) = (shares.count(), self.job);
        if let Some((options, _)) = spec.distributed_parts().filter(|_| count > 1) {
            options.num_mappers = 1;
        }
        let task = |index: usize| {
            let task = Task {
                version: VERSION.into(),
                spec: spec.clone(),
                overrides: self.overrides.clone(),
                index,
                count,
                rows: shares.rows[index].clone(),
                ticket: ticket.clone().map(|ticket| Ticket { index, ..ticket }),
            };
            serde_json::to_string(&task).map_err(Error::internal)
        };
        let tasks = (0..count).map(task).collect::<Result<Vec<_>>>()?;
        log::info!("The job's {count} task(s) start as executors become free, and wait while there is none.");
        let replies = self.gather_replies(&tasks)?;
        for reply in &replies {
            job.add_rows(reply.rows as usize);
            job.add_bytes(reply.bytes as usize);
            reply.tallies.iter().for_each(|(what, column, count)| job.tally(*what, column, *count));
            if reply.rejects > 0 {
                let (rejects, directory) = (reply.rejects, Setting("reject_dir"));
                log::warn!("{rejects} bad record(s) were set aside in {directory}, with their reasons.");
            }
        }
        Ok(replies)
    }

    /// A task whose reply was lost with its executor is submitted again.
    fn gather_replies(&self, tasks: &[String]) -> Result<Vec<Reply>> {
        let mut replies = BTreeMap::new();
        for _ in 0..MOST_SUBMISSIONS {
            let open = (0..tasks.len()).filter(|index| !replies.contains_key(index));
            let open: Vec<String> = open.map(|index| tasks[index].clone()).collect();
            for text in
                submit(self.cluster, &open, self.job)?.map_err(|text| failure(&text).context("on an executor"))?
            {
                let reply: Reply = serde_json::from_str(&text).map_err(Error::internal)?;
                replies.insert(reply.index, reply);
            }
            if replies.keys().copied().eq(0..tasks.len()) {
                return Ok(replies.into_values().collect());
            }
        }
        Err(Error::storage(format!(
            "the executors' replies cannot be fetched; this machine must reach them at their {}",
            Setting("external_host")
        )))
    }
}

fn failure(text: &str) -> Error {
    let Ok(Failure { is_usage, message, remedies }) = serde_json::from_str(text) else { return Error::internal(text) };
    remedies.into_iter().fold(if is_usage { Error::usage(message) } else { Error::data(message) }, Error::with_remedy)
}

/// Executors have their own secrets and Kerberos login, but resolve paths as the client does.
fn overrides_for_executors(site: &Site) -> Result<Vec<Override>> {
    let stays_here = |key: &str, value: &str| {
        [KEYTAB, PRINCIPAL, TOKEN_FILE].contains(&key)
            || key.starts_with("kerberos.")
            || is_secret(key)
            || has_login(value)
            || without_passwords(value).1
            || has_secret_parameter(value)
            // There is no telling where such a URL has its password.
            || (value.trim().starts_with("jdbc:") && check_database_url(value).is_err())
    };
    let file_system = site.properties().get("fs.defaultFS").unwrap_or("file:///".into());
    if has_login(&file_system) {
        return Err(password_stays_here());
    }
    let mut overrides = site.overrides().to_vec();
    overrides.retain(|own| !matches!(own, Override::Property(key, value) if stays_here(key, value)));
    overrides.push(Override::Property(WORKING_DIRECTORY.into(), site.locate(".")?.to_string()));
    overrides.push(Override::Property("fs.defaultFS".into(), file_system));
    Ok(overrides)
}

/// A spec's own URLs refuse to be serialized with a password. This finds one in a target's options.
fn has_any_login(value: &serde_json::Value) -> bool {
    match value {
        serde_json::Value::String(text) => has_login(text),
        serde_json::Value::Array(items) => items.iter().any(has_any_login),
        serde_json::Value::Object(fields) => fields.values().any(has_any_login),
        _ => false,
    }
}

fn password_stays_here() -> Error {
    Error::usage(format!(
        "no password is sent to a cluster; give {} or {}, at a place that the executors can read",
        Setting("Password::File"),
        Setting("Password::Alias")
    ))
}

#[cfg(feature = "cluster")]
fn submit(cluster: &ClusterSpec, tasks: &[String], job: &Job) -> Result<Result<Vec<String>, String>> {
    ladle_cluster::run_tasks(&cluster.scheduler, &ladle_cluster::Key::read(&cluster.key)?, tasks, job)
}

#[cfg(not(feature = "cluster"))]
fn submit(_: &ClusterSpec, _: &[String], _: &Job) -> Result<Result<Vec<String>, String>> {
    Err(super::not_built())
}
