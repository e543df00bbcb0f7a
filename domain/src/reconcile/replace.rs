//! Replace first: detaches a pod so that its replacement starts while it still serves, and undoes that if need be.

use super::visit::Visit;
use crate::{
    blocker::Cause,
    call::{CallResult, Operation, Verb},
    detachment::{DetachAnnotation, DetachStage, Detachment, HASH_LABEL},
    drain::{
        NodePhase, Replacement,
        event::{DrainEvent, PodEvent, WarningCode},
    },
    ledger::{Clearance, ReplacementStatus, groups_of, unready_of},
    request::PodAction,
    rules::replace_first::{self, HandBackReason, Obstacle},
    snapshot::{Node, OwnerKind, Pod, Workload},
};

impl<'a> Visit<'a> {
    pub fn replacer(&self, pod: &Pod, node: &Node) -> Result<&'a Workload, Obstacle> {
        let deployment = replace_first::replacer(self.snapshot, pod, node, self.request.replace_first)?;
        if self.drain().abandoned.contains(&deployment.id.uid) { Err(Obstacle::Abandoned) } else { Ok(deployment) }
    }

    /// Detaches `pod` if its Deployment may surge further. Otherwise it waits, for `cause`.
    pub fn detach(&mut self, pod: &Pod, deployment: &Workload, cause: Cause) {
        let room = self.ledger.room_to_surge(self.snapshot, deployment, pod);
        let (Some(serving), Some(hash), Some(owner)) = (room, pod.labels.get(HASH_LABEL), &pod.owner) else {
            return self.hold(pod, cause);
        };
        self.hold(pod, pending(self, deployment));
        if !self.may_patch(pod) || self.ledger.is_evicting(&pod.id.uid) {
            return;
        }
        if self
            .record_for(&pod.id)
            .is_some_and(|record| record.replacement != Replacement::Detaching)
        {
            self.record_of(&pod.id, PodEvent::DetachRequested { deployment: deployment.id.clone() });
        }
        self.ledger.debit_surge(self.snapshot, pod, self.rank());
        let note =
            DetachAnnotation { drain: self.drain().id, hash: hash.clone(), replicas: deployment.replicas, serving };
        let operation = Operation::Detach {
            pod: pod.id.clone(),
            version: pod.version.clone(),
            replica_set: owner.uid.clone(),
            deployment: deployment.id.clone(),
            note,
        };
        self.displace(pod, Verb::Detach, pod.basis(), operation);
    }

    fn may_patch(&mut self, pod: &Pod) -> bool {
        self.show_complaint(pod, Verb::Detach);
        self.may_call(&pod.id.uid, Verb::Detach, &pod.basis())
    }

    /// Whether a detached pod's replacement is Available. If not, the pod is held.
    pub fn is_replaced(&mut self, pod: &Pod, note: &DetachAnnotation) -> bool {
        let Some(deployment) = self.snapshot.workload_of(pod).filter(|_| pod.is_serving()) else { return true };
        match self.ledger.cover(self.snapshot, deployment, pod, note, self.now) {
            ReplacementStatus::Replaced => return true,
            ReplacementStatus::Maturing(time) => self.wake_at(time),
            ReplacementStatus::Lacking => {}
        }
        self.hold(pod, pending(self, deployment));
        false
    }

    /// Hands back each detached pod of the node that must not stay so. Returns whether none is detached any more.
    pub fn tend_detached(&mut self, node: &Node) -> bool {
        let mut settled = true;
        for pod in self.snapshot.pods_on(&node.name).filter(|pod| pod.is_live()) {
            let replacement = self.record_for(&pod.id).map(|record| record.replacement);
            match pod.detachment.as_deref() {
                Some(detachment) if detachment.note.drain == self.drain().id || self.state().phase.is_draining() => {
                    self.outlook.groups.extend(groups_of(self.snapshot, pod));
                    self.tend(pod, node, detachment);
                    settled &= self.is_stranded(pod, detachment);
                }
                None if replacement.is_some_and(Replacement::is_under_way) => settled &= self.close_attempt(pod, node),
                _ => {}
            }
        }
        settled
    }

    /// It has its label back, but its ReplicaSet is gone. From here on it is a pod like any other.
    pub fn is_stranded(&self, pod: &Pod, Detachment { note, stage }: &Detachment) -> bool {
        *stage == DetachStage::Offered
            && self
                .snapshot
                .workload_of(pod)
                .and_then(|it| replace_first::home(self.snapshot, it, note))
                .is_none()
    }

    /// For a pod that is not detached, though its record says that it might be. Returns whether that is settled.
    fn close_attempt(&mut self, pod: &Pod, node: &Node) -> bool {
        if self.is_unsettled(&pod.id.uid, Verb::Detach, &pod.basis()) {
            return false;
        }
        let was_detaching = self
            .record_for(&pod.id)
            .is_some_and(|record| record.replacement == Replacement::Detaching);
        if let (true, Some(CallResult::Refused(message))) =
            (was_detaching, self.memo.attempts.result(&pod.id.uid, Verb::Detach))
        {
            self.abandon(pod, message.clone());
        }
        let goes_on = was_detaching && self.reason_to_stop(pod).is_none() && self.replacer(pod, node).is_ok();
        if !goes_on {
            self.record_of(&pod.id, PodEvent::PodHandedBack {});
        }
        !goes_on
    }

    fn abandon(&mut self, pod: &Pod, message: String) {
        let deployment = self.snapshot.workload_of(pod).filter(|it| !self.drain().abandoned.contains(&it.id.uid));
        let Some(deployment) = deployment else { return };
        let warning =
            format!("Pods of {}/{} are not replaced first: {message}", deployment.namespace, deployment.id.name);
        self.record_of_drain(DrainEvent::ReplaceFirstAbandoned { deployment: deployment.id.clone(), message });
        self.warn(WarningCode::ReplaceFirstAbandoned, warning);
    }

    fn reason_to_stop(&self, pod: &Pod) -> Option<HandBackReason> {
        if !self.is_at_work() {
            return Some(HandBackReason::DrainStopped);
        }
        let record = self.record_for(&pod.id)?;
        (record.found.verdict.action != PodAction::Evict).then_some(HandBackReason::PodStays)
    }

    fn tend(&mut self, pod: &Pod, node: &Node, Detachment { note, stage }: &Detachment) {
        if self.ledger.is_evicting(&pod.id.uid) && self.memo.attempts.failures(&pod.id.uid, Verb::Evict) == 0 {
            return self.wake_soon();
        }
        let replacement = self.record_for(&pod.id).map(|record| record.replacement);
        let deployment = self.snapshot.workload_of(pod);
        if *stage == DetachStage::Detached && replacement != Some(Replacement::HandingBack) {
            let in_deployment = deployment.and_then(|it| replace_first::reason_to_hand_back(self.snapshot, it, note));
            let Some(reason) = self.reason_to_stop(pod).or(in_deployment) else { return };
            if self.finishes_instead(pod, node, note) {
                return;
            }
            if replacement.is_some() {
                self.record_of(&pod.id, PodEvent::HandBackRequested { reason });
            }
            let failure = deployment.and_then(|it| replace_first::home(self.snapshot, it, note)?.failure.as_ref());
            if let (HandBackReason::ReplicaFailure, Some(failure)) = (reason, failure) {
                self.abandon(pod, failure.to_string());
            }
        } else if replacement == Some(Replacement::Detaching) {
            // Somebody has put the label back by hand.
            self.record_of(&pod.id, PodEvent::HandBackRequested { reason: HandBackReason::PodStays });
        }
        self.hand_back(pod, note, *stage);
    }

    /// With the replacement Available, the ReplicaSet would have one pod too many, and might delete a bystander.
    fn finishes_instead(&mut self, pod: &Pod, node: &Node, note: &DetachAnnotation) -> bool {
        let state = self.state();
        let may_evict = self.may_still_evict()
            && node.marks.marked_by() == Some(self.drain().id)
            && (state.phase != NodePhase::DelayWait || node.delays.is_empty())
            && self
                .record_for(&pod.id)
                .is_some_and(|record| record.found.verdict.action == PodAction::Evict)
            && self.memo.attempts.failures(&pod.id.uid, Verb::Evict) == 0;
        let is_replaced = |it| self.ledger.cover(self.snapshot, it, pod, note, self.now) == ReplacementStatus::Replaced;
        if !may_evict || !self.snapshot.workload_of(pod).is_some_and(is_replaced) {
            return false;
        }
        match self.ledger.clearance(self.snapshot, pod, self.request.floor()) {
            Clearance::Go => self.evict(pod),
            Clearance::Busy(cause) => self.hold(pod, cause),
            _ => return false,
        }
        true
    }

    fn hand_back(&mut self, pod: &Pod, note: &DetachAnnotation, stage: DetachStage) {
        if !self.is_stranded(pod, &Detachment { note: note.clone(), stage }) {
            self.hold(pod, Cause::HandingBack {});
        }
        // The ReplicaSet would delete the replacement, and an eviction that lands after all would take this pod too.
        if stage == DetachStage::Detached && self.ledger.is_evicting(&pod.id.uid) {
            return self.wake_soon();
        }
        if stage == DetachStage::Offered || !self.may_patch(pod) {
            return;
        }
        let (id, version) = (pod.id.clone(), pod.version.clone());
        let operation = if stage == DetachStage::Detached {
            // Only an owner that the pod has now: naming a deleted one would have the pod collected.
            let deployment = pod
                .owner
                .clone()
                .filter(|owner| owner.kind == OwnerKind::Deployment)
                .map(|owner| owner.uid);
            // The drain that is taking the node over must not evict it meanwhile.
            self.ledger.debit_surge(self.snapshot, pod, self.rank());
            Operation::Offer { pod: id, version, hash: note.hash.clone(), deployment }
        } else {
            Operation::Forget {
                pod: id,
                version,
                deployment: self.snapshot.workload_of(pod).map(|it| it.id.uid.clone()),
            }
        };
        self.change(&pod.id.uid, Verb::Detach, pod.basis(), operation);
    }
}

pub fn pending(visit: &Visit<'_>, deployment: &Workload) -> Cause {
    // Replacements that are simply starting are one blocker, however many Deployments they belong to.
    match unready_of(visit.snapshot, deployment).filter(|unready| unready.message.is_some()) {
        Some(unready) => Cause::ReplacementPending { workload: Some(deployment.into()), unready: Some(unready) },
        None => Cause::ReplacementPending { workload: None, unready: None },
    }
}
