//! The API server's clock, from the `Date` header of the answers that arrive anyway.

use std::{
    ops::RangeInclusive,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use http::{HeaderMap, header::DATE};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use tokio::time::Instant;

/// The header is rounded down to this.
const RESOLUTION: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct ClusterClock(Mutex<Option<Reading>>);

/// The API server wrote `date` at some moment between `sent` and `received`.
#[derive(Clone, Copy)]
struct Reading {
    date: Timestamp,
    sent: Instant,
    received: Instant,
}

impl ClusterClock {
    /// Takes the headers that have just arrived, for a request that was made at `sent`.
    pub fn note(&self, headers: &HeaderMap, sent: Instant) {
        if let Some(date) = headers.get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date).ok()) {
            let reading = Reading { date, sent, received: Instant::now() };
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reading);
        }
    }

    /// Counts on from the last reading by the monotonic clock, so a jump of the server's own clock does not affect it.
    pub fn now(&self) -> Option<RangeInclusive<Timestamp>> {
        let Reading { date, sent, received } = (*self.0.lock().unwrap_or_else(PoisonError::into_inner))?;
        Some(date.checked_add(received.elapsed()).ok()?..=date.checked_add(sent.elapsed() + RESOLUTION).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn dated(date: &str) -> HeaderMap {
        HeaderMap::from_iter([(DATE, date.parse().unwrap())])
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_answer_widens_the_range_and_an_unreadable_date_is_ignored() {
        let (clock, sent) = (ClusterClock::default(), Instant::now());
        assert_eq!(clock.now(), None);
        advance(Duration::from_secs(3)).await;
        clock.note(&dated("Fri, 15 Jan 2027 08:00:00 GMT"), sent);
        advance(Duration::from_secs(10)).await;
        clock.note(&dated("soon"), Instant::now());
        let at = |time: &str| format!("2027-01-15T{time}Z").parse::<Timestamp>().unwrap();
        assert_eq!(clock.now(), Some(at("08:00:10")..=at("08:00:14")));
    }
}
