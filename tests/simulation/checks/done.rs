//! Checks promise 10: can the nodes that are done really be switched off?

use ebbtide::domain::{
    drain::{Drain, NodePhase, NodeState, PodOverride, event::WarningCode},
    names::PodRef,
    request::{DrainRequest, PodAction},
    rules::PodReason,
    snapshot::{Node, OwnerKind, Pod, PodPhase},
};

use super::{CheckResult, Rule, require};
use crate::{
    cluster::{Storage, app_of},
    world::World,
};

impl World {
    /// Every pod that would stop with one of the drain's done nodes has to be accounted for.
    pub(super) fn require_safe_to_switch_off(&self, drain: &Drain) -> CheckResult {
        for (state, node) in self.done_nodes(drain).filter(|(_, node)| node.marks.cordoned) {
            let runs_here = |pod: &&Pod| pod.node.as_ref() == Some(&node.name) && pod.phase != PodPhase::Finished;
            for pod in self.cluster.pods.values().filter(runs_here) {
                let is_accounted_for = self.belongs_to_node(pod)
                    || is_named(drain, pod)
                    || self.was_left_by_choice(drain, state, pod)
                    || self.came_after_done(drain, state, pod);
                require!(is_accounted_for, DoneIsSafe, "switching off {} would stop {}", node.uid, pod.id.uid);
            }
        }
        Ok(())
    }

    /// The nodes that the drain shows as done, and that still have its annotation.
    fn done_nodes<'a>(&'a self, drain: &'a Drain) -> impl Iterator<Item = (&'a NodeState, &'a Node)> {
        let states = drain.indexes().map(|index| drain.node(index));
        states
            .filter(|state| state.phase == NodePhase::Done && state.is_at_rest() && state.is_held())
            .filter_map(|state| Some((state, self.find(state).filter(|node| node.marks.is_marked_by(drain.id))?)))
    }

    pub fn all_done_nodes(&self) -> impl Iterator<Item = (&NodeState, &Node)> {
        self.store.drains.values().flat_map(|stored| self.done_nodes(&stored.replayed))
    }

    /// A node that still shows as done, although pods can start on it.
    pub fn uncordoned_done_node(&self) -> Option<&Node> {
        self.all_done_nodes().map(|(_, node)| node).find(|node| !node.marks.cordoned)
    }

    /// Whether `pod` has come back to a node that is done, so that it serves only until that node is switched off.
    pub(super) fn is_doomed(&self, pod: &Pod) -> bool {
        let came_back = |(state, node): (&NodeState, &Node)| {
            pod.node.as_ref() == Some(&node.name)
                && node.marks.cordoned
                && !self.has_just_changed(node)
                && !self.cluster.is_pinned(pod, node)
                && state
                    .record(&pod.id.uid)
                    .is_none_or(|record| record.found.verdict.reason == PodReason::Successor)
        };
        pod.tolerates_cordon() && self.all_done_nodes().any(came_back)
    }

    fn belongs_to_node(&self, pod: &Pod) -> bool {
        pod.placeholder.is_some()
            || pod.controller_is(OwnerKind::DaemonSet)
            || (pod.skipped_scheduler && pod.owner.as_ref().is_some_and(|owner| owner.kind.is_workload()))
    }

    fn was_left_by_choice(&self, drain: &Drain, state: &NodeState, pod: &Pod) -> bool {
        let has_local_volume = app_of(pod).is_some_and(|app| self.cluster.apps[app].storage == Some(Storage::Local));
        let leaves = |request: &DrainRequest| {
            let policy = &request.pods;
            let classes = [
                (pod.tolerates_cordon(), Some(policy.tolerating)),
                (pod.consent.protected_until.is_some(), Some(policy.protected)),
                (pod.owner.is_none(), Some(policy.unreplicated)),
                (pod.controller_is(OwnerKind::Job), policy.job),
                (!pod.empty_dirs.is_empty(), Some(policy.local_storage)),
                (has_local_volume, policy.local_volume),
            ];
            classes.contains(&(true, Some(PodAction::Leave)))
                || request.pod_selector.as_ref().is_some_and(|selector| !selector.matches(&pod.labels))
        };
        state.record(&pod.id.uid).is_some_and(|record| {
            // A pod keeps its verdict when its class changes after its node is done.
            let was_repaired = self.observed.obstacles_are_removed && record.action() == PodAction::Leave;
            record.overridden == Some(PodOverride::Skip)
                || was_repaired
                || self.store.drains[&drain.id].requests().any(leaves)
        })
    }

    /// The check before exit code 0 finds such a pod. But the drain has to name the successors of pods that it moved.
    fn came_after_done(&self, drain: &Drain, state: &NodeState, pod: &Pod) -> bool {
        let bound_at = self.cluster.bindings[&pod.id.uid].time;
        let mut records = drain.indexes().flat_map(|index| drain.node(index).records());
        let is_successor = pod.tolerates_cordon()
            && pod.is_live()
            && records.any(|record| record.was_asked() && record.found.owner == pod.owner);
        // A pod that the request leaves needs no warning.
        let may_be_left = self.store.drains[&drain.id]
            .requests()
            .any(|request| request.pods != DrainRequest::default().pods || request.pod_selector.is_some());
        state.record(&pod.id.uid).is_none()
            && state.since < bound_at + self.observed.longest_lag
            && (!is_successor || may_be_left || self.is_recent(Some(&bound_at)))
    }

    /// Only a node that is down lets a drain stop waiting for a pod before the pod's grace period is over.
    pub(super) fn require_grace_is_over(&self, pod: &PodRef) -> CheckResult {
        let Some(pod) = self.cluster.pods.get(&pod.uid) else { return Ok(()) };
        let is_up = self.cluster.host_of(pod).is_some_and(|node| node.ready && !self.has_just_changed(node));
        let is_early = pod.deletion_time.is_some_and(|deadline| self.cluster.clock() < deadline);
        let was_replaced = self.is_recent(pod.node.as_ref().and_then(|node| self.observed.node_deletions.get(node)));
        require!(
            !(is_up && is_early) || was_replaced,
            DoneIsSafe,
            "{} is given up within its grace period",
            pod.id.uid
        );
        Ok(())
    }
}

fn is_named(drain: &Drain, pod: &Pod) -> bool {
    drain.warnings.iter().any(|warning| {
        matches!(warning.code, WarningCode::SuccessorLeft | WarningCode::PodUnconfirmed)
            && warning.node == pod.node
            && warning.message.contains(&format!("{} ", pod.id))
    })
}
