//! Remembers the last call about each object, and so when the next one makes sense.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    call::{CallResult, Verb},
    duration::Duration,
    names::Uid,
    snapshot::Version,
};

const FIRST_BACKOFF_MILLIS: i64 = 250;
const LONGEST_BACKOFF: Duration = Duration::seconds(10);
const SIGNAL_PACE: Duration = Duration::seconds(60);

/// The versions of the objects that a call was decided on.
pub type SeenVersions = [Option<Version>; 2];

#[derive(Debug, Default)]
struct Attempt {
    basis: SeenVersions,
    failures: u32,
    /// Why the last call failed. It outlives the retry, so that its blocker does not flicker.
    last_error: Option<String>,
    result: Option<(CallResult, Timestamp)>,
    /// Until when a call on this basis may have had an effect that the watches do not show. It outlives the retry.
    in_doubt_until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    Open,
    InFlight,
    ShutUntil(Timestamp),
}

/// Boxed, since each of thousands of queued nodes has just one, in a tree node with room for eleven.
#[derive(Debug, Default)]
pub struct Attempts(BTreeMap<(Uid, Verb), Box<Attempt>>);

impl Attempts {
    pub fn sent(&mut self, subject: &Uid, verb: Verb, basis: SeenVersions) {
        let attempt = self.0.entry((subject.clone(), verb)).or_default();
        attempt.in_doubt_until = attempt.in_doubt_until.filter(|_| attempt.basis == basis);
        (attempt.basis, attempt.result) = (basis, None);
    }

    pub fn answered(&mut self, subject: &Uid, verb: Verb, result: CallResult, now: Timestamp) {
        if let Some(attempt) = self.0.get_mut(&(subject.clone(), verb)) {
            attempt.failures = match result {
                CallResult::Done => 0,
                CallResult::NotSent => attempt.failures,
                _ => attempt.failures.saturating_add(1),
            };
            attempt.last_error = match &result {
                CallResult::Refused(message) | CallResult::Unknown(message) => Some(message.clone()),
                CallResult::Throttled(_) => Some("the API server is throttling Ebbtide".into()),
                CallResult::NotSent => attempt.last_error.take(),
                _ => None,
            };
            match result {
                CallResult::Done | CallResult::Outdated => attempt.in_doubt_until = Some(Timestamp::MAX),
                CallResult::Unknown(_) => {
                    attempt.in_doubt_until = attempt.in_doubt_until.max(Some(now + LONGEST_BACKOFF))
                }
                _ => {}
            }
            attempt.result = Some((result, now));
        }
    }

    pub fn gate(&self, subject: &Uid, verb: Verb, basis: &SeenVersions, now: Timestamp) -> Gate {
        let Some(attempt) = self.get(subject, verb) else { return Gate::Open };
        let Some((result, time)) = &attempt.result else { return Gate::InFlight };
        let backoff =
            Duration::millis(FIRST_BACKOFF_MILLIS << attempt.failures.saturating_sub(1).min(8)).min(LONGEST_BACKOFF);
        let changed = attempt.basis != *basis;
        let pause = match result {
            CallResult::NotSent => Duration::ZERO,
            // An eviction changes the pod once before it deletes it, so a new version proves nothing.
            CallResult::Done | CallResult::Gone if matches!(verb, Verb::Evict | Verb::Delete) => LONGEST_BACKOFF,
            CallResult::Done | CallResult::Gone | CallResult::Outdated | CallResult::NoAllowance(_) if changed => {
                Duration::ZERO
            }
            CallResult::Done | CallResult::Gone => LONGEST_BACKOFF,
            CallResult::NoAllowance(_) => SIGNAL_PACE,
            _ => backoff,
        };
        if *time + pause <= now { Gate::Open } else { Gate::ShutUntil(*time + pause) }
    }

    /// Whether the object may no longer be what `basis` shows, because of a call that was made on it.
    pub fn is_unsettled(&self, subject: &Uid, verb: Verb, basis: &SeenVersions, now: Timestamp) -> bool {
        self.get(subject, verb).is_some_and(|attempt| {
            attempt.result.is_none() || (attempt.basis == *basis && attempt.in_doubt_until.is_some_and(|end| now < end))
        })
    }

    pub fn result(&self, subject: &Uid, verb: Verb) -> Option<&CallResult> {
        self.get(subject, verb)?.result.as_ref().map(|(result, _)| result)
    }

    pub fn failures(&self, subject: &Uid, verb: Verb) -> u32 {
        self.get(subject, verb).map_or(0, |attempt| attempt.failures)
    }

    pub fn is_in_flight(&self, subject: &Uid, verb: Verb) -> bool {
        self.get(subject, verb).is_some_and(|attempt| attempt.result.is_none())
    }

    pub fn any_in_flight(&self) -> bool {
        self.0.values().any(|attempt| attempt.result.is_none())
    }

    pub fn last_error(&self, subject: &Uid, verb: Verb) -> Option<&str> {
        self.get(subject, verb)?.last_error.as_deref()
    }

    pub fn any_complaint(&self) -> Option<&str> {
        let mut undoing = self.0.iter().filter(|((_, verb), _)| matches!(verb, Verb::Mark | Verb::Detach));
        undoing.find_map(|(_, attempt)| attempt.last_error.as_deref())
    }

    pub fn forget(&mut self, subject: &Uid, verb: Verb) {
        if !self.is_in_flight(subject, verb) {
            self.0.remove(&(subject.clone(), verb));
        }
    }

    pub fn keep_only(&mut self, exists: impl Fn(&Uid) -> bool) {
        self.0.retain(|(subject, _), attempt| attempt.result.is_none() || exists(subject));
    }

    fn get(&self, subject: &Uid, verb: Verb) -> Option<&Attempt> {
        self.0.get(&(subject.clone(), verb)).map(Box::as_ref)
    }
}
