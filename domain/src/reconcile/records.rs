//! Keeps the history of a node's pods up to date with what is observed and answered.

use super::visit::Visit;
use crate::{
    call::{CallResult, Verb},
    drain::{
        Departure, PodOverride, PodRecord,
        event::{Found, PodEvent, WarningCode},
    },
    names::{PodRef, some_of},
    request::PodAction,
    rules::{PodReason, Rules, Verdict},
    snapshot::{Node, Pod},
};

impl Visit<'_> {
    pub fn record_pods(&mut self, node: &Node) {
        let (snapshot, request) = (self.snapshot, self.request.clone());
        let rules = Rules { request: &request, scratch_volumes: &self.policy.scratch_volumes, snapshot, now: self.now };
        for pod in snapshot.pods_on(&node.name) {
            self.judge(&rules, pod, node);
            self.record_answer(&pod.id);
            self.record_termination(pod);
        }
        let records = self.state().pods.values().filter(|record| record.departure != Departure::Gone);
        let vanished: Vec<PodRef> = records
            .map(|record| &record.pod)
            .filter(|pod| snapshot.pod(&pod.uid).is_none())
            .cloned()
            .collect();
        for pod in vanished {
            // Its answer says whether the pod went at Ebbtide's request.
            if !self.is_being_asked(&pod) {
                self.record_answer(&pod);
                self.record_of(&pod, PodEvent::PodGone {});
                self.memo.attempts.forget(&pod.uid, Verb::Detach);
            }
        }
    }

    pub fn record_for(&self, pod: &PodRef) -> Option<&PodRecord> {
        self.state().pods.get(&pod.uid).map(Box::as_ref)
    }

    fn judge(&mut self, rules: &Rules<'_>, pod: &Pod, node: &Node) {
        if let Some(until) = pod.consent.protected_until.filter(|until| *until < jiff::Timestamp::MAX) {
            self.has_reached(until);
        }
        let Some(record) = self.record_for(&pod.id) else {
            let verdict = match rules.judge(pod, node) {
                // Also one that would be waited for: a forced node would delete it, and its successors for good.
                Verdict { action: PodAction::Evict | PodAction::Wait, .. }
                    if rules.comes_back(pod, node) && self.is_successor(pod) =>
                {
                    Verdict::leave(PodReason::Successor)
                }
                verdict => verdict,
            };
            let found = Found {
                verdict,
                critical: pod.critical,
                owner: pod.owner.clone(),
                volumes: self.snapshot.volume_names(pod),
            };
            return self.record_of(&pod.id, PodEvent::PodFound(found));
        };
        // A pod that is shutting down finishes before it is gone, and must not count as left for that.
        let is_final = record.is_leaving()
            || (pod.is_terminating() && record.found.verdict.action != PodAction::Leave)
            || record.found.verdict.reason == PodReason::Successor;
        let verdict = match record.overridden {
            Some(PodOverride::Skip) => Verdict::leave(PodReason::Skipped),
            Some(PodOverride::Force) => Verdict { action: PodAction::Evict, reason: PodReason::Forced },
            None if is_final => record.found.verdict,
            None => rules.judge(pod, node),
        };
        if verdict != record.found.verdict {
            self.record_of(&pod.id, PodEvent::PodJudged(verdict));
        }
    }

    /// Whether `pod` came in place of one that was evicted here: one of its controller's, or else of its name.
    fn is_successor(&self, pod: &Pod) -> bool {
        self.state()
            .pods
            .values()
            .filter(|record| record.was_asked())
            .any(|record| match &pod.owner {
                Some(owner) => record.found.owner.as_ref() == Some(owner),
                None => (&record.pod.namespace, &record.pod.name) == (&pod.id.namespace, &pod.id.name),
            })
    }

    pub fn is_being_asked(&self, pod: &PodRef) -> bool {
        [Verb::Evict, Verb::Delete]
            .into_iter()
            .any(|verb| self.memo.attempts.is_in_flight(&pod.uid, verb))
    }

    fn record_answer(&mut self, pod: &PodRef) {
        let departure = self.record_for(pod).map(|record| record.departure);
        let deleted = self.memo.attempts.result(&pod.uid, Verb::Delete) == Some(&CallResult::Done);
        let event = match (departure, self.memo.attempts.result(&pod.uid, Verb::Evict)) {
            (Some(Departure::Asked | Departure::Refused), _) if deleted => PodEvent::DeletionAccepted {},
            (Some(Departure::Asked | Departure::Refused), Some(CallResult::Done)) => PodEvent::EvictionAccepted {},
            (Some(Departure::Asked), Some(CallResult::Refused(message) | CallResult::NoAllowance(message)))
                if self.record_for(pod).is_some_and(|it| !it.deleted) =>
            {
                PodEvent::EvictionRefused { message: message.clone() }
            }
            _ => return,
        };
        self.record_of(pod, event);
    }

    fn record_termination(&mut self, pod: &Pod) {
        let (Some(deadline), Some(record)) = (pod.deadline, self.record_for(&pod.id)) else { return };
        if !record.remains() || self.is_being_asked(&pod.id) {
            return;
        }
        if !record.is_leaving() {
            self.record_of(&pod.id, PodEvent::PodTerminating {});
        }
        if self.has_reached(deadline + self.request.stuck_timeout) {
            self.record_of(&pod.id, PodEvent::PodUnconfirmed { finalizers: pod.finalizers.to_vec() });
            let holder = match &*pod.finalizers {
                [] => "its kubelet has not confirmed that it stopped".into(),
                finalizers => format!("it has the finalizer {}", some_of(finalizers)),
            };
            self.warn(WarningCode::PodUnconfirmed, format!("Pod {} is past its deletion time: {holder}", pod.id));
        }
    }
}
