//! What the simulation records during a run, for the checks to use later.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ebbtide::domain::{
    names::{DrainId, Name, NodeName, Uid},
    snapshot::Node,
};
use jiff::Timestamp;

/// A fresh read of a node's pods, and then of the node.
pub struct FreshRead {
    pub process: usize,
    pub name: NodeName,
    pub time: Timestamp,
    pub pods: Vec<Uid>,
    pub node: Option<Node>,
}

/// Who really set a node's marks.
#[derive(Default)]
pub struct MarkOwners {
    pub cordon_is_ebbtides: bool,
    pub label_is_ebbtides: bool,
    /// Somebody removed the annotation, which is the only record of which marks are Ebbtide's.
    pub annotation_removed: bool,
    /// The request that set the latest marks arrived late, so the leader could not wait for its result.
    pub marked_late: bool,
}

#[derive(Default)]
pub struct Observations {
    /// See [`Faults::longest_lag`](crate::faults::Faults::longest_lag).
    pub longest_lag: Duration,
    pub obstacles_are_removed: bool,
    /// The Deployments that a quota or a refused patch has kept from being replaced first.
    pub failed_surges: BTreeSet<Name>,
    pub requests: u128,
    pub accepted: Vec<DrainId>,
    pub last_commit: Timestamp,
    pub reached: BTreeSet<&'static str>,
    /// When each process last had its lease confirmed, which allows it to make calls.
    pub lease_confirmed_at: BTreeMap<usize, Timestamp>,
    pub fresh_reads: Vec<FreshRead>,
    pub mark_owners: BTreeMap<Uid, MarkOwners>,
    pub node_deletions: BTreeMap<NodeName, Timestamp>,
    /// For each process and failed call: when the call last failed, and how often in a row it was retried with no
    /// backoff.
    pub failures: BTreeMap<(usize, String), (Timestamp, u32)>,
    /// The current second, and the number of commits and calls in that second.
    pub traffic: (i64, u32),
}

impl Observations {
    pub fn reach(&mut self, situation: &'static str) {
        self.reached.insert(situation);
    }
}
