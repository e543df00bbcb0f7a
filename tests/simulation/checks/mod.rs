//! The checks. They use only the calls that reach the ports and the true state of the cluster, never the planner's own
//! state.

mod at_rest;
mod blockers;
mod calls;
mod commits;
mod done;
mod effects;
mod harm;

use std::time::Duration;

use ebbtide::{
    domain::{
        call::{CallResult, Operation},
        names::NodeName,
        snapshot::Node,
    },
    engine::ports::Commit,
};
use jiff::Timestamp;

use crate::{cluster::app_of, observations::FreshRead, rules::Rule, world::World};

type CheckResult = Result<(), (Rule, String)>;

/// Returns a violation of `$rule` from the enclosing function unless `$holds` is true.
macro_rules! require {
    ($holds:expr, $rule:ident, $($how:tt)*) => {
        if !$holds {
            return Err((Rule::$rule, format!($($how)*)));
        }
    };
}
use require;

/// When a request reached the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrival {
    Prompt,
    /// After its sender had stopped waiting.
    Delayed,
    /// After a freeze of its sender, between the check of the lease and the request.
    AfterFreeze,
}

impl World {
    fn report_if_violated(&mut self, result: CheckResult) {
        if let Err((rule, how)) = result {
            self.report_violation(rule, how);
        }
    }

    fn holds_lease(&self, process: usize) -> bool {
        self.store.is_held_by(self.processes[process].id, self.now())
    }

    fn is_recent(&self, time: Option<&Timestamp>) -> bool {
        time.is_some_and(|time| self.now() < *time + self.observed.longest_lag)
    }

    fn has_just_changed(&self, node: &Node) -> bool {
        self.is_recent(self.cluster.node_changed_at.get(&node.name))
    }

    fn count_traffic(&mut self) {
        const MOST_IN_A_SECOND: u32 = 150;
        let (second, (counted, count)) = (self.now().as_second(), self.observed.traffic);
        self.observed.traffic = (second, if second == counted { count + 1 } else { 1 });
        if count > MOST_IN_A_SECOND {
            self.report_violation(Rule::NoBusyLoop, format!("{count} commits and calls in one second"));
        }
    }

    /// A single quick retry is allowed, because it may come from another drain or from a new worker.
    fn check_backoff(&mut self, process: usize, call: String) {
        const SHORTEST_BACKOFF: Duration = Duration::from_millis(200);
        const MOST_QUICK_REPEATS: u32 = 2;
        let now = self.now();
        let Some((failed, repeats)) = self.observed.failures.get_mut(&(process, call.clone())) else { return };
        *repeats = if now < *failed + SHORTEST_BACKOFF { *repeats + 1 } else { 0 };
        if *repeats > MOST_QUICK_REPEATS {
            self.report_violation(Rule::NoBusyLoop, format!("{call} is repeated with no backoff"));
        }
    }

    pub fn record_commit(&mut self, process: usize, outcome: Commit) {
        self.count_traffic();
        if outcome == Commit::Done {
            self.observed.lease_confirmed_at.insert(process, self.now());
        }
    }

    pub fn record_call_result(&mut self, process: usize, operation: &Operation, result: &CallResult) {
        self.trace(|| format!("replica {process} hears {result} for {}", calls::describe(operation)));
        if matches!(result, CallResult::Refused(_) | CallResult::Unavailable(_) | CallResult::Unknown(_)) {
            let now = self.now();
            self.observed.failures.entry((process, calls::describe(operation))).or_default().0 = now;
        }
        if let (Operation::Detach { pod, .. }, CallResult::Refused(_)) = (operation, result) {
            self.observed
                .failed_surges
                .extend(self.cluster.pods.get(&pod.uid).and_then(app_of).cloned());
        }
        // One commit covers both a placeholder's deletion and the call that follows the deletion.
        if matches!(operation, Operation::Discard { .. }) {
            self.observed.lease_confirmed_at.insert(process, self.now());
        }
    }

    pub fn record_pod_list(&mut self, process: usize, name: &NodeName) {
        let pods = self
            .cluster
            .pods
            .values()
            .filter(|pod| pod.node.as_ref() == Some(name) && pod.placeholder.is_none());
        let pods = pods.map(|pod| pod.id.uid.clone()).collect();
        self.observed
            .fresh_reads
            .push(FreshRead { process, name: name.clone(), time: self.now(), pods, node: None });
    }

    pub fn record_node_read(&mut self, process: usize, name: &NodeName) {
        self.count_traffic();
        for read in self
            .observed
            .fresh_reads
            .iter_mut()
            .filter(|read| read.process == process && read.name == *name)
        {
            read.node = read.node.take().or_else(|| self.cluster.nodes.get(name).cloned());
        }
    }

    pub fn record_node_deletion(&mut self, name: &NodeName) {
        self.observed.node_deletions.insert(name.clone(), self.now());
    }

    pub fn record_manual_edit(&mut self, edited: &Node) {
        let removed = edited.marks.annotation.is_none() && self.cluster.nodes[&edited.name].marks.annotation.is_some();
        self.observed.mark_owners.entry(edited.uid.clone()).or_default().annotation_removed |= removed;
    }
}
