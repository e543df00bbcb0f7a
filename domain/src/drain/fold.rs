//! Folds events into a drain's state. An event that is not a legal transition changes nothing.

use std::sync::Arc;

use imbl::{OrdSet, Vector};
use jiff::Timestamp;

use crate::{
    backoff::Backoffs,
    blocker::Blockers,
    drain::{
        event::{DrainEvent, Event, NodeEvent, PodEvent, Recorded, WarningCode},
        node::{Clock, Ending, NodeState, PhaseStart, Reservation},
        node_sets::{NodeIndex, NodeSet, NodeSets},
        ownership::Ownership,
        phase::{DesiredState, DrainState, NodePhase, Outcome, PausedBy},
        pod::{PodOverride, PodRecord},
        progress::Progress,
        state::Drain,
        transitions::{self, Problem},
    },
    names::{DrainId, PodRef},
    request::OnTimeout,
};

#[derive(Clone, Debug, thiserror::Error)]
#[error("event {seq} of drain {drain} cannot follow those before it: {problem}")]
pub struct ImpossibleHistory {
    pub drain: DrainId,
    pub seq: u64,
    pub problem: Problem,
}

impl Drain {
    pub fn begin(id: DrainId, first: &Recorded) -> Result<Self, ImpossibleHistory> {
        let (1, Some(requested)) = (first.seq, first.event.requested()) else {
            return Err(ImpossibleHistory { drain: id, seq: first.seq, problem: "the request must come first" });
        };
        let targets = &requested.nodes;
        let nodes: Vector<Arc<NodeState>> = targets
            .iter()
            .map(|target| Arc::new(NodeState::queued(target.clone(), first.time)))
            .collect();
        let mut sets = NodeSets::default();
        for (index, node) in nodes.iter().enumerate() {
            sets.reindex(index, node);
        }
        Ok(Self {
            id,
            cluster: requested.cluster.clone(),
            requester: first.actor.clone(),
            request: requested.request.clone(),
            version: 1,
            state: DrainState::Queued,
            desired_state: DesiredState::Run,
            paused_by: None,
            requested_at: first.time,
            started_at: None,
            resumed_at: None,
            ended_at: None,
            progressed_at: first.time,
            error: None,
            warnings: Vector::new(),
            blockers: Blockers::default(),
            progress: Progress::of(targets.len()),
            failures: OrdSet::new(),
            abandoned: OrdSet::new(),
            late_matches: OrdSet::new(),
            placeholders: 0,
            nodes,
            indexes: Arc::new(targets.iter().enumerate().map(|(index, target)| (target.name.clone(), index)).collect()),
            sets,
        })
    }

    /// Folds `events` onto `drain`, or from the beginning if there is no drain yet.
    pub fn replay(id: DrainId, drain: Option<Self>, events: &[Recorded]) -> Result<Option<Self>, ImpossibleHistory> {
        events.iter().try_fold(drain, |drain, recorded| match drain {
            None => Self::begin(id, recorded).map(Some),
            Some(mut drain) => drain.evolve(recorded).map(|()| Some(drain)),
        })
    }

    pub fn evolve(&mut self, recorded: &Recorded) -> Result<(), ImpossibleHistory> {
        let Recorded { seq, time, event, .. } = recorded;
        let folded = match event {
            _ if *seq != self.version + 1 => Err("it is out of sequence"),
            Event::Drain(event) => self.evolve_drain(event, *time),
            Event::Node(name, event) => self.evolve_node(name, event, *time),
            Event::Pod(name, pod, event) => self.evolve_pod(name, pod, event, *time),
        };
        folded.map_err(|problem| ImpossibleHistory { drain: self.id, seq: *seq, problem })?;
        self.version = *seq;
        if is_progress(event) {
            self.progressed_at = *time;
        }
        Ok(())
    }

    fn evolve_drain(&mut self, event: &DrainEvent, time: Timestamp) -> Result<(), Problem> {
        let state = transitions::of_drain(self, event)?;
        match event {
            DrainEvent::DrainStarted {} => self.started_at = Some(time),
            DrainEvent::CancelRequested { .. } => {
                self.desired_state = DesiredState::Cancel;
                self.paused_by = None;
            }
            DrainEvent::PauseRequested { cause, .. } => {
                self.desired_state = DesiredState::Pause;
                self.paused_by = Some((*cause).into());
            }
            DrainEvent::ResumeRequested { .. } => {
                self.desired_state = DesiredState::Run;
                self.paused_by = None;
                self.resumed_at = Some(time);
            }
            DrainEvent::RequestChanged(changes) => {
                self.request = Arc::new(changes.applied_to(&self.request).map_err(|_| "it makes the request invalid")?);
                if self.request.on_timeout != OnTimeout::Force {
                    self.stop_forcing();
                }
            }
            DrainEvent::ReleaseRequested { .. } => {
                for index in self.indexes() {
                    self.change_node(index, |node| begin_release(node, false));
                }
            }
            DrainEvent::DrainBlocked(blocker) => self.blockers.raise(blocker),
            DrainEvent::DrainUnblocked(key) => self.blockers.clear(key),
            DrainEvent::WarningRaised(warning) => {
                if warning.code == WarningCode::LateMatch {
                    self.late_matches.extend(warning.node.clone());
                }
                self.warnings.push_back(warning.clone());
            }
            DrainEvent::ReplaceFirstAbandoned { deployment, .. } => {
                self.abandoned.insert(deployment.uid.clone());
            }
            DrainEvent::Done {} | DrainEvent::Cancelled {} => self.end(None, time),
            DrainEvent::Failed { error } => self.end(Some(error.clone()), time),
            // These outlive the drain, so they are folded for the whole cluster.
            DrainEvent::CapacityBackedOff(_) | DrainEvent::CapacityRecovered { .. } => {}
            DrainEvent::DrainRequested(_) | DrainEvent::Paused {} | DrainEvent::Resumed {} => {}
        }
        self.state = state;
        Ok(())
    }

    fn stop_forcing(&mut self) {
        for index in self.set(NodeSet::Draining).clone() {
            if self.node(index).forced {
                self.change_node(index, |node| node.forced = false);
            }
        }
    }

    fn end(&mut self, error: Option<String>, time: Timestamp) {
        self.ended_at = Some(time);
        self.error = error;
        self.blockers = Blockers::default();
    }

    fn evolve_node(&mut self, name: &str, event: &NodeEvent, time: Timestamp) -> Result<(), Problem> {
        let index = self.index_of(name).ok_or("its node is not in the drain")?;
        let phase = transitions::of_node(self.node(index), event)?;
        self.change_node(index, |node| change_node_state(node, phase, event, time));
        if let (NodeEvent::NodeTimedOut { action: OnTimeout::Pause }, DesiredState::Run) = (event, self.desired_state) {
            self.desired_state = DesiredState::Pause;
            self.paused_by = Some(PausedBy::Timeout);
            // Nodes that started together time out together. Without this, each would pause the drain again.
            for index in self.set(NodeSet::Draining).clone() {
                self.change_node(index, |node| node.clock = Clock::started(time));
            }
        }
        Ok(())
    }

    /// Changes a node, and keeps the drain's counts and indexes true.
    fn change_node(&mut self, index: NodeIndex, change: impl FnOnce(&mut NodeState)) {
        let node = Arc::make_mut(&mut self.nodes[index]);
        let before = node.phase;
        let is_handed_over = |node: &NodeState| usize::from(node.phase.awaits_release() && !node.is_held());
        self.placeholders -= node.open_reservations().count();
        self.progress.nodes.handed_over -= is_handed_over(node);
        change(node);
        self.progress.nodes.handed_over += is_handed_over(node);
        self.placeholders += node.open_reservations().count();
        self.progress.nodes.shift(before, node.phase);
        if node.error.is_some() {
            self.failures.insert(index);
        }
        self.sets.reindex(index, node);
    }

    fn evolve_pod(&mut self, name: &str, pod: &PodRef, event: &PodEvent, time: Timestamp) -> Result<(), Problem> {
        let index = self.index_of(name).ok_or("its node is not in the drain")?;
        let node = Arc::make_mut(&mut self.nodes[index]);
        let had_reserved = usize::from(node.has_reserved_for(&pod.uid));
        match (event, node.pods.get_mut(&pod.uid)) {
            (PodEvent::PlaceholderRequested {}, _) => {
                node.reservations
                    .insert(pod.uid.clone(), Reservation::Open { pod: pod.clone(), since: time });
                self.placeholders += 1 - had_reserved;
            }
            (PodEvent::PlaceholderUsed {} | PodEvent::PlaceholderDropped { .. }, _) => {
                *node.reservations.get_mut(&pod.uid).ok_or("its pod had no placeholder")? = Reservation::Closed;
                self.placeholders -= had_reserved;
            }
            (PodEvent::PodFound(found), None) => {
                let record = PodRecord::new(pod.clone(), found.clone(), time);
                node.remaining.add(&record);
                self.progress.pods.shift(None, Some(record.state()));
                node.pods.insert(pod.uid.clone(), Box::new(record));
            }
            (_, None) => return Err("its pod was never found"),
            (_, Some(record)) => {
                let (departure, replacement) = transitions::of_pod(node.phase, record, event)?;
                let before = record.state();
                node.remaining.remove(record);
                record.departure = departure;
                record.replacement = replacement;
                change_pod_record(record, event, time);
                node.remaining.add(record);
                self.progress.pods.shift(Some(before), Some(record.state()));
            }
        }
        Ok(())
    }
}

impl Backoffs {
    pub fn evolve(&mut self, event: &DrainEvent) {
        match event {
            DrainEvent::CapacityBackedOff(backoff) => self.begin(backoff.clone()),
            DrainEvent::CapacityRecovered { controller } => self.end(controller),
            _ => {}
        }
    }
}

fn is_progress(event: &Event) -> bool {
    matches!(
        event,
        Event::Node(_, NodeEvent::NodePhaseChanged { .. })
            | Event::Pod(.., PodEvent::PodGone {})
            | Event::Drain(DrainEvent::Resumed {})
    )
}

/// `phase` is the node's phase after `event`.
fn change_node_state(node: &mut NodeState, phase: NodePhase, event: &NodeEvent, time: Timestamp) {
    match event {
        NodeEvent::NodePhaseChanged { .. } => enter(node, phase, time),
        NodeEvent::NodeMarked(owned) => node.ownership = Ownership::Marked(*owned),
        NodeEvent::NodeUnmarked {} => node.ownership = Ownership::Unmarked,
        NodeEvent::NodeHandedOver { to } => {
            node.ownership = Ownership::HandedOver(*to);
            // Only the other drain can release the node now.
            node.ending.take_if(|ending| ending.outcome == Outcome::Released);
        }
        NodeEvent::CordonRestored {} => node.cordon_restored_at = Some(time),
        NodeEvent::DelayTimedOut { .. } => {}
        NodeEvent::ClockStopped {} => node.clock = Clock::Stopped { at: time, spent: node.clock.spent(time) },
        NodeEvent::ClockStarted { as_of } => {
            node.clock = Clock::Running { since: *as_of, spent: node.clock.spent(time) };
        }
        NodeEvent::NodeTimedOut { action } => {
            node.clock = Clock::started(time);
            node.forced = *action == OnTimeout::Force;
        }
        NodeEvent::NodeReturned {} => node.returned = true,
        NodeEvent::NodeEnding { outcome, reason, by_hand } => {
            node.ending =
                Some(Ending { outcome: *outcome, by_hand: *by_hand, as_found: *outcome != Outcome::Released });
            if *outcome == Outcome::Failed {
                node.error = Some(reason.clone());
            }
        }
        NodeEvent::NodeReleaseRequested { as_found, .. } => begin_release(node, *as_found),
        NodeEvent::NodeBlocked(blocker) => node.blockers.raise(blocker),
        NodeEvent::NodeUnblocked(key) => node.blockers.clear(key),
    }
}

fn enter(node: &mut NodeState, phase: NodePhase, time: Timestamp) {
    node.phase = phase;
    node.since = time;
    node.timeline.push(PhaseStart { phase, since: time });
    if phase == NodePhase::Cordoning {
        node.started_at = Some(time);
        node.clock = Clock::started(time);
    }
    if phase.has_ended() {
        node.ending = None;
        node.blockers = Blockers::default();
        node.reservations.clear();
    }
}

fn begin_release(node: &mut NodeState, as_found: bool) {
    if node.phase.awaits_release() && node.is_held() {
        let ending = node.ending.get_or_insert(Ending { outcome: Outcome::Released, by_hand: false, as_found });
        ending.as_found &= as_found;
    }
}

/// Everything but the pod's departure and replacement, which `transitions::of_pod` gives.
fn change_pod_record(record: &mut PodRecord, event: &PodEvent, time: Timestamp) {
    match event {
        PodEvent::PodJudged(verdict) => record.found.verdict = *verdict,
        PodEvent::SkipRequested { .. } => record.overridden = Some(PodOverride::Skip),
        // A command that is repeated must not end the grace period that its first try gave.
        PodEvent::ForceRequested { .. } if record.is_forced() => {}
        PodEvent::ForceRequested { .. } => {
            record.overridden = Some(if record.is_leaving() { PodOverride::CutShort } else { PodOverride::Force });
        }
        PodEvent::EvictionRequested {} => record.asked_at = Some(time),
        PodEvent::DeletionRequested { grace_seconds } => record.deletion_grace_seconds = Some(*grace_seconds),
        PodEvent::PodGone {} => record.gone_at = Some(time),
        _ => {}
    }
}
