//! Tracks the ids that are missing between delivered ones, since a transaction that was open may still commit them.

/// The ids from `first` to `last`, inclusive. `since` is when they were first missed, in milliseconds since the epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gap {
    pub first: i128,
    pub last: i128,
    pub since: i64,
}

/// With more gaps than this, the oldest are forgotten, to limit the size of the mark.
const MOST_GAPS: usize = 500_000;

/// Whether the id lies in one of the gaps, which must be sorted.
pub fn contains(gaps: &[Gap], id: i128) -> bool {
    gaps.get(gaps.partition_point(|gap| gap.last < id)).is_some_and(|gap| gap.first <= id)
}

/// Covers the sorted gaps with at most `most` ranges, which include as few other ids as possible.
pub fn covering(gaps: &[Gap], most: usize) -> Vec<(i128, i128)> {
    let mut starts: Vec<usize> = (1..gaps.len()).collect();
    starts.sort_by_key(|at| std::cmp::Reverse((gaps[*at].first.saturating_sub(gaps[at - 1].last), *at)));
    starts.truncate(most - 1);
    starts.extend([0, gaps.len()]);
    starts.sort_unstable();
    starts.dedup();
    starts.windows(2).map(|ends| (gaps[ends[0]].first, gaps[ends[1] - 1].last)).collect()
}

/// The ids that a run has read, as inclusive ranges of consecutive ids.
#[derive(Default)]
pub struct Present(Vec<(i128, i128)>);

impl Present {
    pub fn of(ids: impl Iterator<Item = i128>) -> Self {
        let mut runs: Vec<(i128, i128)> = Vec::new();
        for id in ids {
            match runs.last_mut() {
                Some((_, last)) if (*last..=last.saturating_add(1)).contains(&id) => *last = id,
                _ => runs.push((id, id)),
            }
        }
        Self(runs)
    }

    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
        if self.0.len() >= 2 * MOST_GAPS {
            self.tidy();
        }
    }

    fn tidy(&mut self) {
        self.0.sort_unstable();
        self.0.dedup_by(|(first, last), (_, end)| {
            let touches = *first <= end.saturating_add(1);
            *end = if touches { *last.max(end) } else { *end };
            touches
        });
        if let Some(oldest) = self.0.len().checked_sub(MOST_GAPS) {
            self.0[oldest].0 = self.0[0].0;
            self.0.drain(..oldest);
        }
    }

    /// Removes these ids from the gaps, which must be sorted, and returns the gaps that remain.
    pub fn take_from(mut self, gaps: &[Gap]) -> Vec<Gap> {
        self.tidy();
        let mut left = Vec::new();
        for gap in gaps {
            let mut first = gap.first;
            let runs = self.0[self.0.partition_point(|(_, last)| *last < gap.first)..].iter();
            for (start, end) in runs.take_while(|(start, _)| *start <= gap.last) {
                left.extend((first < *start).then(|| Gap { first, last: start - 1, since: gap.since }));
                first = end + 1;
            }
            left.extend((first <= gap.last).then_some(Gap { first, ..*gap }));
        }
        left.split_off(left.len().saturating_sub(MOST_GAPS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gaps_that_are_left_hold_exactly_the_ids_that_never_came() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..500 {
            let (mut gaps, mut came) = (vec![Gap { first: i128::MIN, last: 40, since: 0 }], Vec::new());
            for _ in 0..4 {
                let mut present = Present::default();
                for _ in 0..3 {
                    let ids: Vec<i128> = (0..random.usize(..8)).map(|_| random.i128(-5..45)).collect();
                    present.add(Present::of(ids.iter().copied()));
                    came.extend(ids);
                }
                gaps = present.take_from(&gaps);
                let ranges = covering(&gaps, 3);
                let is_covered = |gap: &Gap| ranges.iter().any(|own| own.0 <= gap.first && gap.last <= own.1);
                assert!(ranges.len() <= 3 && gaps.iter().all(is_covered));
                assert!((-9..50).all(|id| contains(&gaps, id) == (id <= 40 && !came.contains(&id))));
            }
        }
    }
}
