//! Every way for a node to end other than `done`, and the clean-up that comes first.

use super::visit::Visit;
use crate::{
    blocker::Cause,
    drain::{
        DesiredState, NodePhase, NodeSet, Outcome, PodRecord,
        event::{NodeEvent, WarningCode},
    },
    duration::Duration,
    marks::{Marks, Owned},
    request::{Mode, OnFailure, PodAction},
    snapshot::Node,
};

/// How long a drain's end waits for a clean-up that the cluster refuses. Ebbtide goes on trying afterwards.
pub const CLEANUP_DEADLINE: Duration = Duration::seconds(30);

impl Visit<'_> {
    /// Records whose the node is, by its annotation.
    pub fn follow_marks(&mut self, node: &Node) {
        let state = self.state();
        match node.marks.annotation {
            _ if !state.is_held() || state.ownership.handed_over_to().is_some() => {}
            Some(claim) if claim.drain == self.drain().id && state.ownership.marks() == Some(claim.owned) => {}
            Some(claim) if claim.drain == self.drain().id => self.record(NodeEvent::NodeMarked(claim.owned)),
            Some(claim) if state.ownership.marks().is_some() || self.successor == Some(claim.drain) => {
                self.record(NodeEvent::NodeHandedOver { to: claim.drain });
                self.end(Outcome::Cancelled, format!("drain {} took the node over", claim.drain));
            }
            None if state.ending.is_some() => {}
            None if state.phase == NodePhase::Done && self.is_rolling() => self.end_by_hand(Outcome::Released),
            None if state.ownership.marks().is_some() && !state.phase.has_ended() => {
                self.end_by_hand(Outcome::Cancelled)
            }
            _ => {}
        }
    }

    pub fn look_for_an_end(&mut self, node: Option<&Node>) {
        let (drain, state) = (self.drain(), self.state());
        if state.phase.has_ended() || state.ending.is_some() {
            return;
        }
        if drain.wish == DesiredState::Cancel {
            self.end(Outcome::Cancelled, "the drain was cancelled".into());
        } else if state.phase == NodePhase::Queued && drain.is_halted() {
            self.end(Outcome::Cancelled, "the drain stopped after a failure".into());
        } else if let Some(record) =
            self.refused_pod().filter(|_| node.is_some() && state.phase != NodePhase::Cordoning)
        {
            let (pod, reason) = (&record.pod, record.found.verdict.reason);
            let reason = format!("pod {pod} turned up, and {}; set pods.{reason} to say what to do", reason.explain());
            self.end(Outcome::Failed, reason);
        } else {
            self.check_timeout();
        }
    }

    pub fn refused_pod(&self) -> Option<&PodRecord> {
        let refused = |record: &&PodRecord| record.found.verdict.action == PodAction::Refuse;
        self.state()
            .pods
            .values()
            .map(Box::as_ref)
            .filter(refused)
            .find(|record| record.remains() && !record.is_leaving())
    }

    fn end(&mut self, outcome: Outcome, reason: String) {
        if !self.state().phase.has_ended() && self.state().ending.is_none() {
            self.record(NodeEvent::NodeEnding { outcome, reason, by_hand: false });
        }
    }

    fn end_by_hand(&mut self, outcome: Outcome) {
        let reason = "its annotation ebbtide/drain was removed".into();
        self.record(NodeEvent::NodeEnding { outcome, reason, by_hand: true });
    }

    /// Undoes what the outcome calls for, and then ends the node. `node` is absent while it cannot be seen, or still
    /// has pods to hand back.
    pub fn clean_up(&mut self, node: Option<&Node>, outcome: Outcome) {
        let clean = node.is_some_and(|node| self.undo_marks(node, outcome));
        if let Some(message) = self.snapshot.problem().filter(|_| self.drain().state.has_ended()) {
            self.wait(Cause::ClusterUnreachable { message: message.into() });
        }
        if !self.snapshot.is_current() {
            self.wake_soon();
        }
        let began = *self.memo.cleanup_began.get_or_insert(self.now);
        // A node that shows as released must really be back in service, so a release never gives up.
        let overdue = outcome != Outcome::Released && self.has_reached(began + CLEANUP_DEADLINE);
        if !(clean || overdue) || self.memo.attempts.any_in_flight() {
            return;
        }
        if !clean {
            let cause = self.snapshot.problem().or(self.memo.attempts.any_complaint());
            let cause = cause.unwrap_or("the cluster did not confirm it");
            self.warn(
                WarningCode::CleanupIncomplete,
                format!("The clean-up is incomplete, and is still tried: {cause}"),
            );
        } else if self.state().ownership.marks().is_some() && !self.keeps_marks(outcome) {
            self.record(NodeEvent::NodeUnmarked {});
        }
        self.memo.cleanup_began = None;
        self.enter(outcome.phase());
    }

    fn keeps_marks(&self, outcome: Outcome) -> bool {
        outcome == Outcome::Failed && self.request.on_failure == OnFailure::KeepCordon
    }

    fn undo_marks(&mut self, node: &Node, outcome: Outcome) -> bool {
        let is_ours = node.marks.marked_by() == Some(self.drain().id);
        if is_ours && self.successor.is_some() {
            // The marks pass to the later drain, and must not come off in between.
            return false;
        }
        let owned = match node.marks.annotation {
            Some(claim) => is_ours.then_some(claim.owned),
            // After the drain's end anybody may have used the node, so only the annotation proves what is Ebbtide's.
            None if self.drain().state.has_ended() => None,
            None if self.state().ending.is_some_and(|ending| ending.by_hand) => self.state().ownership.marks(),
            // The clean-up itself may have removed the annotation, and a cordon since then is somebody else's.
            None => self.state().ownership.marks().map(|_| Owned::default()),
        };
        let marks = match owned {
            Some(_) if self.keeps_marks(outcome) => Marks { queued: None, ..node.marks.clone() },
            Some(owned) => node.marks.without(owned),
            None => node.marks.clone(),
        };
        self.bears(node, marks)
    }

    /// Whether the drain is a rolling one that is still under way.
    pub fn is_rolling(&self) -> bool {
        self.request.mode == Mode::Rolling && !self.drain().state.has_ended()
    }

    /// An ended node keeps its slot in a rolling drain until it has been released and is Ready.
    pub fn await_return(&mut self, node: Option<&Node>) {
        if !self.is_rolling() || !self.drain().set(NodeSet::Out).contains(&self.index) {
            return;
        }
        match self.state().phase {
            NodePhase::Done => self.wait(Cause::AwaitingRelease {}),
            NodePhase::Failed => self.wait(Cause::FailedNodeOut {}),
            _ if !self.snapshot.is_current() => {}
            _ if node.is_none_or(|node| node.ready) => self.record(NodeEvent::NodeReturned {}),
            _ => self.wait(Cause::NodeNotReady {}),
        }
    }

    /// Takes off what a late call or an unfinished clean-up left on a node that has ended.
    pub fn tidy(&mut self, node: &Node) {
        let outcome = match self.state().phase {
            phase if !phase.has_ended() => return,
            // Nobody could release it any more.
            _ if self.state().ownership.handed_over_to().is_some() => Outcome::Cancelled,
            NodePhase::Done => return,
            NodePhase::Failed => Outcome::Failed,
            _ => Outcome::Cancelled,
        };
        if node.marks.marked_by() == Some(self.drain().id) {
            self.undo_marks(node, outcome);
        }
    }
}
