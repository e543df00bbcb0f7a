//! The last waits, and the fresh reads without which no node counts as done or gone.

use jiff::Timestamp;

use super::visit::Visit;
use crate::{
    blocker::Cause,
    call::Inspection,
    drain::{
        NodePhase, PodRecord, PodState,
        event::{PodEvent, WarningCode},
    },
    duration::Duration,
    names::{Name, PodRef, some_of},
    rules::PodReason,
    snapshot::Node,
};

impl Visit<'_> {
    pub fn is_finished(&mut self, node: &Node) -> bool {
        // A forced node has had its time.
        let since = if self.state().forced { Timestamp::MIN } else { self.state().since };
        let delays = if self.request.delay_timeout == Duration::ZERO { &[][..] } else { &node.delays };
        if !delays.is_empty() && !self.has_reached(since + self.request.delay_timeout) {
            self.wait(Cause::DelayAnnotation { annotations: delays.to_vec() });
        }
        let volumes = self.lingering_volumes(node);
        if !volumes.is_empty() && !self.has_reached(since + self.request.detach_timeout) {
            self.wait(Cause::VolumesAttached { volumes: volumes.clone() });
        }
        // While the cordon was lifted, the scheduler may have chosen the node for a pod that is not bound yet.
        let settled = self
            .state()
            .cordon_restored_at
            .is_none_or(|time| self.has_reached(time + self.request.settle));
        // A pod that is to be left may still fall to an eviction that was sent before.
        let is_asking = self.state().pods.values().any(|record| self.is_being_asked(&record.pod));
        if !settled || is_asking || !self.outlook.waits.is_empty() || !self.is_confirmed(Self::shows_drained) {
            return false;
        }
        if !delays.is_empty() {
            self.warn(
                WarningCode::DelayAnnotation,
                format!("The annotation {} outlasted delay_timeout", some_of(delays)),
            );
        }
        if !volumes.is_empty() {
            self.warn(WarningCode::VolumesAttached, format!("The volume {} is still attached", some_of(volumes)));
        }
        if self.serves_balancer(node) {
            let message = "The node stays in the load balancers: a pod that was left on it serves a Service with \
                           externalTrafficPolicy Local";
            self.warn(WarningCode::BalancerLabelWithheld, message.into());
        }
        true
    }

    /// The attached volumes of pods that went. One that a pod which stays also uses will never detach.
    fn lingering_volumes(&self, node: &Node) -> Vec<Name> {
        let is_lingering = |volume: &&Name| {
            let users = || {
                self.state()
                    .pods
                    .values()
                    .map(Box::as_ref)
                    .filter(|record| record.found.volumes.contains(volume))
            };
            let stays = |it: &PodRecord| it.state() == PodState::Left && it.found.verdict.reason != PodReason::Finished;
            users().next().is_some() && !users().any(stays)
        };
        let mut volumes: Vec<Name> = self.snapshot.attached_volumes(&node.name).filter(is_lingering).cloned().collect();
        volumes.sort();
        volumes
    }

    fn shows_drained(&self, Inspection { node, pods }: &Inspection) -> bool {
        let is_ours =
            |node: &Node| node.uid == self.state().target.uid && node.marks.marked_by() == Some(self.drain().id);
        let mut states = pods
            .iter()
            .filter(|pod| pod.placeholder.is_none())
            .map(|pod| self.record_for(&pod.id).map(|record| record.state()));
        node.as_ref().is_some_and(|node| is_ours(node) && node.marks.cordoned)
            && states.all(|state| matches!(state, Some(PodState::Left | PodState::Unconfirmed)))
    }

    /// The watch lacks the node, but it may only be behind the read that the request was checked against.
    pub fn confirm_gone(&mut self) {
        let state = self.state();
        let is_awaited = state.phase.awaits_release() && self.is_rolling();
        if (state.phase.has_ended() && state.ending.is_none() && !is_awaited) || self.memo.attempts.any_in_flight() {
            return;
        }
        let uid = state.target.uid.clone();
        if self.is_confirmed(|_, inspection| inspection.node.as_ref().is_none_or(|node| node.uid != uid)) {
            let remaining: Vec<PodRef> =
                self.state().pods.values().filter(|it| it.remains()).map(|it| it.pod.clone()).collect();
            for pod in remaining {
                let event = match self.snapshot.pod(&pod.uid) {
                    Some(found) => PodEvent::PodUnconfirmed { finalizers: found.finalizers.to_vec() },
                    None => PodEvent::PodGone {},
                };
                self.record_of(&pod, event);
            }
            self.enter(NodePhase::Gone);
        }
    }
}
