//! The flags of `merge`, as a spec.

use ladle_core::Result;
use ladle_jobs::spec::{Creation, ExpectedLayout, FileOptions, Merge};

use super::target::LakeFlags;
use super::{checks, path, trimmed};
use crate::arguments;
use crate::invocation::Invocation;

const FORMATS: [&str; 5] = ["as-textfile", "as-parquetfile", "as-avrodatafile", "as-orcfile", "as-sequencefile"];

pub fn merge(flags: &arguments::Merge, invocation: &Invocation) -> Result<Merge> {
    if flags.verbose {
        log::set_max_level(log::LevelFilter::Debug);
    }
    let lake = LakeFlags::new(&flags.output, &flags.text.output, invocation);
    let mut target = match (&flags.onto, &flags.output.target_dir) {
        (Some(_), Some(directory)) => lake.directory("target-dir", directory)?,
        (Some(onto), None) => lake.directory("onto", onto)?,
        (None, _) => lake.hive()?,
    };
    target.write.merge_key.clone_from(&flags.merge_key);
    if let Some(hive) = &mut target.options.hive {
        (hive.creation, hive.emptied, target.write.if_exists) = (Creation::Never, None, None);
    }
    let files = target.options.files.get_or_insert_default();
    files.old_columns = flags.old_columns.as_deref().map(trimmed).filter(|_| flags.onto.is_some());
    Ok(Merge {
        new_data: path("new-data", &flags.new_data)?,
        onto: flags.onto.as_deref().map(|onto| path("onto", onto)).transpose()?,
        expected: expected(files, invocation),
        target,
        columns: flags.columns.clone(),
        check_column: flags.check_column.clone(),
        text: flags.text.input(false),
        old_text_has_header: flags.text.header,
        always_encloses: flags.text.always_encloses(),
        options: checks(&flags.operation)?,
    })
}

/// What the user typed must hold of the files. A site's default need not.
fn expected(files: &FileOptions, invocation: &Invocation) -> ExpectedLayout {
    let keys = || files.partition_by.iter().map(|key| key.name.clone()).collect();
    ExpectedLayout {
        format: FORMATS.iter().any(|flag| invocation.is_typed(flag)).then(|| files.format.clone()),
        types: invocation.is_typed("types").then_some(files.types),
        partition_by: invocation.is_typed("partition-by").then(keys),
    }
}
