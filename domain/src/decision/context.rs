//! Everything that a gate or a move may read.

use jiff::Timestamp;

use crate::{
    backoff::Backoffs,
    blocker::Cause,
    call::Verb,
    decision::{
        attempts::{Attempts, Retry, SeenVersions},
        other_nodes::OtherNodes,
        policy::Policy,
        scratch::NodeScratch,
        wait::{Until, Wait},
    },
    drain::{
        DesiredState, Drain, NodeIndex, NodePhase, NodeState, PodRecord, Replacement,
        event::{DrainEvent, Event, NodeEvent, PodEvent, Warning, WarningCode},
    },
    ledger::{Counts, Ledger},
    names::{DrainId, PodRef, Uid},
    request::{DrainRequest, Mode},
    rules::Rules,
    snapshot::{Pod, Snapshot},
};

/// For decisions about a drain as a whole.
pub struct DrainContext<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a Policy,
    pub drain: &'a Drain,
    /// How many nodes the cluster's other drains are draining.
    pub draining_elsewhere: usize,
    pub now: Timestamp,
}

/// For decisions about one node of one drain, and about the node's pods.
pub struct NodeContext<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a Policy,
    pub ledger: &'a Ledger,
    pub backoffs: &'a Backoffs,
    pub drain: &'a Drain,
    pub request: &'a DrainRequest,
    pub index: NodeIndex,
    pub state: &'a NodeState,
    pub scratch: &'a NodeScratch,
    /// The drain that this one has to yield the node to.
    pub next_owner: Option<DrainId>,
    /// Whether the node has the marks of another drain, which waits for the node's release.
    pub is_left_by_other: bool,
    /// How many placeholders the cluster's other drains leave for this one.
    pub placeholder_room: usize,
    pub now: Timestamp,
}

impl<'a> NodeContext<'a> {
    /// Whether the drain is to take this node further: nothing has paused, ended or taken it over.
    pub fn is_running(&self) -> bool {
        self.state.is_in_progress() && self.next_owner.is_none() && self.drain.desired_state == DesiredState::Run
    }

    /// Whether the drain is a rolling one, and has not ended.
    pub fn is_rolling(&self) -> bool {
        self.request.mode == Mode::Rolling && !self.drain.state.has_ended()
    }

    pub fn counts(&self) -> Counts<'a> {
        Counts { snapshot: self.snapshot, ledger: self.ledger, node: &self.state.target.name }
    }

    pub fn other_nodes(&self) -> OtherNodes<'a> {
        OtherNodes { snapshot: self.snapshot, drain: self.drain }
    }

    pub fn rules(&self) -> Rules<'a> {
        let scratch_volumes = &self.policy.scratch_volumes;
        Rules { request: self.request, scratch_volumes, snapshot: self.snapshot, now: self.now }
    }

    /// A pod has a record from when its node starts.
    pub fn record(&self, pod: &Pod) -> Option<&'a PodRecord> {
        self.state.record(&pod.id.uid)
    }

    pub fn replacement(&self, pod: &Pod) -> Option<Replacement> {
        self.record(pod).map(|record| record.replacement)
    }

    pub fn attempts(&self) -> &'a Attempts {
        &self.scratch.attempts
    }

    /// What a call has to wait for: the last one's result, or a backoff. None if the call is due.
    pub fn retry_wait(&self, subject: &Uid, verb: Verb, seen: &SeenVersions) -> Option<Wait> {
        match self.attempts().retry(subject, verb, seen, self.now) {
            Retry::Due => None,
            Retry::InFlight => Some(Wait::unreported(Until::NodeChanges)),
            Retry::DueAt(time) => Some(Wait::unreported(Until::Time(time))),
        }
    }

    /// The blocker for a call about `subject` that has failed, if the last one did.
    pub fn refusal(&self, subject: &Uid, verb: Verb) -> Option<Cause> {
        let message = self.attempts().last_error(subject, verb)?.to_owned();
        Some(match verb {
            Verb::Mark => Cause::NodePatchRefused { message },
            Verb::Detach => Cause::PodPatchRefused { message },
            Verb::Evict | Verb::Delete => Cause::EvictionRefused { message },
            Verb::Inspect | Verb::Reserve => Cause::ClusterUnreachable { message },
        })
    }

    /// [`Self::refusal`] as a wait, which the retry ends.
    pub fn refusal_wait(&self, subject: &Uid, verb: Verb) -> Option<Wait> {
        self.refusal(subject, verb).map(|cause| Wait::new(cause, Until::NodeChanges))
    }

    pub fn node_event(&self, event: NodeEvent) -> Event {
        Event::Node(self.state.target.name.clone(), event)
    }

    pub fn pod_event(&self, pod: &PodRef, event: PodEvent) -> Event {
        Event::Pod(self.state.target.name.clone(), pod.clone(), event)
    }

    pub fn phase_event(&self, phase: NodePhase) -> Event {
        self.node_event(NodeEvent::NodePhaseChanged { phase })
    }

    pub fn warning(&self, code: WarningCode, message: impl Into<String>) -> Event {
        let node = Some(self.state.target.name.clone());
        Event::Drain(DrainEvent::WarningRaised(Warning { code, node, message: message.into() }))
    }
}
