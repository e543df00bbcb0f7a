//! A node's way from `queued` to `done`.

use super::visit::Visit;
use crate::domain::{
    blocker::Cause,
    call::Verb,
    cluster::{Node, TaintEffect},
    drain::{NodePhase, Outcome},
    duration::Duration,
    event::NodeEvent,
    request::PodAction,
};

impl Visit<'_> {
    pub fn advance(&mut self, node: &Node) {
        let id = self.drain().id;
        if self.state().phase == NodePhase::Queued {
            self.bears(node, node.marks.queued_for(id, TaintEffect::NoSchedule));
            return;
        }
        let marked = self.keep_cordoned(node);
        // A label that is still on its way holds up nothing but the end.
        if !node.marks.cordoned || node.marks.claimed_by() != Some(id) || self.fail_on_refused_pod() {
            return;
        }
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
            (DelayWait, ..) => self.delay_is_over(node).then_some(EvictingNonCritical),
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
        let marked = self.bears(node, node.marks.cordoned_for(self.drain().id).out_of_balancers());
        if lifted && first_try && self.calls.len() > calls_before {
            self.record(NodeEvent::CordonRestored {});
        }
        marked
    }

    fn fail_on_refused_pod(&mut self) -> bool {
        let mut remaining = self.state().pods.values().filter(|record| record.remains());
        let Some(record) = remaining.find(|record| record.found.verdict.action == PodAction::Refuse) else {
            return false;
        };
        let (pod, reason) = (&record.pod, record.found.verdict.reason);
        let reason = format!("pod {pod} turned up, and {}; set pods.{reason} to say what to do", reason.explain());
        self.record(NodeEvent::NodeEnding { outcome: Outcome::Failed, reason });
        true
    }

    fn delay_is_over(&mut self, node: &Node) -> bool {
        let settled = self.state().since + self.request.settle;
        if node.delays.is_empty() || self.request.delay_timeout == Duration::ZERO {
            return self.has_reached(settled);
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
