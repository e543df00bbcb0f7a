//! One look at one node of one drain. The sibling modules add the steps that a visit can take.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Policy,
    attempts::{Attempts, Gate, SeenVersions},
    pending::PendingChanges,
};
use crate::{
    blocker::{Cause, CauseAndPod},
    call::{Action, Call, CallId, CallResult, Inspection, Operation, Verb},
    capacity::Backoffs,
    drain::{
        DesiredState, Drain, DrainState, NodeIndex, NodePhase, NodeState,
        event::{DrainEvent, Event, NodeEvent, PodEvent, Warning, WarningCode},
    },
    duration::Duration,
    ledger::Ledger,
    marks::Marks,
    names::{DrainId, PodRef, Uid},
    request::DrainRequest,
    snapshot::{Node, Pod, Snapshot},
};

/// What is remembered of a node from one visit to the next.
#[derive(Debug, Default)]
pub struct NodeScratch {
    pub attempts: Attempts,
    pub inspection: Option<Box<Inspection>>,
    pub inspection_asked_at: Option<Timestamp>,
    pub waits: Vec<CauseAndPod>,
    pub published_at: Option<Timestamp>,
    pub cleanup_began: Option<Timestamp>,
}

impl NodeScratch {
    pub fn answered(&mut self, call_id: &CallId, result: CallResult, now: Timestamp) {
        let result = match result {
            // If this one does not settle the matter, the next is due after a backoff or a change.
            CallResult::Inspected(inspection) => {
                self.inspection = Some(inspection);
                CallResult::Outdated
            }
            other => other,
        };
        self.attempts.answered(&call_id.subject, call_id.verb, result, now);
    }
}

/// What a node waits for, and so what should bring the next visit.
#[derive(Default)]
pub struct Outlook {
    pub waits: Vec<CauseAndPod>,
    /// For each wait that is only for a turn behind an earlier node, when that node last used the allowance.
    pub queueing: Vec<Timestamp>,
    pub groups: Vec<Uid>,
    pub wake: Option<Timestamp>,
}

pub struct Visit<'a> {
    pub journal: &'a mut PendingChanges,
    pub memo: &'a mut NodeScratch,
    pub snapshot: &'a Snapshot,
    pub ledger: &'a mut Ledger,
    pub backoffs: &'a mut Backoffs,
    /// How many placeholders the cluster's other drains leave for this one.
    pub placeholder_room: usize,
    pub policy: &'a Policy,
    pub calls: &'a mut Vec<Call>,
    pub request: Arc<DrainRequest>,
    pub index: NodeIndex,
    pub successor: Option<DrainId>,
    pub now: Timestamp,
    pub outlook: Outlook,
}

impl Visit<'_> {
    pub fn run(mut self) -> Outlook {
        let target = self.state().target.clone();
        let node = self.snapshot.node(&target.uid).filter(|_| self.snapshot.is_current());
        if let Some(node) = node {
            self.follow_marks(node);
            if self.state().phase.is_draining() {
                self.record_pods(node);
            }
        }
        self.look_for_an_end(node);
        // Pods are handed back before any uncordon, or their replacements could land here.
        let uncluttered = node.filter(|node| self.tend_detached(node));
        node.into_iter().for_each(|node| self.reserve(node));
        match (node, uncluttered) {
            (Some(node), _) if self.is_at_work() => self.advance(node),
            (_, Some(node)) if self.state().ending.is_none() => self.tidy(node),
            (None, _) if self.snapshot.is_current() => self.confirm_gone(),
            _ => {}
        }
        if let Some(drain) = self.successor {
            self.wait(Cause::YieldingToDrain { drain });
        }
        if let Some(outcome) = self.state().ending.map(|ending| ending.outcome) {
            self.clean_up(uncluttered, outcome);
        }
        if self.state().phase.has_ended() && self.state().ending.is_none() {
            self.outlook.waits.clear();
            self.await_return(node);
        }
        self.keep_clock();
        // A fresh read that was not used at once is fresh no longer.
        self.memo.inspection = None;
        let due = self
            .journal
            .publish(Some(self.index), &self.outlook.waits, &mut self.memo.published_at, self.now);
        due.into_iter().for_each(|due| self.wake_at(due));
        self.memo.waits = std::mem::take(&mut self.outlook.waits);
        self.outlook
    }

    pub fn drain(&self) -> &Drain {
        self.journal.drain()
    }

    pub fn state(&self) -> &NodeState {
        self.drain().node(self.index)
    }

    /// Whether the node is to be taken further.
    pub fn is_at_work(&self) -> bool {
        !self.state().phase.has_ended()
            && self.state().ending.is_none()
            && self.successor.is_none()
            && self.drain().wish == DesiredState::Run
    }

    /// Whether the node and the drain still show as running, so that an eviction may be sent.
    pub fn may_still_evict(&self) -> bool {
        self.state().phase.is_draining() && self.successor.is_none() && self.drain().state == DrainState::Running
    }

    pub fn record_of_drain(&mut self, event: DrainEvent) {
        self.journal.record(Event::Drain(event), self.now);
    }

    pub fn record(&mut self, event: NodeEvent) {
        self.journal.record(Event::Node(self.state().target.name.clone(), event), self.now);
    }

    pub fn record_of(&mut self, pod: &PodRef, event: PodEvent) {
        self.journal
            .record(Event::Pod(self.state().target.name.clone(), pod.clone(), event), self.now);
    }

    pub fn enter(&mut self, phase: NodePhase) {
        self.record(NodeEvent::NodePhaseChanged { phase });
        self.outlook.queueing.clear();
        self.outlook.waits.clear();
        // Else the alarm of its timeout would keep its memo for as long.
        if phase == NodePhase::Done {
            self.wake_at(self.now);
        }
    }

    pub fn warn(&mut self, code: WarningCode, message: String) {
        let warning = Warning { code, node: Some(self.state().target.name.clone()), message };
        self.record_of_drain(DrainEvent::WarningRaised(warning));
    }

    pub fn wait(&mut self, cause: Cause) {
        self.outlook.waits.push((cause, None));
    }

    pub fn hold(&mut self, pod: &Pod, cause: Cause) {
        self.note_queueing(pod, &cause);
        self.outlook.waits.push((cause, Some(pod.id.clone())));
    }

    pub fn wake_at(&mut self, time: Timestamp) {
        self.outlook.wake = Some(self.outlook.wake.map_or(time, |known| known.min(time)));
    }

    /// Whether `time` has come. If not, the node is visited again when it has.
    pub fn has_reached(&mut self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake_at(time);
        }
        self.now >= time
    }

    /// Whether a call makes sense now. If not, the node is visited again when it does.
    pub fn may_call(&mut self, subject: &Uid, verb: Verb, basis: &SeenVersions) -> bool {
        match self.memo.attempts.gate(subject, verb, basis, self.now) {
            Gate::Open => true,
            Gate::InFlight => false,
            Gate::ShutUntil(time) => self.has_reached(time),
        }
    }

    pub fn call(&mut self, subject: &Uid, verb: Verb, basis: SeenVersions, action: Action) {
        self.memo.attempts.sent(subject, verb, basis);
        let call_id = CallId { place: Some((self.drain().id, self.index)), subject: subject.clone(), verb };
        self.calls.push(Call { id: call_id, action });
    }

    pub fn change(&mut self, subject: &Uid, verb: Verb, basis: SeenVersions, operation: Operation) {
        self.call(subject, verb, basis, Action::Change(operation));
    }

    /// For a wait whose end no single change is sure to announce.
    pub fn wake_soon(&mut self) {
        self.wake_at(self.now + Duration::seconds(1));
    }

    /// Whether an earlier call may have changed the object in a way that the observation does not show yet.
    pub fn is_unsettled(&mut self, subject: &Uid, verb: Verb, basis: &SeenVersions) -> bool {
        let unsettled = self.memo.attempts.is_unsettled(subject, verb, basis, self.now);
        if unsettled {
            self.wake_soon();
        }
        unsettled
    }

    /// Whether the node is known to bear `marks`. If it does not, it is patched.
    pub fn bears(&mut self, node: &Node, marks: Marks) -> bool {
        let basis = [Some(node.version.clone()), None];
        if node.marks == marks {
            return !self.is_unsettled(&node.uid, Verb::Mark, &basis);
        }
        if let Some(message) = self.memo.attempts.last_error(&node.uid, Verb::Mark).map(String::from) {
            self.wait(Cause::NodePatchRefused { message });
        }
        if self.may_call(&node.uid, Verb::Mark, &basis) {
            self.change(&node.uid, Verb::Mark, basis, Operation::Mark { node: Box::new(node.clone()), marks });
        }
        false
    }

    /// Whether a fresh read of the node and its pods has just arrived, and bears `accepts` out. If not, one is asked for.
    pub fn is_confirmed(&mut self, accepts: impl Fn(&Self, &Inspection) -> bool) -> bool {
        const PATIENCE: u32 = 4;
        // A read that was asked for in an earlier phase, or before the cordon was restored, proves nothing now.
        let is_fresh = self.memo.inspection_asked_at >= Some(self.state().since).max(self.state().cordon_restored_at);
        if self
            .memo
            .inspection
            .take()
            .is_some_and(|inspection| is_fresh && accepts(self, &inspection))
        {
            return true;
        }
        let target = self.state().target.clone();
        if self.memo.attempts.failures(&target.uid, Verb::Inspect) >= PATIENCE {
            let last_error = self.memo.attempts.last_error(&target.uid, Verb::Inspect);
            let message = last_error.unwrap_or("fresh reads of the node disagree with the watches").into();
            self.wait(Cause::ClusterUnreachable { message });
        }
        if self.may_call(&target.uid, Verb::Inspect, &[None, None]) {
            self.memo.inspection_asked_at = Some(self.now);
            self.call(&target.uid, Verb::Inspect, [None, None], Action::Inspect(target.name));
        }
        false
    }
}
