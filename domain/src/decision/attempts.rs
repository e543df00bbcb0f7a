//! Remembers the last call about each object, and so knows when the next one is due.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    call::{CallResult, PATCH_DOUBT, Verb},
    duration::Duration,
    names::Uid,
    snapshot::Version,
};

const FIRST_BACKOFF_MILLIS: i64 = 250;
const LONGEST_BACKOFF: Duration = Duration::seconds(10);
/// How often an eviction is repeated that a budget has refused, if neither the pod nor the budget changes.
const REFUSED_EVICTION_PACE: Duration = Duration::seconds(60);

/// The versions of the objects that a call was decided on. When one of them changes, a retry may succeed.
pub type SeenVersions = [Option<Version>; 2];

/// For a call that only time repeats.
pub const NO_VERSIONS: SeenVersions = [None, None];

pub fn version_of(object: &Version) -> SeenVersions {
    [Some(object.clone()), None]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Due,
    InFlight,
    DueAt(Timestamp),
}

#[derive(Debug, Default)]
enum Status {
    #[default]
    InFlight,
    Returned(CallResult, Timestamp),
    /// A fresh read has returned. Its content is used once, so it is not kept here.
    Read(Timestamp),
}

#[derive(Debug, Default)]
struct Attempt {
    seen: SeenVersions,
    status: Status,
    /// The calls in a row that did not settle the matter. Each one doubles the backoff.
    failures: u32,
    /// Why the last call failed. This is kept during the retry, so that its blocker does not flicker.
    last_error: Option<String>,
    /// Until when a call on these versions may have had an effect that the watches do not show. Kept during the retry.
    in_doubt_until: Option<Timestamp>,
}

impl Attempt {
    fn is_in_flight(&self) -> bool {
        matches!(self.status, Status::InFlight)
    }

    fn backoff(&self) -> Duration {
        Duration::millis(FIRST_BACKOFF_MILLIS << self.failures.saturating_sub(1).min(8)).min(LONGEST_BACKOFF)
    }

    fn pause_after(&self, result: &CallResult, verb: Verb, seen: &SeenVersions) -> Duration {
        use CallResult::*;
        match result {
            NotSent => Duration::ZERO,
            // An eviction changes the pod once before it deletes it, so a new version proves nothing.
            Done | Gone if matches!(verb, Verb::Evict | Verb::Delete) => LONGEST_BACKOFF,
            Done | Gone | Outdated | NoAllowance(_) if self.seen != *seen => Duration::ZERO,
            Done | Gone => LONGEST_BACKOFF,
            NoAllowance(_) => REFUSED_EVICTION_PACE,
            _ => self.backoff(),
        }
    }
}

/// Boxed, because each of thousands of queued nodes has just one attempt, and a B-tree's node has room for eleven.
#[derive(Debug, Default)]
pub struct Attempts(BTreeMap<(Uid, Verb), Box<Attempt>>);

impl Attempts {
    pub fn record_sent(&mut self, subject: &Uid, verb: Verb, seen: SeenVersions) {
        let attempt = self.0.entry((subject.clone(), verb)).or_default();
        if attempt.seen != seen {
            attempt.in_doubt_until = None;
        }
        attempt.seen = seen;
        attempt.status = Status::InFlight;
    }

    pub fn record_result(&mut self, subject: &Uid, verb: Verb, result: CallResult, now: Timestamp) {
        let Some(attempt) = self.0.get_mut(&(subject.clone(), verb)) else { return };
        attempt.failures = match result {
            CallResult::Done => 0,
            CallResult::NotSent => attempt.failures,
            _ => attempt.failures.saturating_add(1),
        };
        attempt.last_error = match &result {
            CallResult::Refused(message) | CallResult::Unavailable(message) | CallResult::Unknown(message) => {
                Some(message.clone())
            }
            CallResult::Throttled(_) => Some("the API server is throttling Ebbtide".into()),
            CallResult::NotSent => attempt.last_error.take(),
            _ => None,
        };
        attempt.in_doubt_until = match result {
            // The object has certainly changed, so the versions that were seen are never true again.
            CallResult::Done | CallResult::Outdated => Some(Timestamp::MAX),
            CallResult::Unknown(_) => attempt.in_doubt_until.max(Some(now + PATCH_DOUBT)),
            _ => attempt.in_doubt_until,
        };
        attempt.status = Status::Returned(result, now);
    }

    /// A read is repeated only if it did not show what was expected, so each one adds to the backoff.
    pub fn record_read(&mut self, subject: &Uid, now: Timestamp) {
        if let Some(attempt) = self.0.get_mut(&(subject.clone(), Verb::Inspect)) {
            attempt.failures = attempt.failures.saturating_add(1);
            attempt.last_error = None;
            attempt.status = Status::Read(now);
        }
    }

    pub fn retry(&self, subject: &Uid, verb: Verb, seen: &SeenVersions, now: Timestamp) -> Retry {
        let Some(attempt) = self.get(subject, verb) else { return Retry::Due };
        let due = match &attempt.status {
            Status::InFlight => return Retry::InFlight,
            Status::Returned(result, time) => *time + attempt.pause_after(result, verb, seen),
            Status::Read(time) => *time + attempt.backoff(),
        };
        if due <= now { Retry::Due } else { Retry::DueAt(due) }
    }

    /// Whether a call may have changed the object since the versions in `seen`.
    pub fn is_in_doubt(&self, subject: &Uid, verb: Verb, seen: &SeenVersions, now: Timestamp) -> bool {
        self.get(subject, verb).is_some_and(|attempt| {
            attempt.is_in_flight() || (attempt.seen == *seen && attempt.in_doubt_until.is_some_and(|end| now < end))
        })
    }

    pub fn result(&self, subject: &Uid, verb: Verb) -> Option<&CallResult> {
        match &self.get(subject, verb)?.status {
            Status::Returned(result, _) => Some(result),
            Status::InFlight | Status::Read(_) => None,
        }
    }

    pub fn failures(&self, subject: &Uid, verb: Verb) -> u32 {
        self.get(subject, verb).map_or(0, |attempt| attempt.failures)
    }

    pub fn is_in_flight(&self, subject: &Uid, verb: Verb) -> bool {
        self.get(subject, verb).is_some_and(Attempt::is_in_flight)
    }

    /// Whether an eviction or a deletion of the pod is in flight.
    pub fn is_removing(&self, pod: &Uid) -> bool {
        self.is_in_flight(pod, Verb::Evict) || self.is_in_flight(pod, Verb::Delete)
    }

    pub fn any_in_flight(&self) -> bool {
        self.0.values().any(|attempt| attempt.is_in_flight())
    }

    pub fn last_error(&self, subject: &Uid, verb: Verb) -> Option<&str> {
        self.get(subject, verb)?.last_error.as_deref()
    }

    /// The error of any patch of the node or of one of its pods.
    pub fn any_patch_error(&self) -> Option<&str> {
        let mut patches = self.0.iter().filter(|((_, verb), _)| matches!(verb, Verb::Mark | Verb::Detach));
        patches.find_map(|(_, attempt)| attempt.last_error.as_deref())
    }

    pub fn forget(&mut self, subject: &Uid, verb: Verb) {
        if !self.is_in_flight(subject, verb) {
            self.0.remove(&(subject.clone(), verb));
        }
    }

    pub fn keep_only(&mut self, exists: impl Fn(&Uid) -> bool) {
        self.0.retain(|(subject, _), attempt| attempt.is_in_flight() || exists(subject));
    }

    fn get(&self, subject: &Uid, verb: Verb) -> Option<&Attempt> {
        self.0.get(&(subject.clone(), verb)).map(Box::as_ref)
    }
}
