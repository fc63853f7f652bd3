//! Which mark an incremental import starts from.

use arrow_schema::Field;
use ladle_core::{Error, Result, Setting, Stored};

use super::increment::Incremental;
use super::mark::{Mark, suits};
use crate::spec::IncrementKind;

/// Finds the latest mark: the target's own, or else a saved job's, or else the newest mark of a nearby target that
/// reported the `given` value as its last value.
pub fn latest_mark(
    asked: &Incremental,
    stored: &Stored,
    given: Option<Option<i128>>,
    field: &Field,
) -> Result<Option<Mark>> {
    let Some(mark) = stored.checkpoint.as_ref().or(asked.remembered.as_ref()) else {
        let told = asked.nearby.iter().filter(|mark| suits(mark, field)).filter_map(|mark| {
            Some((
                mark.stored_at.parse::<jiff::Timestamp>().ok(),
                Mark::read(mark).ok().filter(|read| Some(read.told) == given)?,
            ))
        });
        return Ok(told.max_by_key(|(stored_at, _)| *stored_at).map(|(_, mark)| mark));
    };
    match (Mark::read(mark)?, given) {
        (read, _) if suits(mark, field) => Ok(Some(read)),
        (_, Some(_)) => Ok(None),
        (_, None) => Err(Error::usage(format!(
            "the check column {} has another type than when the mark was stored; go on with {} '{}'",
            field.name(),
            Setting("last_value"),
            mark.last_value
        ))),
    }
}

/// Chooses the mark to start from. `given` is `None` if the user passed no last value, and `Some(None)` for `null`.
pub fn choose_start(
    asked: &Incremental,
    given: Option<Option<i128>>,
    latest: Option<Mark>,
    is_intact: bool,
) -> Option<Mark> {
    let Some(given) = given else { return latest };
    let from = given.map_or(i128::MIN, |given| given + i128::from(asked.kind == IncrementKind::Append));
    // A last value of `null` means that nothing was delivered, so the empty list of delivered NULL rows is complete.
    let fresh = Mark { has_nulls: given.is_none(), ..Mark::starting(given, from) };
    Some(match latest {
        Some(latest) if latest.told == given => latest,
        // Rows that come twice only replace themselves here, so the old gaps are kept to catch rows that commit late.
        Some(mut latest) if asked.converges && given < latest.told => {
            let from = from.min(latest.from);
            latest.gaps.retain(|gap| gap.first < from);
            latest.gaps.last_mut().into_iter().for_each(|gap| gap.last = gap.last.min(from - 1));
            Mark { from, gaps: latest.gaps, ..fresh }
        }
        Some(latest) if given.is_some() && latest.given == given && is_intact => {
            log::warn!(
                "The rows after this {} are in the target already, so the import goes on from where they end.",
                Setting("last_value")
            );
            latest
        }
        _ => fresh,
    })
}
