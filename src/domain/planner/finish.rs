//! The last waits, and the fresh reads without which no node counts as done or gone.

use super::visit::Visit;
use crate::domain::{
    blocker::Cause,
    call::Inspection,
    cluster::Node,
    drain::{NodePhase, PodState},
    duration::Duration,
    event::WarningCode,
    names::some_of,
};

impl Visit<'_> {
    pub fn is_finished(&mut self, node: &Node) -> bool {
        let since = self.state().since;
        let delays = if self.request.delay_timeout == Duration::ZERO { &[][..] } else { &node.delays };
        if !delays.is_empty() && !self.has_reached(since + self.request.delay_timeout) {
            self.wait(Cause::DelayAnnotation { annotations: delays.to_vec() });
        }
        // While the cordon was lifted, the scheduler may have chosen the node for a pod that is not bound yet.
        let settled = self.state().cordon_restored_at.is_none_or(|time| self.has_reached(time + self.request.settle));
        if !settled || !self.outlook.waits.is_empty() || !self.is_confirmed(Self::shows_drained) {
            return false;
        }
        if !delays.is_empty() {
            self.warn(
                WarningCode::DelayAnnotation,
                format!("The annotation {} outlasted delay_timeout", some_of(delays)),
            );
        }
        true
    }

    fn shows_drained(&self, Inspection { node, pods }: &Inspection) -> bool {
        let is_ours =
            |node: &Node| node.uid == self.state().target.uid && node.marks.claimed_by() == Some(self.drain().id);
        let mut states = pods.iter().map(|pod| self.record_for(&pod.id).map(|record| record.state()));
        node.as_ref().is_some_and(|node| is_ours(node) && node.marks.cordoned)
            && states.all(|state| matches!(state, Some(PodState::Left | PodState::Unconfirmed)))
    }

    /// The watch lacks the node, but it may only be behind the read that the request was checked against.
    pub fn confirm_gone(&mut self) {
        let state = self.state();
        if (state.phase.has_ended() && state.ending.is_none()) || self.memo.attempts.any_in_flight() {
            return;
        }
        let uid = state.target.uid.clone();
        if self.is_confirmed(|_, inspection| inspection.node.as_ref().is_none_or(|node| node.uid != uid)) {
            self.enter(NodePhase::Gone);
        }
    }
}
