//! Whether a directory that is being committed overlaps another, however each is spelled.

use ladle_core::Result;

use super::plan::has_unfinished_commit;
use crate::location::Location;

impl Location {
    /// Whether neither directory contains the other. This one must have an unfinished commit: its plan is a file that
    /// shows under every spelling of the path, so we look for it above and below the other directory.
    pub fn is_apart_from(&self, other: &Self) -> Result<bool> {
        let (own, others) = (self.real_path(), other.real_path());
        if self.is_local() == other.is_local() && (own.starts_with(&others) || others.starts_with(&own)) {
            return Ok(false);
        }
        let below = self.path.match_indices('/').map(|(slash, _)| other.join(&self.path[slash + 1..]));
        let above = std::iter::successors(Some(other.clone()), |place| (place.path != "/").then(|| place.parent()));
        for place in below.chain(above) {
            if has_unfinished_commit(&place)? {
                return Ok(false);
            }
        }
        has_unfinished_commit(self)
    }
}
