//! Tests of the `ladle` binary against real servers, which `tests/run` starts. Without its server, a test fails.

mod command_line;
mod connecting;
mod export_atomic;
mod export_exact;
mod export_files;
mod failures;
mod hbase_sink;
mod hbase_source;
mod hdfs;
mod hive_commit;
mod hive_existing;
mod hive_new;
mod import_text;
mod import_types;
mod partitions;
mod publishing;
mod round_trip;
mod snapshot;
mod splitting;
mod sql_answers;
mod sql_jobs;
mod sqlite;
mod sqoop_cases;
mod support;
