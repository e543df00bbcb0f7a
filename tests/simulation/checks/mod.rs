//! Judges a run by what reaches the ports and by what is true in the cluster, never by the planner's own memory.

mod calls;
mod commits;
mod effects;
mod rest;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ebbtide::{
    domain::{
        call::{CallResult, Operation},
        names::{DrainId, NodeName, Uid},
        snapshot::Node,
    },
    engine::ports::Commit,
};
use jiff::Timestamp;

use crate::{
    faults::{LONGEST_DELAY_MILLIS, LONGEST_FREEZE_MILLIS, LONGEST_STALL_MILLIS},
    world::World,
};

/// The longest from a change in the cluster to the effect of a call that was decided on without knowing of it.
const BLIND_SPOT: Duration =
    Duration::from_millis(2 * LONGEST_STALL_MILLIS + LONGEST_FREEZE_MILLIS + LONGEST_DELAY_MILLIS + 1_000);

/// What the usual seeds have to reach between them, or their passing would say little.
pub const SITUATIONS: &[&str] = &[
    "a crash",
    "a freeze",
    "a call after a freeze",
    "an eviction judged by its budget",
    "an eviction judged by keep_serving",
    "an eviction judged by its replacement",
    "a forced deletion",
    "a hand-back",
    "a placeholder",
    "a take-over",
    "a node gone",
    "a blocker at rest",
    "a drain paused",
    "a drain done",
    "a drain failed",
    "a drain cancelled",
];

/// The nine promises in their order, and then the further rules.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    NeverLost,
    CommitFirst,
    BudgetsHold,
    ByUid,
    DoneMeansEmpty,
    StopMeansStop,
    OwnMarksOnly,
    SaysWhy,
    ReplayMatches,
    KeepsServing,
    NoLeftovers,
    NoBusyLoop,
    NoPanic,
}

type Verdict = Result<(), (Rule, String)>;

macro_rules! require {
    ($holds:expr, $rule:ident, $($how:tt)*) => {
        if !$holds {
            return Err((Rule::$rule, format!($($how)*)));
        }
    };
}
use require;

/// How a request came to reach the API server when it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrival {
    Prompt,
    /// After its sender had given up waiting.
    Delayed,
    /// Its sender froze between checking its lease and sending it.
    AfterFreeze,
}

/// A fresh read of a node's pods, and then of the node.
struct Reading {
    process: usize,
    name: NodeName,
    time: Timestamp,
    pods: Vec<Uid>,
    node: Option<Node>,
}

/// Who really set a node's marks.
#[derive(Default)]
struct Authorship {
    cordon_is_ebbtides: bool,
    label_is_ebbtides: bool,
    /// Somebody removed the annotation, and with it the proof of what is Ebbtide's.
    annotation_removed: bool,
    /// The latest marks came by a request that the leader could not wait for.
    marked_unawaited: bool,
}

#[derive(Default)]
pub struct Evidence {
    pub requests: u128,
    pub accepted: Vec<DrainId>,
    pub last_commit: Timestamp,
    pub reached: BTreeSet<&'static str>,
    /// When each process last learnt that it may go ahead with a call.
    go_aheads: BTreeMap<usize, Timestamp>,
    readings: Vec<Reading>,
    authors: BTreeMap<Uid, Authorship>,
    node_deletions: BTreeMap<NodeName, Timestamp>,
    /// For each process and call that failed: when, and how often in a row it was repeated at once.
    failures: BTreeMap<(usize, String), (Timestamp, u32)>,
    /// The current second, and the commits and calls in it.
    traffic: (i64, u32),
}

impl Evidence {
    pub fn reached(&mut self, situation: &'static str) {
        self.reached.insert(situation);
    }
}

impl World {
    fn judge(&mut self, verdict: Verdict) {
        if let Err((rule, how)) = verdict {
            self.broke(rule, how);
        }
    }

    fn leads(&self, process: usize) -> bool {
        self.store.is_held_by(self.processes[process].id, self.now())
    }

    fn is_recent(&self, time: Option<&Timestamp>) -> bool {
        time.is_some_and(|time| self.now() < *time + BLIND_SPOT)
    }

    fn count_traffic(&mut self) {
        const MOST_IN_A_SECOND: u32 = 150;
        let (second, (counted, count)) = (self.now().as_second(), self.evidence.traffic);
        self.evidence.traffic = (second, if second == counted { count + 1 } else { 1 });
        if count > MOST_IN_A_SECOND {
            self.broke(Rule::NoBusyLoop, format!("{count} commits and calls in one second"));
        }
    }

    /// One quick repeat proves nothing: it may be another drain's, or a new worker's.
    fn check_backoff(&mut self, process: usize, call: String) {
        const SHORTEST_BACKOFF: Duration = Duration::from_millis(200);
        const MOST_QUICK_REPEATS: u32 = 2;
        let now = self.now();
        let Some((failed, repeats)) = self.evidence.failures.get_mut(&(process, call.clone())) else { return };
        *repeats = if now < *failed + SHORTEST_BACKOFF { *repeats + 1 } else { 0 };
        if *repeats > MOST_QUICK_REPEATS {
            self.broke(Rule::NoBusyLoop, format!("{call} is repeated with no backoff"));
        }
    }

    pub fn witness_commit(&mut self, process: usize, outcome: Commit) {
        self.count_traffic();
        if outcome == Commit::Done {
            self.evidence.go_aheads.insert(process, self.now());
        }
    }

    pub fn witness_answer(&mut self, process: usize, operation: &Operation, answer: &CallResult) {
        self.note(|| format!("replica {process} hears {answer} for {}", calls::describe(operation)));
        if matches!(answer, CallResult::Refused(_) | CallResult::Unknown(_)) {
            let now = self.now();
            self.evidence.failures.entry((process, calls::describe(operation))).or_default().0 = now;
        }
        // One commit covers both a placeholder's deletion and the call that it makes way for.
        if matches!(operation, Operation::Discard { .. }) {
            self.evidence.go_aheads.insert(process, self.now());
        }
    }

    pub fn witness_pod_list(&mut self, process: usize, name: &NodeName) {
        let pods = self
            .cluster
            .pods
            .values()
            .filter(|it| it.node.as_ref() == Some(name) && it.placeholder.is_none());
        let pods = pods.map(|pod| pod.id.uid.clone()).collect();
        self.evidence
            .readings
            .push(Reading { process, name: name.clone(), time: self.now(), pods, node: None });
    }

    pub fn witness_node_read(&mut self, process: usize, name: &NodeName) {
        self.count_traffic();
        for reading in self.evidence.readings.iter_mut().filter(|it| it.process == process && it.name == *name) {
            reading.node = reading.node.take().or_else(|| self.cluster.nodes.get(name).cloned());
        }
    }

    pub fn witness_node_deletion(&mut self, name: &NodeName) {
        self.evidence.node_deletions.insert(name.clone(), self.now());
    }

    pub fn witness_hand_edit(&mut self, edited: &Node) {
        let removed = edited.marks.annotation.is_none() && self.cluster.nodes[&edited.name].marks.annotation.is_some();
        self.evidence.authors.entry(edited.uid.clone()).or_default().annotation_removed |= removed;
    }
}
