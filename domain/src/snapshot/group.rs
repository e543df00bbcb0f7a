//! The pods of each controller and each budget, kept up to date as pods change.

use std::collections::{BTreeSet, HashMap};

use super::Pod;
use crate::names::Uid;

/// The pods of one controller or one budget, except those that are terminating.
#[derive(Debug)]
pub struct Group {
    pub ready: BTreeSet<Uid>,
    pub unready: BTreeSet<Uid>,
    /// The pods of either set that are detached.
    pub detached: BTreeSet<Uid>,
    /// Completed or failed, and in neither set.
    pub finished: BTreeSet<Uid>,
}

impl Group {
    pub(super) const EMPTY: Self =
        Self { ready: BTreeSet::new(), unready: BTreeSet::new(), detached: BTreeSet::new(), finished: BTreeSet::new() };

    pub fn live(&self) -> impl Iterator<Item = &Uid> {
        self.ready.iter().chain(&self.unready)
    }

    pub fn live_count(&self) -> usize {
        self.ready.len() + self.unready.len()
    }
}

/// Adds `pod` to the group of `key`, or removes it. A group with no pods is forgotten.
pub(super) fn set_member(groups: &mut HashMap<Uid, Group>, key: &Uid, pod: &Pod, present: bool) {
    if pod.is_terminating() {
        return;
    }
    let group = groups.entry(key.clone()).or_insert(Group::EMPTY);
    set(&mut group.detached, &pod.id.uid, present && pod.is_live() && pod.detached().is_some());
    let members = match (pod.is_live(), pod.is_serving()) {
        (false, _) => &mut group.finished,
        (true, false) => &mut group.unready,
        (true, true) => &mut group.ready,
    };
    set(members, &pod.id.uid, present);
    if group.ready.is_empty() && group.unready.is_empty() && group.finished.is_empty() {
        groups.remove(key);
    }
}

fn set(members: &mut BTreeSet<Uid>, uid: &Uid, present: bool) {
    if present {
        members.insert(uid.clone());
    } else if members.remove(uid) && members.is_empty() {
        // An emptied B-tree keeps the memory of its root, and nearly every group has had an unready pod.
        *members = BTreeSet::new();
    }
}
