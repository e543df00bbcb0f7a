//! What a drain is waiting for, and what would end the wait.

mod cause;
mod wording;

use std::collections::BTreeMap;

pub use cause::*;
use jiff::Timestamp;
pub(crate) use wording::out_of_service_advice;

use crate::names::{NodeName, PodRef};

const MOST_PODS: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Blocker {
    pub cause: Cause,
    /// `None` if the whole drain waits.
    pub node: Option<NodeName>,
    /// The first 20.
    pub pods: Vec<PodRef>,
    pub pod_count: usize,
    pub since: Timestamp,
    pub message: String,
    pub remedy: String,
    /// Waiting cannot help: somebody has to change something.
    pub hopeless: bool,
    /// Part of every healthy drain, and not a problem in itself.
    pub routine: bool,
}

/// One thing that holds up one pod, or a whole node or drain.
#[derive(Clone, Debug)]
pub struct Holdup {
    pub cause: Cause,
    pub pod: Option<PodRef>,
    /// It has lasted longer than could be expected, so it is not routine whatever its cause.
    pub is_overdue: bool,
}

impl Holdup {
    pub fn new(cause: Cause, pod: Option<PodRef>) -> Self {
        Self { cause, pod, is_overdue: false }
    }
}

/// The blockers of one node or drain, one for each cause.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blockers(BTreeMap<BlockerKey, Blocker>);

impl Blockers {
    /// Groups `waits` by cause. A cause that is already among these blockers keeps its `since`.
    pub fn updated(&self, waits: &[Holdup], node: Option<&NodeName>, now: Timestamp) -> Self {
        let mut groups: BTreeMap<BlockerKey, Vec<&Holdup>> = BTreeMap::new();
        for wait in waits {
            groups.entry(wait.cause.key()).or_default().push(wait);
        }
        let blockers = groups.into_iter().filter_map(|(key, waits)| {
            let Holdup { cause, is_overdue, .. } = waits.iter().min_by_key(|wait| !wait.is_overdue)?;
            let mut pods: Vec<PodRef> = waits.iter().filter_map(|wait| wait.pod.clone()).collect();
            pods.sort();
            let describe =
                if *is_overdue && cause.is_routine() { wording::describe_overdue } else { wording::describe };
            let (message, remedy) = describe(cause, &pods);
            let blocker = Blocker {
                cause: cause.clone(),
                node: node.cloned(),
                pod_count: pods.len(),
                pods: pods.into_iter().take(MOST_PODS).collect(),
                since: self.0.get(&key).map_or(now, |known| known.since),
                message,
                remedy,
                hopeless: cause.is_hopeless(),
                routine: cause.is_routine() && !is_overdue,
            };
            Some((key, blocker))
        });
        Self(blockers.collect())
    }

    /// The blockers that are new since `before`, or that have other pods or another severity now.
    pub fn raised_since<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = &'a Blocker> {
        let has_changed = |key, blocker: &Blocker| {
            before.0.get(key).is_none_or(|known| {
                known.pods != blocker.pods || (known.hopeless, known.routine) != (blocker.hopeless, blocker.routine)
            })
        };
        self.0
            .iter()
            .filter(move |(key, blocker)| has_changed(*key, blocker))
            .map(|(_, blocker)| blocker)
    }

    pub fn cleared_since<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = &'a BlockerKey> {
        before.0.keys().filter(|key| !self.0.contains_key(key))
    }

    pub fn raise(&mut self, blocker: &Blocker) {
        self.0.insert(blocker.cause.key(), blocker.clone());
    }

    pub fn clear(&mut self, key: &BlockerKey) {
        self.0.remove(key);
    }

    pub fn since(&self, cause: &Cause) -> Option<Timestamp> {
        self.0.get(&cause.key()).map(|blocker| blocker.since)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Blocker> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
