//! Counts dead letters by their errors.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

use super::error_kind::kind_of;
use super::filter::Filter;
use super::operator::Operator;
use super::page::Slice;
use super::scan::Scan;
use crate::error::Result;
use crate::runtime::compute;
use crate::store::Place;

const MAX_LISTED: usize = 1000;
/// Past this, the rarer half is counted as the rest.
const MAX_COUNTED: usize = 10 * MAX_LISTED;
const REST: &str = "(other errors)";

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeadError {
    pub error: String,
    pub count: u64,
    pub first_at: u64,
    pub last_at: u64,
}

impl DeadError {
    fn add(&mut self, other: &Self) {
        self.count += other.count;
        (self.first_at, self.last_at) = (self.first_at.min(other.first_at), self.last_at.max(other.last_at));
    }
}

#[derive(Default)]
struct Tally {
    kinds: HashMap<String, DeadError>,
    rest: Option<DeadError>,
}

impl Tally {
    fn add(&mut self, error: &str, at: u64) {
        let one = DeadError { error: kind_of(error), count: 1, first_at: at, last_at: at };
        self.kinds.entry(one.error.clone()).and_modify(|kind| kind.add(&one)).or_insert(one);
        if self.kinds.len() > MAX_COUNTED {
            self.kinds = self
                .take_largest(MAX_COUNTED / 2)
                .into_iter()
                .map(|kind| (kind.error.clone(), kind))
                .collect();
        }
    }

    fn take_largest(&mut self, count: usize) -> Vec<DeadError> {
        let mut kinds = Vec::from_iter(std::mem::take(&mut self.kinds).into_values());
        kinds.sort_unstable_by(|one, other| {
            (Reverse(one.count), one.first_at, &one.error).cmp(&(
                Reverse(other.count),
                other.first_at,
                &other.error,
            ))
        });
        for kind in kinds.split_off(count.min(kinds.len())) {
            self.rest
                .get_or_insert_with(|| DeadError { error: REST.to_owned(), count: 0, ..kind })
                .add(&kind);
        }
        kinds
    }

    async fn list(mut self, count: usize) -> Result<Vec<DeadError>> {
        compute(move || Ok(self.take_largest(count).into_iter().chain(self.rest).collect())).await
    }

    async fn count_more(mut self, scan: &mut Scan<'_>) -> Result<Self> {
        let rows = scan.next(usize::MAX).await?;
        compute(move || {
            rows.iter().for_each(|row| self.add(&row.error, row.id.ms));
            Ok(self)
        })
        .await
    }
}

/// Largest first, and then the rest as one. Letters that die meanwhile are left out, so that it ends.
pub async fn dead_errors(on: &Operator) -> Result<Vec<DeadError>> {
    let store = on.store();
    let (all, last) = (Filter::default(), store.dead_letters_so_far().await?);
    let (mut scan, mut tally) =
        (Scan::for_ids(store, Place::Dead, &all, None, Some(last))?, Tally::default());
    while scan.has_more() {
        tally = tally.count_more(&mut scan).await?;
    }
    tally.list(MAX_LISTED).await
}

pub async fn browse_errors(on: &Operator, after: Option<String>) -> Result<Slice<DeadError>> {
    let all = Filter::default();
    let (mut scan, mut tally) =
        (Scan::for_ids(on.store(), Place::Dead, &all, after.as_deref(), None)?, Tally::default());
    while scan.has_more_in_slice() {
        tally = tally.count_more(&mut scan).await?;
    }
    scan.end_slice(tally.list(MAX_COUNTED).await?).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_that_all_differ_take_bounded_room_and_hide_no_frequent_one() {
        let mut tally = Tally::default();
        for at in 0..MAX_COUNTED as u32 + 500 {
            tally.add(&char::from_u32(0x4e00 + at).unwrap().to_string(), at.into());
            assert!(tally.kinds.len() <= MAX_COUNTED);
        }
        (0..3).for_each(|at| tally.add("late", 20_000 + at));
        let largest = tally.take_largest(1).remove(0);
        assert_eq!((&*largest.error, largest.count, largest.last_at), ("late", 3, 20_002));
        assert_eq!(tally.rest.map(|rest| (rest.count, rest.first_at)), Some((MAX_COUNTED as u64 + 500, 0)));
    }
}
