//! Cleans up what Ebbtide has left in the cluster, and what no drain looks after any more.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::{
    call::{Operation, Verb},
    decision::{Intent, NO_VERSIONS, NewCall, Retry, version_of},
    drain::Drain,
    ledger::Ledger,
    marks::DetachStage,
    names::{DrainId, InstallationId},
    reconcile::{
        apply::{Effects, Scope},
        loaded::LoadedDrain,
    },
    rules::replace_first::is_stranded,
    snapshot::{Pod, Snapshot},
};

pub struct Sweep<'a> {
    pub snapshot: &'a Snapshot,
    pub drains: &'a BTreeMap<DrainId, LoadedDrain>,
    /// The drains that a mark names, and that the store does not have.
    pub unknown_drains: &'a BTreeSet<DrainId>,
    pub installation: InstallationId,
}

impl Sweep<'_> {
    /// Returns when a failed call is next due.
    pub fn run(&self, effects: &mut Effects, now: Timestamp) -> Option<Timestamp> {
        let snapshot = self.snapshot;
        effects.attempts.keep_only(|uid| snapshot.pod(uid).is_some());
        if !snapshot.is_current() {
            return None;
        }
        let discards = snapshot.placeholders().filter_map(|pod| self.discard_if_unwanted(pod, &effects.ledger));
        let calls: Vec<NewCall> = discards
            .chain(snapshot.detached_pods().filter_map(|pod| self.end_if_abandoned(pod)))
            .collect();
        let mut retries = Vec::new();
        for call in calls {
            match effects.attempts.retry(&call.subject, call.verb, &call.seen, now) {
                Retry::InFlight => {}
                Retry::DueAt(time) => retries.push(time),
                Retry::Due => {
                    let intent = Intent { events: Vec::new(), call: Some(Box::new(call)) };
                    let _has_no_event_to_reject = effects.apply(intent, Scope::Cluster, snapshot, now);
                }
            }
        }
        retries.into_iter().min()
    }

    fn discard_if_unwanted(&self, placeholder: &Pod, ledger: &Ledger) -> Option<NewCall> {
        if placeholder.is_terminating() || self.is_wanted(placeholder, ledger) {
            return None;
        }
        let operation = Operation::Discard { placeholder: placeholder.id.clone() };
        Some(NewCall::change(&placeholder.id.uid, Verb::Reserve, NO_VERSIONS, operation))
    }

    fn is_wanted(&self, placeholder: &Pod, ledger: &Ledger) -> bool {
        let snapshot = self.snapshot;
        let Some(purpose) = &placeholder.placeholder else { return false };
        if self.installation.is_foreign(purpose.installation) {
            return true;
        }
        let drain = self.drains.get(&purpose.drain).map(LoadedDrain::drain);
        let Some(drain) = drain.filter(|drain| !drain.state.has_ended()) else { return false };
        let index = snapshot.pod(&purpose.pod).and_then(|pod| drain.index_of(pod.node.as_ref()?));
        let is_reserved = index.is_some_and(|index| drain.node(index).has_reserved_for(&purpose.pod));
        // Room on a cordoned node is of no use. Once such a placeholder is gone, another is created.
        let host = placeholder.node.as_ref().and_then(|name| snapshot.node_named(name));
        let is_useful = placeholder.is_live() && !host.is_some_and(|node| node.marks.cordoned);
        // A call that moves the pod deletes the placeholder itself.
        (is_reserved && is_useful) || ledger.is_in_flight(&purpose.pod)
    }

    /// A detached pod would serve on through every rollout and scale-down. Its drain cannot hand it back if that drain
    /// was lost in a restore, or if the pod's ReplicaSet has been pruned.
    fn end_if_abandoned(&self, pod: &Pod) -> Option<NewCall> {
        let detachment = pod.detachment.as_deref().filter(|_| pod.is_live())?;
        let annotation = &detachment.annotation;
        let is_lost =
            self.unknown_drains.contains(&annotation.drain) && annotation.installation == Some(self.installation);
        let is_stranded = is_stranded(self.snapshot, pod) && (is_lost || self.drains.contains_key(&annotation.drain));
        if !(is_lost || is_stranded) || self.is_being_drained(pod) {
            return None;
        }
        let patch = |operation| Some(NewCall::change(&pod.id.uid, Verb::Detach, version_of(&pod.version), operation));
        match detachment.stage {
            DetachStage::Detached => patch(Operation::offer(pod, annotation)),
            DetachStage::Adopted => patch(Operation::forget(self.snapshot, pod)),
            // It has outlived its Deployment too, so it is nobody's surplus.
            DetachStage::Offered if is_stranded && pod.owner.is_none() => patch(Operation::forget(self.snapshot, pod)),
            DetachStage::Offered => (is_stranded && self.is_surplus(pod)).then(|| {
                let operation = Operation::Evict { pod: pod.id.clone(), grace_seconds: None };
                // A change of the budget makes a refused eviction due again.
                let budget = self.snapshot.budgets_of(pod).next().map(|budget| budget.version.clone());
                NewCall::change(&pod.id.uid, Verb::Evict, [None, budget], operation)
            }),
        }
    }

    /// Whether the pod's Deployment has all its replicas Ready without it.
    fn is_surplus(&self, pod: &Pod) -> bool {
        self.snapshot.workload_of(pod).is_some_and(|deployment| {
            let sets = self.snapshot.replica_sets(&deployment.id.uid);
            sets.map(|set| self.snapshot.group(&set.id.uid).ready.len()).sum::<usize>() >= deployment.replicas
        })
    }

    /// A drain that is draining the pod's node looks after the pod itself. While it is paused, nothing is evicted.
    fn is_being_drained(&self, pod: &Pod) -> bool {
        let host = pod.node.as_ref().and_then(|name| self.snapshot.node_named(name));
        let drains_it = |drain: &Drain| Some(drain.find_node(&host?.name, &host?.uid)?.phase.is_draining());
        host.is_some_and(|host| host.marks.foreign_drain(self.installation).is_some())
            || self.drains.values().any(|loaded| drains_it(loaded.drain()) == Some(true))
    }
}
