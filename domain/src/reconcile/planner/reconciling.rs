//! Reconciles the drains, and the nodes in the work queue, until the queue is empty.

use jiff::Timestamp;

use super::{Planner, enqueue_in_all_drains};
use crate::{
    drain::event::Target,
    gates::cluster_cap,
    names::DrainId,
    reconcile::{
        drain::{DrainReconciler, Neighbours},
        node::{NodeReconciler, OtherDrains},
        work_queue::NodeKey,
    },
};

impl Planner {
    pub(super) fn reconcile_queue(&mut self, now: Timestamp) {
        self.reconcile_drains(now);
        while !self.queue.is_empty() {
            let mut due = self.queue.take();
            // The node that is reconciled first gets the allowance, and that should be the one that started first.
            due.sort_by_key(|(id, index)| {
                self.drain(*id).map(|drain| drain.node(*index).started_at.unwrap_or(Timestamp::MAX))
            });
            for key in due {
                self.reconcile_node(key, now);
            }
            self.reconcile_drains(now);
        }
    }

    /// The oldest drain comes first, so that it gets whatever room the cluster's cap leaves.
    fn reconcile_drains(&mut self, now: Timestamp) {
        let mut draining: usize = self.active_drains().map(cluster_cap::used_by).sum();
        for id in self.active.clone() {
            let Some(loaded) = self.drains.get_mut(&id) else { continue };
            let draining_elsewhere = draining - cluster_cap::used_by(loaded.drain());
            let (snapshot, policy) = (&self.snapshot, &self.policy);
            let neighbours =
                Neighbours { draining: draining_elsewhere, deadlocked_with: self.deadlocks.get(&id).copied() };
            DrainReconciler::new(snapshot, policy, &mut self.effects, loaded, neighbours, now)
                .reconcile(&mut self.queue);
            draining = draining_elsewhere + cluster_cap::used_by(loaded.drain());
            self.update_active(id);
        }
    }

    pub(super) fn reconcile_node(&mut self, key @ (id, index): NodeKey, now: Timestamp) {
        let Some(drain) = self.drain(id) else { return };
        let (was_held, name) = (drain.node(index).is_held(), drain.node(index).target.name.clone());
        let others = OtherDrains {
            next_owner: drain.next_owner(index, self.active_drains()),
            is_left_by_other: self.is_left_by_other(id, &drain.node(index).target),
            placeholders: self.active_drains().filter(|other| other.id != id).map(|other| other.placeholders).sum(),
        };
        let Some(loaded) = self.drains.get_mut(&id) else { return };
        let reconciler =
            NodeReconciler::new(&self.snapshot, &self.policy, &mut self.effects, loaded, index, others, now);
        self.queue.requeue(key, reconciler.reconcile());
        self.count_successors(&name);
        // Another drain may have been yielding the node to this one.
        if self.drain(id).is_some_and(|drain| drain.node(index).is_held() != was_held) {
            enqueue_in_all_drains(&mut self.queue, &self.drains, &name);
        }
    }

    fn is_left_by_other(&self, id: DrainId, target: &Target) -> bool {
        let marked_by = self.snapshot.node(&target.uid).and_then(|node| node.marks.marked_by());
        let Some(other) = marked_by.filter(|other| *other != id) else { return false };
        // A drain that is not loaded yet has ended. If it does not want the node back, it removes the marks itself.
        let state = self.drain(other).and_then(|other| other.find_node(&target.name, &target.uid));
        state.is_none_or(|state| state.phase.awaits_release() && state.is_at_rest())
    }
}
