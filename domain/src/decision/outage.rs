//! The part of a node's timeout that passed while Ebbtide could not act. `on_timeout: force` does not count it.

use jiff::Timestamp;

use crate::{drain::Clock, duration::Duration};

#[derive(Clone, Copy, Debug, Default)]
pub struct Outages {
    pub lost: Duration,
    pub last_ended_at: Option<Timestamp>,
}

impl Outages {
    /// Adds an outage that lasted until `now`. If its start is unknown, all the time on `clock` is taken as lost.
    pub fn add(&mut self, clock: Clock, start: Option<Timestamp>, now: Timestamp) {
        let spent_before = start.map_or(Duration::ZERO, |start| clock.spent(start));
        self.lost = self.lost.plus(clock.spent(now).minus(spent_before));
        self.last_ended_at = Some(now);
        self.limit_to(clock, now);
    }

    /// A clock that has started again from zero has lost nothing.
    pub fn limit_to(&mut self, clock: Clock, now: Timestamp) {
        self.lost = self.lost.min(clock.spent(now));
    }
}
