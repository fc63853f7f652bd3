//! The flags for jobs on several machines, and for the processes that run them.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use ladle_core::{Error, Result};

/// A scheduler's `host:port`.
fn address(text: &str) -> Result<String, &'static str> {
    const FORM: &str = "a cluster is written df://host:port";
    let place = text.strip_prefix("df://").ok_or(FORM)?.trim_end_matches('/');
    let (host, port) = place.rsplit_once(':').unwrap_or((place, "50050"));
    Ok(format!("{host}:{}", port.parse::<u16>().ok().filter(|_| !host.is_empty()).ok_or(FORM)?))
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Distribution {
    /// Run on the executors of this scheduler, with a task for each of -m
    #[arg(long, value_name = "df://HOST:PORT", value_parser = address)]
    pub cluster: Option<String>,
    #[command(flatten)]
    pub key: KeyFile,
}

#[derive(Args)]
pub struct KeyFile {
    /// The cluster's key, which the scheduler makes at its first start [default: ~/.ladle/cluster.key]
    #[arg(long, value_name = "FILE")]
    cluster_key: Option<PathBuf>,
}

impl KeyFile {
    pub fn path(&self) -> Result<PathBuf> {
        let own = || std::env::home_dir().map(|home| home.join(".ladle/cluster.key"));
        self.cluster_key
            .clone()
            .or_else(own)
            .ok_or_else(|| Error::usage("there is no home directory; give --cluster-key"))
    }
}

#[derive(Args)]
pub struct Scheduler {
    /// Where to listen
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50050")]
    pub bind: SocketAddr,
    #[command(flatten)]
    pub key: KeyFile,
}

#[derive(Args)]
pub struct Executor {
    /// The scheduler to work for
    #[arg(long, value_name = "df://HOST:PORT", default_value = "df://127.0.0.1:50050", value_parser = address)]
    pub cluster: String,
    /// Where to listen for clients, which fetch their tasks' replies
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50051")]
    pub bind: SocketAddr,
    /// The name by which clients reach this machine [default: that of --bind]
    #[arg(long, value_name = "HOST")]
    pub external_host: Option<String>,
    /// How many tasks to run at a time [default: one for each core]
    #[arg(long, value_name = "N")]
    pub tasks: Option<NonZeroUsize>,
    #[command(flatten)]
    pub key: KeyFile,
}

impl Executor {
    pub fn options(&self) -> Result<ladle_jobs::ExecutorOptions> {
        Ok(ladle_jobs::ExecutorOptions {
            scheduler: self.cluster.clone(),
            key: self.key.path()?,
            bind: self.bind,
            external_host: self.external_host.clone(),
            tasks: self.tasks.or(std::thread::available_parallelism().ok()).map_or(1, usize::from),
        })
    }
}
