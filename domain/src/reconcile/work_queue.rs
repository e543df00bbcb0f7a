//! Which nodes are due to be reconciled, and what will make the others due.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::{
    drain::{Drain, NodeIndex},
    names::{DrainId, Uid},
};

pub type NodeKey = (DrainId, NodeIndex);

/// What makes a node due again, besides a change of the node, of its pods or of its drain.
#[derive(Debug, Default)]
pub struct Requeue {
    /// The UIDs of budgets and workloads.
    pub groups: Vec<Uid>,
    pub at: Option<Timestamp>,
}

#[derive(Default)]
pub struct WorkQueue {
    due: BTreeSet<NodeKey>,
    waiting_on: HashMap<Uid, BTreeSet<NodeKey>>,
    timers: BTreeSet<(Timestamp, NodeKey)>,
    timer_of: HashMap<NodeKey, Timestamp>,
}

impl WorkQueue {
    pub fn add(&mut self, key: NodeKey) {
        self.due.insert(key);
    }

    pub fn add_all(&mut self, drain: &Drain) {
        self.due.extend(drain.indexes().map(|index| (drain.id, index)));
    }

    pub fn add_waiting_on(&mut self, groups: impl IntoIterator<Item = Uid>) {
        self.due
            .extend(groups.into_iter().filter_map(|group| self.waiting_on.remove(&group)).flatten());
    }

    /// Adds the nodes whose timers have expired.
    pub fn enqueue_due(&mut self, now: Timestamp) {
        while let Some((_, key)) = self.timers.first().copied().filter(|(time, _)| *time <= now) {
            self.requeue(key, Requeue::default());
            self.add(key);
        }
    }

    /// A node has one timer, which this replaces.
    pub fn requeue(&mut self, key: NodeKey, requeue: Requeue) {
        for group in requeue.groups {
            self.waiting_on.entry(group).or_default().insert(key);
        }
        if let Some(time) = self.timer_of.remove(&key) {
            self.timers.remove(&(time, key));
        }
        if let Some(time) = requeue.at {
            self.timer_of.insert(key, time);
            self.timers.insert((time, key));
        }
    }

    /// The nodes that have a timer up to `time`, or that wait on one of `groups`.
    pub fn expected_by<'a>(&self, time: Timestamp, groups: impl Iterator<Item = &'a Uid>) -> BTreeSet<NodeKey> {
        let timed = self.timers.iter().take_while(|(timer, _)| *timer <= time).map(|(_, key)| key);
        timed
            .chain(groups.filter_map(|group| self.waiting_on.get(group)).flatten())
            .copied()
            .collect()
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn take(&mut self) -> Vec<NodeKey> {
        std::mem::take(&mut self.due).into_iter().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }
}
