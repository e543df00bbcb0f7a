//! Checks each call at the moment that a replica sends it: was the replica allowed to make the call?

use std::time::Duration;

use ebbtide::{
    domain::{
        call::Operation,
        drain::{
            NodeState,
            event::{Event, NodeEvent, PodEvent},
        },
        marks::Marks,
        names::PodRef,
        request::{Mode, OnTimeout},
        snapshot::Node,
    },
    wire::DrainState,
};

use super::{CheckResult, Rule, require};
use crate::{store::StoredDrain, world::World};

/// The longest that the executor lets a call wait after its commit.
const LONGEST_QUEUE_TIME: Duration = Duration::from_millis(1_005);

impl World {
    pub fn check_call(&mut self, process: usize, operation: &Operation) {
        // The tasks of a killed process may run one more step here, but a real dead process sends nothing.
        if self.processes[process].killed.is_cancelled() {
            return;
        }
        self.trace(|| format!("replica {process} sends {}", describe(operation)));
        self.count_traffic();
        self.check_backoff(process, describe(operation));
        let result = self.require_recent_commit(process).and_then(|()| self.require_authorised(operation));
        self.report_if_violated(result.map_err(|(rule, how)| (rule, format!("{}: {how}", describe(operation)))));
    }

    fn require_recent_commit(&self, process: usize) -> CheckResult {
        require!(self.holds_lease(process), CommitFirst, "replica {process} does not hold the lease");
        let is_fresh = self
            .observed
            .lease_confirmed_at
            .get(&process)
            .is_some_and(|time| self.now() <= *time + LONGEST_QUEUE_TIME);
        require!(is_fresh, CommitFirst, "no recent commit has confirmed the lease");
        Ok(())
    }

    fn require_authorised(&self, operation: &Operation) -> CheckResult {
        let (pod, is_intent): (_, fn(&PodEvent) -> bool) = match operation {
            Operation::Mark { node, marks } => return self.require_may_mark(node, marks),
            Operation::Discard { placeholder } => {
                let is_real_pod = self.cluster.pods.get(&placeholder.uid).is_some_and(|pod| pod.placeholder.is_none());
                require!(!is_real_pod, BudgetsHold, "the pod is not a placeholder");
                return Ok(());
            }
            Operation::Evict { pod, .. } if self.is_stranded(pod) => return Ok(()),
            Operation::Evict { pod, .. } => (pod, is_removal),
            Operation::Delete { pod, .. } => (pod, |event| matches!(event, PodEvent::DeletionRequested { .. })),
            Operation::Reserve { pod, .. } => (pod, |event| matches!(event, PodEvent::PlaceholderRequested {})),
            Operation::Detach { pod, .. } | Operation::Offer { pod, .. } | Operation::Forget { pod, .. } => {
                (pod, |event| matches!(event, PodEvent::DetachRequested { .. }))
            }
        };
        require!(self.intents(pod, is_intent).next().is_some(), CommitFirst, "no drain has recorded the intent");
        if let Operation::Delete { grace_seconds, .. } = operation {
            let is_forced = self.intents(pod, is_intent).any(|(stored, node)| admin_forced(stored, node, pod));
            require!(
                is_forced && *grace_seconds > 0,
                BudgetsHold,
                "no admin forced this deletion, or it has no grace period"
            );
        }
        if matches!(operation, Operation::Evict { .. } | Operation::Delete { .. }) {
            self.require_running_drain(pod)?;
            self.require_target_node(pod)?;
        }
        Ok(())
    }

    fn require_may_mark(&self, node: &Node, marks: &Marks) -> CheckResult {
        let Some(id) = marks.marked_by() else { return Ok(()) };
        let drain = &self.store.drains[&id].replayed;
        let state = drain
            .index_of(&node.name)
            .map(|index| drain.node(index))
            .filter(|state| state.target.uid == node.uid);
        require!(state.is_some(), ByUid, "the drain was not asked for this node");
        let is_retiring = drain.request.mode == Mode::Retire && drain.started_at.is_some();
        let cordons = marks.cordoned && !node.marks.cordoned;
        require!(
            !cordons || state.is_some_and(|state| state.started_at.is_some()) || is_retiring,
            CommitFirst,
            "the node has not started"
        );
        Ok(())
    }

    /// Whether Ebbtide detached the pod, and no ReplicaSet is left to take it back. The sweep may evict such a pod.
    fn is_stranded(&self, pod: &PodRef) -> bool {
        let is_detach: fn(&PodEvent) -> bool = |event| matches!(event, PodEvent::DetachRequested { .. });
        self.cluster.pruned_pods.contains(&pod.uid) && self.intents(pod, is_detach).next().is_some()
    }

    pub(super) fn drains_removing(&self, pod: &PodRef) -> impl Iterator<Item = &StoredDrain> {
        self.intents(pod, is_removal).map(|(stored, _)| stored)
    }

    pub(super) fn require_running_drain(&self, pod: &PodRef) -> CheckResult {
        let is_running = |(stored, node): (&StoredDrain, &NodeState)| {
            stored.view.status.state == DrainState::Running && node.phase.is_draining()
        };
        require!(
            self.intents(pod, is_removal).any(is_running) || self.is_stranded(pod),
            StopMeansStop,
            "no running drain has asked to remove {pod}"
        );
        Ok(())
    }

    /// A pod refers to its node by name, not by UID. So this check is skipped while the watch of nodes may still show a
    /// deleted node of the same name.
    fn require_target_node(&self, pod: &PodRef) -> CheckResult {
        let host = self.cluster.pods.get(&pod.uid).and_then(|pod| self.cluster.nodes.get(pod.node.as_ref()?));
        let Some(host) = host.filter(|host| !self.is_recent(self.observed.node_deletions.get(&host.name))) else {
            return Ok(());
        };
        let is_target = self.intents(pod, is_removal).any(|(_, node)| node.target.uid == host.uid);
        require!(is_target, ByUid, "the pod runs on {}, which is not being drained", host.uid);
        Ok(())
    }

    /// The drains that have a matching event about `pod`, each with the pod's node.
    fn intents(&self, pod: &PodRef, filter: fn(&PodEvent) -> bool) -> impl Iterator<Item = (&StoredDrain, &NodeState)> {
        self.store.drains.values().filter_map(move |stored| {
            let node = stored.events.iter().rev().find_map(|recorded| match &recorded.event {
                Event::Pod(node, subject, event) if filter(event) && subject == pod => Some(node),
                _ => None,
            })?;
            Some((stored, stored.replayed.node(stored.replayed.index_of(node)?)))
        })
    }
}

pub(super) fn is_removal(event: &PodEvent) -> bool {
    matches!(event, PodEvent::EvictionRequested {} | PodEvent::DeletionRequested { .. })
}

fn admin_forced(stored: &StoredDrain, node: &NodeState, pod: &PodRef) -> bool {
    stored.events.iter().any(|recorded| match &recorded.event {
        Event::Pod(_, subject, PodEvent::ForceRequested { .. }) => subject == pod,
        Event::Node(name, NodeEvent::NodeTimedOut { action: OnTimeout::Force }) => {
            *name == node.target.name && stored.requests().any(|request| request.on_timeout == OnTimeout::Force)
        }
        _ => false,
    })
}

pub(super) fn describe(operation: &Operation) -> String {
    match operation {
        Operation::Mark { node, marks } => format!("mark {} v{} {marks:?}", node.uid, node.version),
        Operation::Evict { pod, .. } => format!("evict {}", pod.uid),
        Operation::Delete { pod, .. } => format!("delete {}", pod.uid),
        Operation::Detach { pod, .. } => format!("detach {}", pod.uid),
        Operation::Offer { pod, .. } => format!("offer {}", pod.uid),
        Operation::Forget { pod, .. } => format!("forget {}", pod.uid),
        Operation::Reserve { pod, .. } => format!("reserve for {}", pod.uid),
        Operation::Discard { placeholder } => format!("discard {}", placeholder.uid),
    }
}
