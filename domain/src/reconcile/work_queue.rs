//! Which nodes are due for a visit, and what will make the others due.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::{
    drain::{Drain, NodeIndex},
    names::{DrainId, Uid},
};

pub type NodeKey = (DrainId, NodeIndex);

#[derive(Default)]
pub struct WorkQueue {
    due: BTreeSet<NodeKey>,
    waiting_on: HashMap<Uid, BTreeSet<NodeKey>>,
    alarms: BTreeSet<(Timestamp, NodeKey)>,
    alarm_of: HashMap<NodeKey, Timestamp>,
}

impl WorkQueue {
    pub fn add(&mut self, place: NodeKey) {
        self.due.insert(place);
    }

    pub fn add_all(&mut self, drain: &Drain) {
        self.due.extend(drain.indexes().map(|index| (drain.id, index)));
    }

    pub fn add_waiting_on(&mut self, groups: impl IntoIterator<Item = Uid>) {
        self.due
            .extend(groups.into_iter().filter_map(|group| self.waiting_on.remove(&group)).flatten());
    }

    pub fn enqueue_due(&mut self, now: Timestamp) {
        while let Some((_, place)) = self.alarms.first().copied().filter(|(time, _)| *time <= now) {
            self.plan(place, Vec::new(), None);
            self.add(place);
        }
    }

    /// Makes `place` due again when one of `groups` changes, or at `wake`.
    pub fn plan(&mut self, place: NodeKey, groups: Vec<Uid>, wake: Option<Timestamp>) {
        for group in groups {
            self.waiting_on.entry(group).or_default().insert(place);
        }
        if let Some(time) = self.alarm_of.remove(&place) {
            self.alarms.remove(&(time, place));
        }
        if let Some(time) = wake {
            self.alarm_of.insert(place, time);
            self.alarms.insert((time, place));
        }
    }

    pub fn next_alarm(&self) -> Option<Timestamp> {
        self.alarms.first().map(|(time, _)| *time)
    }

    pub fn take(&mut self) -> Vec<NodeKey> {
        std::mem::take(&mut self.due).into_iter().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }
}
