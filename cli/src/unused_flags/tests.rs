//! Every flag of every tool, for every kind of target: it changes the job, or is refused, or the manual says that it is
//! ignored there.

use std::collections::BTreeSet;

use clap::{Arg, Command, CommandFactory, FromArgMatches};
use ladle_jobs::Site;

use crate::arguments::{Cli, Tool};
use crate::invocation::Invocation;
use crate::{grammar, specs};

const MANUAL: &str = include_str!("../../../docs/sqoop.md");

/// They take no spec. Their few flags go straight to where they act.
const OTHER_TOOLS: [&str; 6] = ["job", "scheduler", "executor", "completions", "man", "version"];

/// The command line acts on these itself. The last would wait for a password.
const OWN_FLAGS: [&str; 3] = ["report", "verbose", "prompt-password"];

/// Each with the headings of the manual's list that hold for it.
const TARGETS: [(&str, &[&str]); 6] = [
    ("", &["Not Hive", "A directory of text"]),
    ("--as-parquetfile", &["Not Hive", "No text files", "Parquet or ORC"]),
    ("--hive-import", &["Hive"]),
    ("--hcatalog-table t", &["Hive", "HCatalog", "No text files"]),
    ("--hcatalog-table t --create-hcatalog-table", &["Hive", "HCatalog", "No text files"]),
    ("--hbase-table t --column-family f", &["Not Hive", "HBase", "No text files"]),
];

/// The effect of this one shows only with a file that exists.
const NEEDS_A_FILE: &str = "file";

const CONNECT: &str = "--connect jdbc:mysql://host/database";

/// Each command, with the headings of the manual's list that hold for it.
fn commands() -> Vec<(String, Vec<&'static str>)> {
    let mut commands = Vec::new();
    let mut add = |command: String, headings: &[&[&'static str]]| commands.push((command, headings.concat()));
    for (target, own) in TARGETS {
        let (is_hive, is_named) = (own.contains(&"Hive"), target.contains("-table"));
        add(format!("import {CONNECT} --table t {target}"), &[own, &["Importing", "No SQL"]]);
        add(format!("import {CONNECT} --table t --transform q {target}"), &[own, &["Importing"]]);
        add(format!("verify {CONNECT} --table t {target}"), &[own, &["Importing", "No SQL", "`verify`"]]);
        if !is_named {
            add(format!("import-all-tables {CONNECT} {target}"), &[own, &["Importing", "No SQL"]]);
        }
        let name = if is_named {
            ""
        } else if is_hive {
            "--hive-table t"
        } else {
            "--target-dir d"
        };
        add(format!("sql {CONNECT} -e q {target} {name}"), &[own, &["`sql` with no files"]]);
        if is_hive {
            add(format!("create-hive-table {CONNECT} --table t {target}"), &[own, &["`create-hive-table`"]]);
        }
    }
    add(
        format!("import {CONNECT} --table t --incremental append --check-column c"),
        &[TARGETS[0].1, &["Importing", "No SQL"]],
    );
    add(format!("sql {CONNECT} -e q"), &[&["Not Hive", "`sql` with no files"]]);
    add(format!("sql {CONNECT} -e q --target-table t"), &[&["Not Hive", "`sql` with no files"]]);
    for source in ["files", "hive://d.t"] {
        add(format!("sql -e q --source t={source}"), &[&["Not Hive", "`sql` with no database"]]);
    }
    for (source, own) in
        [("--export-dir d", "Not Hive"), ("--hcatalog-table t", "Hive"), ("--hbase-table t", "`export` from HBase")]
    {
        add(format!("export {CONNECT} --table t {source}"), &[&[own, "`export`", "No SQL"]]);
        add(format!("export {CONNECT} --table t {source} --transform q"), &[&[own, "`export`"]]);
    }
    add(format!("export {CONNECT} --call p --export-dir d"), &[&["Not Hive", "`export`", "No SQL"]]);
    for (target, own) in
        [("--onto old", "Not Hive"), ("--onto old --target-dir d", "Not Hive"), ("--hive-table t", "Hive")]
    {
        add(format!("merge --new-data new --merge-key k {target}"), &[&[own, "`merge`"]]);
    }
    add("verify --target-dir d --against e".into(), &[&["`verify --against`"]]);
    for tool in ["eval -e q", "list-tables", "list-databases"] {
        add(format!("{tool} {CONNECT}"), &[&["`eval` and the lists"]]);
    }
    commands
}

fn read(command: &str) -> Option<grammar::CommandLine> {
    grammar::read(["ladle"].into_iter().chain(command.split_whitespace()).map(str::to_owned).collect()).ok()
}

/// What the command would do, and its warnings. `None` if it is refused.
fn meaning(parser: &mut Command, command: &str) -> Option<(String, Vec<String>)> {
    let mut line = read(command)?;
    let invocation = Invocation::new(&mut line, Site::default(), None).ok()?;
    let connection = match Cli::from_arg_matches(&parser.try_get_matches_from_mut(line.for_clap()).ok()?).ok()?.tool {
        Tool::Run(tool) => {
            let warnings = super::check(&tool, &invocation).ok()?;
            return Some((format!("{:?}", specs::of(&tool, &invocation).ok()?), warnings));
        }
        Tool::Eval(eval) => eval.connection,
        Tool::ListTables(connection) | Tool::ListDatabases(connection) => connection,
        _ => panic!("{command} has no spec"),
    };
    Some((format!("{:?}", specs::connection::database(&connection, &invocation).ok()?), Vec::new()))
}

/// The flag with a value that is not its default, and the flags that it cannot stand without.
fn sample(flag: &Arg) -> (String, &'static str) {
    let name = flag.get_long().unwrap();
    let last_choice = flag.get_possible_values().last().map(|choice| choice.get_name().to_owned());
    let value = match name {
        _ if !flag.get_action().takes_values() => "",
        "connect" => "jdbc:mysql://host/other",
        "cluster" => "df://host:1",
        "compression-codec" => "zstd",
        "time-zone" => "Asia/Tokyo",
        "memory-limit" => "64MB",
        "map-column-java" | "map-column-hive" | "hbase-map" | "source" => "x=String",
        "source-schema" => "t=x",
        _ => last_choice.as_deref().unwrap_or("7"),
    };
    let needed = match name {
        "incremental" => "--check-column c",
        "check-column" => "--incremental append",
        "hcatalog-partition-keys" => "--hcatalog-partition-values v",
        "hcatalog-partition-values" => "--hcatalog-partition-keys k",
        "hive-partition-value" => "--hive-partition-key k",
        "max-errors" => "--reject-dir r",
        "reject-dir" => "--max-errors 1",
        "shard-names" => "--shard-column s",
        "clear-staging-table" => "--staging-table s",
        "commit-each-task" => "--cluster df://host:1",
        "hbase-regions" => "--hbase-create-table",
        _ => "",
    };
    (format!("--{name} {value}"), needed)
}

/// Whether one of the manual's rows with these headings has the flag. A name may end in `*`.
fn is_listed(flag: &str, headings: &[&str]) -> bool {
    let rows = MANUAL.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | "));
    rows.filter(|(heading, _)| ["Ignored", "Any job"].iter().chain(headings).any(|own| own == heading)).any(
        |(_, flags)| {
            let mut names = flags.split('`').filter_map(|name| name.strip_prefix("--"));
            let is_named =
                names.any(|name| name.strip_suffix('*').map_or(name == flag, |start| flag.starts_with(start)));
            is_named != flags.starts_with("All but")
        },
    )
}

#[test]
fn a_flag_with_no_effect_is_refused_or_on_the_manuals_list() {
    let (cli, mut faults, mut effective) = (Cli::command(), BTreeSet::new(), BTreeSet::new());
    let (commands, parser) = (commands(), &mut Cli::command());
    for (command, headings) in &commands {
        let tool = cli.find_subcommand(command.split(' ').next().unwrap()).unwrap();
        let (plain, _) = meaning(parser, command).unwrap_or_else(|| panic!("{command} is refused"));
        let given = read(command).unwrap().names();
        for flag in tool.get_arguments() {
            let (name, (words, needed)) = (flag.get_long().unwrap(), sample(flag));
            if given.iter().any(|own| own == name) || OWN_FLAGS.contains(&name) {
                effective.insert(name);
                continue;
            }
            // Where the flag needs others only in some tools, it is tried without them first.
            let mut with = |more: String| meaning(parser, &format!("{command} {more}"));
            let (before, after) = match with(words.clone()) {
                None if !needed.is_empty() => (with(needed.into()).map(|own| own.0), with(format!("{needed} {words}"))),
                after => (None, after),
            };
            let Some((after, warnings)) = after else { continue };
            let is_warned = warnings.iter().any(|warning| warning.starts_with(&format!("--{name} ")));
            if !is_warned && after != *before.as_ref().unwrap_or(&plain) {
                effective.insert(name);
            } else if !is_listed(name, headings) {
                faults.insert(format!("--{name} in: {command}"));
            }
        }
    }
    assert!(faults.is_empty(), "these have no effect, and the manual does not say so: {faults:#?}");

    // A flag that every command refuses would pass above without having been tried.
    for tool in cli.get_subcommands().filter(|tool| !OTHER_TOOLS.contains(&tool.get_name())) {
        assert!(commands.iter().any(|(command, _)| command.split(' ').next() == Some(tool.get_name())));
        let untried = tool.get_arguments().filter_map(Arg::get_long).filter(|name| !effective.contains(name));
        let untried: Vec<_> = untried.filter(|name| !is_listed(name, &[]) && *name != NEEDS_A_FILE).collect();
        assert!(untried.is_empty(), "no command shows an effect of {untried:?}");
    }
}
