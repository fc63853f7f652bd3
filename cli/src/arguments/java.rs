//! Sqoop's flags that steer only Java or MapReduce. They are accepted, and do nothing.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

const SWITCHES: [&str; 4] = ["skip-dist-cache", "throw-on-error", "autoreset-to-one-mapper", "delete-compile-dir"];
const WITH_VALUE: [&str; 21] = [
    "driver",
    "connection-manager",
    "hadoop-home",
    "hadoop-mapred-home",
    "hs2-url",
    "hs2-user",
    "hs2-password",
    "hs2-keytab",
    "hcatalog-home",
    "temporary-rootdir",
    "metadata-transaction-isolation-level",
    "oracle-escaping-disabled",
    "mapreduce-job-name",
    "fetch-size",
    "split-limit",
    "direct-split-size",
    "inline-lob-limit",
    "outdir",
    "bindir",
    "escape-mapping-column-names",
    "parquet-configurator-implementation",
];

pub struct JavaOnly;

impl Args for JavaOnly {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str, action| Arg::new(name).long(name).action(action).hide(true);
        command
            .args(SWITCHES.map(|name| flag(name, ArgAction::SetTrue)))
            .args(WITH_VALUE.map(|name| flag(name, ArgAction::Set)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for JavaOnly {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}

/// The generated class, whose name some formats record.
#[derive(Args)]
pub struct GeneratedClass {
    #[arg(long, hide = true)]
    pub class_name: Option<String>,
    #[arg(long, hide = true)]
    pub package_name: Option<String>,
    #[arg(long, hide = true)]
    jar_file: Option<String>,
}
