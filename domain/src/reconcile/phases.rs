//! A node's way from `queued` to `done`.

use super::visit::Visit;
use crate::{
    blocker::Cause,
    call::Verb,
    drain::{NodePhase, event::NodeEvent},
    duration::Duration,
    request::Mode,
    snapshot::{Node, TaintEffect},
};

impl Visit<'_> {
    pub fn advance(&mut self, node: &Node) {
        let id = self.drain().id;
        if self.state().phase == NodePhase::Queued {
            let effect = match self.request.mode {
                Mode::Retire => TaintEffect::NoSchedule,
                // Somewhere has to take the pods, and in the end that is every node.
                Mode::Rolling => TaintEffect::PreferNoSchedule,
            };
            self.bears(node, node.marks.queued_for(id, effect));
            return;
        }
        let marked = self.keep_cordoned(node);
        // A label that is still on its way holds up nothing but the end.
        if !node.marks.cordoned || node.marks.marked_by() != Some(id) {
            return;
        }
        self.delete_named_pods(node);
        while let Some(next) = self.work(node, marked) {
            self.enter(next);
        }
    }

    /// Does what the current phase calls for, and returns the next phase if it is time for one.
    fn work(&mut self, node: &Node, marked: bool) -> Option<NodePhase> {
        use NodePhase::*;
        let remains = |critical| self.state().pods.values().any(|pod| pod.remains() && pod.found.critical == critical);
        match (self.state().phase, remains(false), remains(true)) {
            (Cordoning, ..) => Some(DelayWait),
            // A refused pod ends the node at the next visit, and until then nothing may move.
            _ if self.refused_pod().is_some() => {
                self.wake_at(self.now);
                None
            }
            (DelayWait, ..) => (self.state().forced || self.delay_is_over(node)).then_some(EvictingNonCritical),
            (EvictingNonCritical, false, _) | (Finishing, false, true) => Some(EvictingCritical),
            (EvictingCritical | Finishing, true, _) => Some(EvictingNonCritical),
            (EvictingCritical, false, false) => Some(Finishing),
            (phase @ (EvictingNonCritical | EvictingCritical), ..) => {
                self.move_pods(node, phase == EvictingCritical);
                None
            }
            (Finishing, ..) => (marked && self.is_finished(node)).then_some(Done),
            _ => None,
        }
    }

    fn keep_cordoned(&mut self, node: &Node) -> bool {
        let lifted = self.state().phase != NodePhase::Cordoning && !node.marks.cordoned;
        let first_try = self.memo.attempts.failures(&node.uid, Verb::Mark) == 0;
        let calls_before = self.calls.len();
        let cordoned = node.marks.cordoned_for(self.drain().id);
        let marks = if self.serves_balancer(node) { cordoned } else { cordoned.out_of_balancers() };
        let marked = self.bears(node, marks);
        if lifted && first_try && self.calls.len() > calls_before {
            self.record(NodeEvent::CordonRestored {});
        }
        marked
    }

    /// Whether taking the node out of the load balancers would cut off a pod that still serves.
    pub fn serves_balancer(&self, node: &Node) -> bool {
        node.marks.balancer_label.is_none()
            && self.snapshot.pods_on(&node.name).any(|pod| self.snapshot.is_local_backend(pod))
    }

    fn delay_is_over(&mut self, node: &Node) -> bool {
        let settled = self.state().since + self.request.settle;
        if node.delays.is_empty() || self.request.delay_timeout == Duration::ZERO {
            let is_settled = self.has_reached(settled);
            if !is_settled {
                self.move_pods(node, false);
                (self.outlook.waits, self.outlook.queueing) = (vec![(Cause::Settling {}, None)], Vec::new());
            }
            return is_settled;
        }
        let annotations = node.delays.clone();
        let timed_out = self.has_reached(settled + self.request.delay_timeout);
        if timed_out {
            self.record(NodeEvent::DelayTimedOut { annotations });
        } else {
            self.wait(Cause::DelayAnnotation { annotations });
        }
        timed_out
    }
}
