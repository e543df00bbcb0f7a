//! Asks for each pod's eviction, the moment that it will pass.

use super::{attempts::Basis, visit::Visit};
use crate::domain::{
    blocker::Cause,
    call::{Action, Answer, Operation, Verb},
    cluster::{Node, Pod},
    drain::NodeSet,
    event::PodEvent,
    ledger::{Clearance, groups_of},
    request::PodAction,
};

impl Visit<'_> {
    /// Gives each remaining pod of one tier its turn. A pod that is held holds up no other.
    pub fn move_pods(&mut self, node: &Node, critical: bool) {
        // Until every node of the drain is closed, a displaced pod could land on one and have to move again.
        let shielded = self.drain().set(NodeSet::Unshielded).is_empty();
        let tier = self.seen.pods_on(&node.name).filter(|pod| pod.critical == critical);
        let mut pods: Vec<&Pod> = tier.filter(|pod| self.record_for(&pod.id).is_some_and(|it| it.remains())).collect();
        pods.sort_by_key(|pod| (self.record_for(&pod.id).map(|record| record.asked_at.is_none()), &pod.id));
        for pod in pods {
            let Some(record) = self.record_for(&pod.id) else { continue };
            let verdict = record.found.verdict;
            if pod.is_terminating() || record.has_set_off() {
                self.hold(pod, Cause::Terminating { finalizers: pod.finalizers.to_vec() });
            } else if verdict.action == PodAction::Wait {
                self.hold(pod, Cause::WaitingForPod { reason: verdict.reason });
            } else if shielded {
                self.outlook.groups.extend(groups_of(self.seen, pod));
                self.move_pod(pod);
            }
        }
    }

    fn move_pod(&mut self, pod: &Pod) {
        match self.ledger.clearance(self.seen, pod) {
            Clearance::Go => self.evict(pod),
            Clearance::Withheld(cause) => {
                self.hold(pod, cause);
                self.signal(pod);
            }
            Clearance::Busy(cause) | Clearance::Exhausted(cause) | Clearance::Blocked(cause) => {
                self.hold(pod, cause);
                self.show_complaint(pod);
            }
        }
    }

    pub fn evict(&mut self, pod: &Pod) {
        let budget = self.seen.budgets_of(pod).next().map(|budget| budget.version.clone());
        self.ask(pod, [Some(pod.version.clone()), budget]);
        match self.memo.attempts.answer(&pod.id.uid, Verb::Evict) {
            Some(Answer::NoAllowance(message)) => self.hold(pod, Cause::EvictionRefused { message: message.clone() }),
            Some(Answer::Gone) => self.hold(pod, Cause::Terminating { finalizers: Vec::new() }),
            _ => {}
        }
    }

    /// A request that is expected to be refused. It rests on no version, so only the clock repeats it.
    fn signal(&mut self, pod: &Pod) {
        self.ask(pod, [None, None]);
    }

    fn ask(&mut self, pod: &Pod, basis: Basis) {
        self.show_complaint(pod);
        if !self.may_call(&pod.id.uid, Verb::Evict, &basis) {
            return;
        }
        if self.record_for(&pod.id).is_some_and(|record| record.asked_at.is_none()) {
            self.record_of(&pod.id, PodEvent::EvictionRequested {});
        }
        self.ledger.debit(self.seen, pod);
        // With no grace at all the object vanishes while the container may still run.
        let grace_seconds = self.request.grace_period.map(|grace| grace.as_seconds().max(1));
        self.call(
            &pod.id.uid,
            Verb::Evict,
            basis,
            Action::Change(Operation::Evict { pod: pod.id.clone(), grace_seconds }),
        );
    }

    fn show_complaint(&mut self, pod: &Pod) {
        if let Some(message) = self.memo.complaints.get(&pod.id.uid).cloned() {
            self.hold(pod, Cause::EvictionRefused { message });
        }
    }
}
