//! What a drain is waiting for, and what would end the wait.

mod cause;
mod wording;

use std::collections::BTreeMap;

pub use cause::*;
use jiff::Timestamp;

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
pub type CauseAndPod = (Cause, Option<PodRef>);

/// The blockers of one node or drain, one for each cause.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blockers(BTreeMap<BlockerKey, Blocker>);

impl Blockers {
    /// Groups `waits` by cause. A cause that is already among these blockers keeps its `since`.
    pub fn updated(&self, waits: &[CauseAndPod], node: Option<&NodeName>, now: Timestamp) -> Self {
        let mut groups: BTreeMap<BlockerKey, (&Cause, Vec<PodRef>)> = BTreeMap::new();
        for (cause, pod) in waits {
            groups.entry(cause.key()).or_insert((cause, Vec::new())).1.extend(pod.clone());
        }
        let blockers = groups.into_iter().map(|(key, (cause, mut pods))| {
            pods.sort();
            let (message, remedy) = wording::describe(cause, &pods);
            let blocker = Blocker {
                cause: cause.clone(),
                node: node.cloned(),
                pod_count: pods.len(),
                pods: pods.into_iter().take(MOST_PODS).collect(),
                since: self.0.get(&key).map_or(now, |known| known.since),
                message,
                remedy,
                hopeless: cause.is_hopeless(),
                routine: cause.is_routine(),
            };
            (key, blocker)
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

    pub fn iter(&self) -> impl Iterator<Item = &Blocker> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
