//! How far the server's clock is ahead of a cluster's.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use crate::domain::duration::Duration;

/// A smaller error is left alone. Each new lead makes the planner look at every node, and the API servers of one
/// cluster differ a little among themselves.
const TOLERANCE: Duration = Duration::seconds(2);

/// The lead to use in place of `known`, if the server's clock shows `now` while the cluster's is within `cluster`.
pub fn revised(known: Duration, now: Timestamp, cluster: &RangeInclusive<Timestamp>) -> Duration {
    let (earliest, latest) = (*cluster.start(), *cluster.end());
    let fits = |lead: Duration| earliest + lead <= now + TOLERANCE && now <= latest + lead + TOLERANCE;
    // The largest lead that is possible, so that a grace period ends late and never early.
    let measured = Duration::millis(now.as_millisecond() - earliest.as_millisecond());
    [known, Duration::ZERO].into_iter().find(|lead| fits(*lead)).unwrap_or(measured)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lead after each of many readings, which catch the cluster's second at different points.
    fn leads(mut known: Duration, true_millis: i64) -> Vec<Duration> {
        let second = Timestamp::constant(1_800_000_000, 0);
        let mut leads = Vec::new();
        for past_the_second in (0..100).map(|reading| reading * 370 % 1000) {
            let now = second + Duration::millis(past_the_second + true_millis);
            known = revised(known, now, &(second..=second + Duration::millis(1020)));
            leads.push(known);
        }
        leads.dedup();
        leads
    }

    #[test]
    fn a_small_difference_is_none() {
        for millis in [-1900, 0, 1900] {
            assert_eq!(leads(Duration::ZERO, millis), [Duration::ZERO]);
        }
    }

    #[test]
    fn a_large_difference_is_reported_once_and_is_never_too_small() {
        for millis in [-3_600_000, -2600, 2600, 3_600_000] {
            let mut found = leads(Duration::ZERO, millis);
            found.retain(|lead| *lead != Duration::ZERO);
            let possible = Duration::millis(millis)..Duration::millis(millis + 1000);
            assert!(matches!(found[..], [lead] if possible.contains(&lead)), "{millis}: {found:?}");
        }
    }

    #[test]
    fn a_clock_that_is_set_right_has_no_lead_again() {
        assert_eq!(leads(Duration::minutes(5), 300), [Duration::ZERO]);
    }
}
