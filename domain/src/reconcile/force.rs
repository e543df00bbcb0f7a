//! The only way past a budget: a deletion that an admin has asked for.

use super::visit::Visit;
use crate::{
    call::{Operation, Verb},
    drain::{PodOverride, event::PodEvent},
    snapshot::{Node, Pod},
};

impl Visit<'_> {
    /// A pod that an admin has named waits for neither its tier nor a delay.
    pub fn delete_named_pods(&mut self, node: &Node) {
        for pod in self.snapshot.pods_on(&node.name).filter(|pod| !pod.is_terminating()) {
            if self
                .record_for(&pod.id)
                .is_some_and(|it| it.overridden == Some(PodOverride::Force) && !it.is_leaving())
            {
                self.delete(pod);
            }
        }
    }

    pub fn delete(&mut self, pod: &Pod) {
        let (uid, attempts) = (&pod.id.uid, &self.memo.attempts);
        if attempts.is_in_flight(uid, Verb::Evict) || attempts.is_in_flight(uid, Verb::Detach) {
            return;
        }
        self.show_complaint(pod, Verb::Delete);
        if !self.may_call(uid, Verb::Delete, &[None, None]) {
            return;
        }
        // With no grace at all the object vanishes while the container may still run.
        let grace_seconds = self.request.grace_period.map_or(pod.grace_seconds, |grace| grace.as_seconds()).max(1);
        if self.record_for(&pod.id).is_some_and(|record| !record.deleted) {
            self.record_of(&pod.id, PodEvent::DeletionRequested { grace_seconds });
        }
        self.ledger.debit(self.snapshot, pod, self.rank());
        self.displace(pod, Verb::Delete, [None, None], Operation::Delete { pod: pod.id.clone(), grace_seconds });
    }
}
