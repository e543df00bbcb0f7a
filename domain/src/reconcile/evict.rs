//! Moves each pod, the moment that it may go.

use super::{attempts::SeenVersions, replace::pending, visit::Visit};
use crate::{
    amount::Percent,
    blocker::Cause,
    call::{Action, CallResult, Operation, Verb},
    drain::{NodePhase, NodeSet, PodOverride, Replacement, event::PodEvent},
    duration::Duration,
    ledger::{Clearance, groups_of},
    request::PodAction,
    rules::replace_first::Obstacle,
    snapshot::{Node, OwnerKind, Pod},
};

/// How long a pod waits for its controller to show up in the watches. Without one, the pod is an orphan.
const CONTROLLER_PATIENCE: Duration = Duration::seconds(30);

impl Visit<'_> {
    /// Gives each remaining pod of one tier its turn. A pod that is held holds up no other.
    ///
    /// In `delay_wait` it only starts replacements, which disturbs nothing.
    pub fn move_pods(&mut self, node: &Node, critical: bool) {
        // Until every node of the drain is closed, a displaced pod could land on one and have to move again.
        let shielded = self.drain().set(NodeSet::StillSchedulable).is_empty();
        let tier = self.snapshot.pods_on(&node.name).filter(|pod| pod.critical == critical);
        let mut pods: Vec<&Pod> = tier.filter(|pod| self.record_for(&pod.id).is_some_and(|it| it.remains())).collect();
        // Those that are under way first; then a StatefulSet's, since its chain of moves is the longest.
        let is_stateful = |pod: &Pod| pod.owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::StatefulSet);
        pods.sort_by_cached_key(|pod| {
            (self.record_for(&pod.id).map(|it| !it.move_has_begun()), !is_stateful(pod), &pod.id)
        });
        for pod in pods {
            let Some(record) = self.record_for(&pod.id) else { continue };
            let verdict = record.found.verdict;
            if pod.is_terminating() || record.is_leaving() {
                self.hold(pod, Cause::Terminating { finalizers: pod.finalizers.to_vec() });
            } else if record.overridden == Some(PodOverride::Force) {
                continue;
            } else if self.state().forced {
                self.delete(pod);
            } else if verdict.action == PodAction::Wait {
                self.hold(pod, Cause::WaitingForPod { reason: verdict.reason });
            } else if shielded && !self.lacks_room(pod) {
                self.outlook.groups.extend(groups_of(self.snapshot, pod));
                self.move_pod(pod, node);
            }
        }
    }

    fn move_pod(&mut self, pod: &Pod, node: &Node) {
        let replacement = self.record_for(&pod.id).map(|record| record.replacement);
        match pod.detachment.as_deref() {
            Some(detachment) if self.is_stranded(pod, detachment) => self.evict_if_cleared(pod),
            _ if replacement == Some(Replacement::HandingBack) => {}
            Some(_) => {
                if pod.detached().is_some_and(|note| self.is_replaced(pod, note)) {
                    self.evict_if_cleared(pod);
                }
            }
            None if self.is_unsettled(&pod.id.uid, Verb::Detach, &pod.basis()) => {
                self.hold(pod, Cause::ReplacementPending { workload: None, unready: None });
                self.show_complaint(pod, Verb::Detach);
            }
            None if self.awaits_controller(pod) => {}
            None => self.move_attached(pod, node),
        }
    }

    fn move_attached(&mut self, pod: &Pod, node: &Node) {
        let floor = self.request.floor();
        let clearance = self.ledger.clearance(self.snapshot, pod, floor);
        let Some(workload) = self.snapshot.workload_of(pod).filter(|_| pod.is_serving()) else {
            return self.follow(pod, clearance);
        };
        let was_detached = self
            .record_for(&pod.id)
            .is_some_and(|record| record.replacement == Replacement::HandedBack);
        let behind_detached = self.ledger.awaits_replacement(self.snapshot, workload, pod);
        // A budget may well allow an outage, but that is no reason to cause one that can be avoided.
        let is_last = floor != Percent::NONE && self.ledger.others_serving(self.snapshot, workload, pod) == 0;
        if clearance == Clearance::Go && !behind_detached && !is_last {
            return self.evict(pod);
        }
        match (clearance, self.replacer(pod, node)) {
            (Clearance::Go, Ok(deployment)) => self.detach(pod, deployment, pending(self, deployment)),
            (Clearance::Exhausted(cause) | Clearance::Withheld(cause), Ok(deployment)) => {
                self.detach(pod, deployment, cause)
            }
            (Clearance::Go, Err(_)) if behind_detached => self.hold(pod, pending(self, workload)),
            // The rollout that ended its detachment is about to replace it with no outage.
            (Clearance::Exhausted(cause), Err(Obstacle::Rollout)) if was_detached => self.hold(pod, cause),
            (Clearance::Go, Err(Obstacle::Rollout)) if was_detached => self.hold(pod, pending(self, workload)),
            (Clearance::Exhausted(Cause::KeepServing { .. }), Err(_)) if workload.replicas <= 1 => self.evict(pod),
            (clearance, _) => self.follow(pod, clearance),
        }
    }

    fn awaits_controller(&mut self, pod: &Pod) -> bool {
        let Some(owner) = pod.owner.as_ref().filter(|owner| owner.kind.is_workload()) else { return false };
        let found_at = self.record_for(&pod.id).map_or(self.now, |record| record.found_at);
        let awaits = self.snapshot.workload_of(pod).is_none() && !self.has_reached(found_at + CONTROLLER_PATIENCE);
        if awaits {
            let message = format!("the watches do not show {}, or its Deployment", owner.name);
            self.hold(pod, Cause::ClusterUnreachable { message });
            self.wake_soon();
        }
        awaits
    }

    fn evict_if_cleared(&mut self, pod: &Pod) {
        self.follow(pod, self.ledger.clearance(self.snapshot, pod, self.request.floor()));
    }

    fn follow(&mut self, pod: &Pod, clearance: Clearance) {
        match clearance {
            Clearance::Go => self.evict(pod),
            Clearance::Withheld(cause) => {
                self.hold(pod, cause);
                // A request that is expected to be refused. It rests on no version, so only the clock repeats it.
                self.ask(pod, [None, None]);
            }
            Clearance::Busy(cause) | Clearance::Exhausted(cause) | Clearance::Blocked(cause) => {
                self.hold(pod, cause);
                // Refused pods hold each other up in turn. Once no request is open, an old refusal is not the cause.
                if groups_of(self.snapshot, pod).iter().any(|group| self.ledger.has_debits(group)) {
                    self.show_complaint(pod, Verb::Evict);
                }
            }
        }
    }

    pub fn evict(&mut self, pod: &Pod) {
        let budget = self.snapshot.budgets_of(pod).next().map(|budget| budget.version.clone());
        self.ask(pod, [Some(pod.version.clone()), budget]);
        match self.memo.attempts.result(&pod.id.uid, Verb::Evict) {
            Some(CallResult::NoAllowance(message)) => {
                self.hold(pod, Cause::EvictionRefused { message: message.clone() })
            }
            Some(CallResult::Gone) => self.hold(pod, Cause::Terminating { finalizers: Vec::new() }),
            _ => {}
        }
    }

    fn ask(&mut self, pod: &Pod, basis: SeenVersions) {
        self.show_complaint(pod, Verb::Evict);
        let too_soon = self.state().phase == NodePhase::DelayWait && self.is_at_work();
        if too_soon || !self.may_call(&pod.id.uid, Verb::Evict, &basis) {
            return;
        }
        if self.record_for(&pod.id).is_some_and(|record| record.asked_at.is_none()) {
            self.record_of(&pod.id, PodEvent::EvictionRequested {});
        }
        self.ledger.debit(self.snapshot, pod, self.rank());
        // With no grace at all the object vanishes while the container may still run.
        let grace_seconds = self.request.grace_period.map(|grace| grace.as_seconds().max(1));
        self.displace(pod, Verb::Evict, basis, Operation::Evict { pod: pod.id.clone(), grace_seconds });
    }

    /// Makes a call that has the pod's controller start a replacement, for which the placeholder makes way.
    pub fn displace(&mut self, pod: &Pod, verb: Verb, basis: SeenVersions, operation: Operation) {
        let action = match self.use_placeholder(pod) {
            Some(placeholder) => Action::MakeWay { placeholder, then: operation },
            None => Action::Change(operation),
        };
        self.call(&pod.id.uid, verb, basis, action);
    }

    pub fn show_complaint(&mut self, pod: &Pod, verb: Verb) {
        if let Some(message) = self.memo.attempts.last_error(&pod.id.uid, verb).map(String::from) {
            let cause = if verb != Verb::Detach {
                Cause::EvictionRefused { message }
            } else {
                Cause::PodPatchRefused { message }
            };
            self.hold(pod, cause);
        }
    }
}
