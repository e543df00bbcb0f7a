//! A drain's state, folded from its events by [`Drain::evolve`].
//!
//! Clones share their nodes, so the planner can keep a copy to fall back on at no cost.

pub mod command;
pub mod event;
mod node;
mod pod;
mod progress;

use std::{collections::HashMap, sync::Arc};

use imbl::{OrdSet, Vector};
use jiff::Timestamp;
pub use node::*;
pub use pod::*;
pub use progress::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    blocker::Blockers,
    drain::event::{DrainEvent, Event, NodeEvent, PodEvent, Recorded, Warning, WarningCode},
    names::{Actor, ClusterName, DrainId, Name, NodeName, Uid},
    request::{DrainRequest, OnTimeout},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DrainState {
    Queued,
    Running,
    Paused,
    Done,
    Failed,
    Cancelled,
}

impl DrainState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

/// What callers last asked of the drain. Its state follows once the worker has got there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = Wish)]
pub enum DesiredState {
    Run,
    Pause,
    Cancel,
}

/// The nodes that a question concerns, kept up to date so that nothing has to walk through all of them.
#[derive(Clone, Copy, Debug)]
pub enum NodeSet {
    Queued,
    Draining,
    /// Out of service, as a rolling drain counts it: from the cordon until it is released and Ready.
    Out,
    Ending,
    Blocked,
    /// Still open to the pods that this drain displaces.
    StillSchedulable,
}

impl NodeSet {
    const ALL: [Self; 6] =
        [Self::Queued, Self::Draining, Self::Out, Self::Ending, Self::Blocked, Self::StillSchedulable];
}

/// A node's place in its drain's order.
pub type NodeIndex = usize;

#[derive(Debug, thiserror::Error)]
#[error("event {seq} of drain {drain} cannot follow those before it: {problem}")]
pub struct ImpossibleHistory {
    pub drain: DrainId,
    pub seq: u64,
    pub problem: &'static str,
}

#[derive(Clone, Debug)]
pub struct Drain {
    pub id: DrainId,
    pub cluster: ClusterName,
    pub requester: Actor,
    pub request: Arc<DrainRequest>,
    pub version: u64,
    pub state: DrainState,
    pub wish: DesiredState,
    pub requested_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub resumed_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// When a node last entered a phase, a pod last went, or the drain was resumed.
    pub progressed_at: Timestamp,
    pub error: Option<String>,
    pub warnings: Vector<Warning>,
    pub blockers: Blockers,
    pub progress: Progress,
    /// The nodes that failed, also those that have been released since.
    pub failures: OrdSet<NodeIndex>,
    /// The Deployments whose pods are no longer replaced first.
    pub abandoned: OrdSet<Uid>,
    /// The nodes that matched the selector too late, and have been warned of.
    pub late_matches: OrdSet<NodeName>,
    /// How many reservations are open.
    pub placeholders: usize,
    nodes: Vector<Arc<NodeState>>,
    indexes: Arc<HashMap<NodeName, NodeIndex>>,
    /// The queued nodes again, by their value of `one_at_a_time_by`.
    queue: OrdSet<(Option<Name>, NodeIndex)>,
    sets: [OrdSet<NodeIndex>; NodeSet::ALL.len()],
}

impl Drain {
    pub fn begin(id: DrainId, first: &Recorded) -> Result<Self, ImpossibleHistory> {
        let (1, Some(requested)) = (first.seq, first.event.requested()) else {
            return Err(ImpossibleHistory { drain: id, seq: first.seq, problem: "the request must come first" });
        };
        let targets = &requested.nodes;
        let mut drain = Self {
            id,
            cluster: requested.cluster.clone(),
            requester: first.actor.clone(),
            request: requested.request.clone(),
            version: 1,
            state: DrainState::Queued,
            wish: DesiredState::Run,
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
            queue: OrdSet::new(),
            placeholders: 0,
            nodes: targets
                .iter()
                .map(|target| Arc::new(NodeState::queued(target.clone(), first.time)))
                .collect(),
            indexes: Arc::new(targets.iter().enumerate().map(|(index, target)| (target.name.clone(), index)).collect()),
            sets: Default::default(),
        };
        drain.indexes().for_each(|index| drain.file(index));
        Ok(drain)
    }

    /// Folds `events` onto `drain`, or from the beginning if there is none yet.
    pub fn replay(id: DrainId, drain: Option<Self>, events: &[Recorded]) -> Result<Option<Self>, ImpossibleHistory> {
        events.iter().try_fold(drain, |drain, recorded| match drain {
            None => Self::begin(id, recorded).map(Some),
            Some(mut drain) => drain.evolve(recorded).map(|()| Some(drain)),
        })
    }

    pub fn evolve(&mut self, recorded: &Recorded) -> Result<(), ImpossibleHistory> {
        self.apply(recorded)
            .map_err(|problem| ImpossibleHistory { drain: self.id, seq: recorded.seq, problem })?;
        self.version = recorded.seq;
        Ok(())
    }

    fn apply(&mut self, Recorded { seq, time, event, .. }: &Recorded) -> Result<(), &'static str> {
        if *seq != self.version + 1 {
            return Err("it is out of sequence");
        }
        if matches!(
            event,
            Event::Node(_, NodeEvent::NodePhaseChanged { .. })
                | Event::Pod(.., PodEvent::PodGone {})
                | Event::Drain(DrainEvent::Resumed {})
        ) {
            self.progressed_at = *time;
        }
        match event {
            Event::Drain(event) => self.apply_to_drain(event, *time)?,
            Event::Node(name, event) => {
                let index = self.index_of(name).ok_or("its node is not in the drain")?;
                self.change_node(index, |node| node.apply(event, *time));
                if let (NodeEvent::NodeTimedOut { action: OnTimeout::Pause }, DesiredState::Run) = (event, self.wish) {
                    self.wish = DesiredState::Pause;
                    // Nodes that started together run out together, and each would pause the drain anew.
                    for index in self.set(NodeSet::Draining).clone() {
                        self.change_node(index, |node| node.restart_clock(*time));
                    }
                }
            }
            Event::Pod(name, pod, event) => {
                let index = self.index_of(name).ok_or("its node is not in the drain")?;
                let node = Arc::make_mut(&mut self.nodes[index]);
                let before = node.pods.get(&pod.uid).map(|record| record.state());
                let had_reserved = node.has_reserved_for(&pod.uid);
                node.apply_to_pod(pod, event, *time)?;
                self.placeholders =
                    self.placeholders + usize::from(node.has_reserved_for(&pod.uid)) - usize::from(had_reserved);
                self.progress.pods.shift(before, node.pods.get(&pod.uid).map(|record| record.state()));
            }
        }
        Ok(())
    }

    fn apply_to_drain(&mut self, event: &DrainEvent, time: Timestamp) -> Result<(), &'static str> {
        match event {
            DrainEvent::DrainRequested(_) => return Err("the drain was requested before"),
            DrainEvent::DrainStarted {} => (self.state, self.started_at) = (DrainState::Running, Some(time)),
            DrainEvent::CancelRequested { .. } => self.wish = DesiredState::Cancel,
            DrainEvent::PauseRequested { .. } => self.wish = DesiredState::Pause,
            DrainEvent::ResumeRequested { .. } => (self.wish, self.resumed_at) = (DesiredState::Run, Some(time)),
            DrainEvent::RequestChanged(changes) => {
                self.request = Arc::new(changes.applied_to(&self.request).map_err(|_| "it makes the request invalid")?);
            }
            DrainEvent::Paused {} => self.state = DrainState::Paused,
            DrainEvent::Resumed {} => self.state = self.started_at.map_or(DrainState::Queued, |_| DrainState::Running),
            DrainEvent::ReleaseRequested { .. } => {
                self.indexes().for_each(|index| self.change_node(index, NodeState::begin_release));
            }
            DrainEvent::DrainBlocked(blocker) => self.blockers.raise(blocker),
            DrainEvent::DrainUnblocked(key) => self.blockers.clear(key),
            DrainEvent::WarningRaised(warning) => {
                self.late_matches
                    .extend(warning.node.clone().filter(|_| warning.code == WarningCode::LateMatch));
                self.warnings.push_back(warning.clone());
            }
            DrainEvent::ReplaceFirstAbandoned { deployment, .. } => drop(self.abandoned.insert(deployment.uid.clone())),
            // These outlive the drain, and are folded for the whole cluster.
            DrainEvent::CapacityBackedOff(_) | DrainEvent::CapacityRecovered { .. } => {}
            DrainEvent::Done {} => self.end(DrainState::Done, None, time)?,
            DrainEvent::Failed { error } => self.end(DrainState::Failed, Some(error.clone()), time)?,
            DrainEvent::Cancelled {} => self.end(DrainState::Cancelled, None, time)?,
        }
        Ok(())
    }

    fn end(&mut self, state: DrainState, error: Option<String>, time: Timestamp) -> Result<(), &'static str> {
        if self.state.has_ended() {
            return Err("the drain had ended before");
        }
        (self.state, self.ended_at, self.error, self.blockers) = (state, Some(time), error, Blockers::default());
        Ok(())
    }

    fn change_node(&mut self, index: NodeIndex, change: impl FnOnce(&mut NodeState)) {
        let node = Arc::make_mut(&mut self.nodes[index]);
        let before = node.phase;
        self.placeholders -= node.open_reservations().count();
        change(node);
        self.placeholders += node.open_reservations().count();
        self.progress.nodes.shift(before, node.phase);
        if node.error.is_some() {
            self.failures.insert(index);
        }
        self.file(index);
    }

    fn file(&mut self, index: NodeIndex) {
        let place = (self.nodes[index].target.domain.clone(), index);
        match (self.nodes[index].is_in(NodeSet::Queued), self.set(NodeSet::Queued).contains(&index)) {
            (true, false) => drop(self.queue.insert(place)),
            (false, true) => drop(self.queue.remove(&place)),
            _ => {}
        }
        for set in NodeSet::ALL {
            let (belongs, members) = (self.nodes[index].is_in(set), &mut self.sets[set as usize]);
            match (belongs, members.contains(&index)) {
                (true, false) => drop(members.insert(index)),
                (false, true) => drop(members.remove(&index)),
                _ => {}
            }
        }
    }

    /// Brings blockers' counts and messages up to date. Only these change without an event.
    pub fn refresh_blockers(&mut self, index: Option<NodeIndex>, blockers: Blockers) {
        match index {
            Some(index) => Arc::make_mut(&mut self.nodes[index]).blockers = blockers,
            None => self.blockers = blockers,
        }
    }

    pub fn indexes(&self) -> std::ops::Range<NodeIndex> {
        0..self.nodes.len()
    }

    pub fn index_of(&self, name: &str) -> Option<NodeIndex> {
        self.indexes.get(name).copied()
    }

    pub fn node(&self, index: NodeIndex) -> &NodeState {
        &self.nodes[index]
    }

    pub fn set(&self, set: NodeSet) -> &OrdSet<NodeIndex> {
        &self.sets[set as usize]
    }

    /// The first queued node, of those with this value of `one_at_a_time_by` if one is given.
    pub fn first_queued(&self, domain: Option<&Option<Name>>) -> Option<NodeIndex> {
        match domain {
            Some(domain) => self
                .queue
                .range((domain.clone(), 0)..=(domain.clone(), NodeIndex::MAX))
                .next()
                .map(|(_, index)| *index),
            None => self.set(NodeSet::Queued).get_min().copied(),
        }
    }

    /// Whether no further node may start.
    pub fn is_halted(&self) -> bool {
        self.wish == DesiredState::Cancel || self.failures.len() > self.request.max_failures as usize
    }

    /// Whether a worker has something to do for it. An ended drain has, while a release is under way.
    pub fn is_open(&self) -> bool {
        !self.state.has_ended() || !self.set(NodeSet::Ending).is_empty()
    }
}
