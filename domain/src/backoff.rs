//! A controller whose placeholders found no room gets none for a while.

use imbl::HashMap;
use jiff::Timestamp;

use crate::{duration::Duration, names::Uid, snapshot::Owner};

const FIRST_BACKOFF_SECONDS: i64 = 5 * 60;
const LONGEST_BACKOFF_SECONDS: i64 = 30 * 60;

#[derive(Clone, Debug, PartialEq)]
pub struct Backoff {
    pub controller: Owner,
    /// How many times in a row its placeholders found no room.
    pub failures: u32,
    pub until: Timestamp,
}

impl Backoff {
    pub fn began(&self) -> Timestamp {
        self.until + Duration::seconds(-seconds_after(self.failures))
    }
}

fn seconds_after(failures: u32) -> i64 {
    (1..failures).fold(FIRST_BACKOFF_SECONDS, |last, _| (last * 3 / 2).min(LONGEST_BACKOFF_SECONDS))
}

/// A cluster's backoffs, folded from the events of all its drains.
#[derive(Clone, Debug, Default)]
pub struct Backoffs(HashMap<Uid, Backoff>);

impl Backoffs {
    pub fn begin(&mut self, backoff: Backoff) {
        self.0.insert(backoff.controller.uid.clone(), backoff);
    }

    pub fn end(&mut self, controller: &Owner) {
        self.0.remove(&controller.uid);
    }

    pub fn of(&self, controller: &Owner) -> Option<&Backoff> {
        self.0.get(&controller.uid)
    }

    pub fn holds(&self, controller: &Owner, now: Timestamp) -> bool {
        self.of(controller).is_some_and(|backoff| now < backoff.until)
    }

    pub fn after_failure(&self, controller: &Owner, now: Timestamp) -> Backoff {
        let failures = self.of(controller).map_or(0, |backoff| backoff.failures).saturating_add(1);
        Backoff { controller: controller.clone(), failures, until: now + Duration::seconds(seconds_after(failures)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::OwnerKind;

    #[test]
    fn a_backoff_grows_by_half_up_to_half_an_hour_and_a_success_resets_it() {
        let controller = Owner { kind: OwnerKind::StatefulSet, name: "db".into(), uid: "1".into() };
        let mut backoffs = Backoffs::default();
        let fail = |backoffs: &mut Backoffs| {
            let backoff = backoffs.after_failure(&controller, Timestamp::UNIX_EPOCH);
            backoffs.begin(backoff.clone());
            assert_eq!(backoff.began(), Timestamp::UNIX_EPOCH);
            backoff.until.as_second()
        };
        assert_eq!([(); 7].map(|()| fail(&mut backoffs)), [300, 450, 675, 1012, 1518, 1800, 1800]);
        backoffs.end(&controller);
        assert_eq!(fail(&mut backoffs), 300);
    }
}
