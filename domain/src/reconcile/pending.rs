//! A drain, with the events that the current step has added to it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    blocker::{Blockers, CauseAndPod},
    drain::{
        Drain, ImpossibleHistory, NodeIndex,
        event::{DrainEvent, Event, NodeEvent, PodEvent, Recorded},
    },
    duration::Duration,
    names::Actor,
};

/// Blockers come and go many times a second in a healthy drain. They are recorded at most this often.
const BLOCKER_PACE: Duration = Duration::seconds(1);

/// What one step changed in one drain.
#[derive(Debug)]
pub struct Batch {
    pub before: Drain,
    pub after: Drain,
    pub events: Vec<Recorded>,
    /// The nodes whose blockers have new counts or messages.
    pub refreshed: BTreeSet<NodeIndex>,
}

impl Batch {
    /// Whether it tells only of progress and of waits, which a replay can do without.
    pub(super) fn only_reports(&self) -> bool {
        use NodeEvent::*;
        use PodEvent::*;
        self.events.iter().all(|recorded| {
            matches!(
                recorded.event,
                Event::Pod(.., EvictionAccepted {} | PodTerminating {} | PodGone {})
                    | Event::Node(_, NodeBlocked(_) | NodeUnblocked(_))
            )
        })
    }

    pub(super) fn extend(&mut self, later: Self) {
        self.after = later.after;
        self.events.extend(later.events);
        self.refreshed.extend(later.refreshed);
    }

    /// Whether the drain's blockers or warnings may differ from what they were.
    pub fn changes_blockers_or_warnings(&self) -> bool {
        let Self { before, after, refreshed, .. } = self;
        !refreshed.is_empty()
            || before.blockers != after.blockers
            || before.warnings.len() != after.warnings.len()
            || self.events.iter().any(
                |it| matches!(it.event, Event::Node(_, NodeEvent::NodePhaseChanged { phase }) if phase.has_ended()),
            )
    }
}

pub struct PendingChanges {
    drain: Drain,
    before: Option<Drain>,
    events: Vec<Recorded>,
    refreshed: BTreeSet<NodeIndex>,
}

impl PendingChanges {
    pub fn new(drain: Drain) -> Self {
        Self { drain, before: None, events: Vec::new(), refreshed: BTreeSet::new() }
    }

    pub fn drain(&self) -> &Drain {
        &self.drain
    }

    pub fn follow(&mut self, recorded: &Recorded) -> Result<(), ImpossibleHistory> {
        self.drain.evolve(recorded)
    }

    /// Has the step write the drain's views, even if it adds no event.
    pub fn touch(&mut self) {
        self.before.get_or_insert_with(|| self.drain.clone());
    }

    pub fn record(&mut self, event: Event, time: Timestamp) {
        self.touch();
        let recorded = Recorded { seq: self.drain.version + 1, time, actor: Actor::ebbtide(), event };
        let evolved = self.drain.evolve(&recorded);
        debug_assert!(evolved.is_ok(), "the planner wrote an impossible history: {evolved:?}");
        self.events.extend(evolved.ok().map(|()| recorded));
    }

    /// Makes `waits` the blockers of a node, or of the drain itself. If it is too soon for that, returns when to.
    pub fn publish(
        &mut self,
        index: Option<NodeIndex>,
        waits: &[CauseAndPod],
        last: &mut Option<Timestamp>,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let node = index.map(|index| self.drain.node(index));
        let before = node.map_or(&self.drain.blockers, |node| &node.blockers);
        if waits.is_empty() && before.is_empty() {
            return None;
        }
        let due = *last.get_or_insert(now) + BLOCKER_PACE;
        if now < due {
            return Some(due);
        }
        let name = node.map(|node| node.target.name.clone());
        let after: Blockers = before.updated(waits, name.as_ref(), now);
        if after == *before {
            return None;
        }
        let cleared = after.cleared_since(before).cloned().map(|key| match &name {
            Some(name) => Event::Node(name.clone(), NodeEvent::NodeUnblocked(key)),
            None => Event::Drain(DrainEvent::DrainUnblocked(key)),
        });
        let raised = after.raised_since(before).cloned().map(Box::new).map(|blocker| match &name {
            Some(name) => Event::Node(name.clone(), NodeEvent::NodeBlocked(blocker)),
            None => Event::Drain(DrainEvent::DrainBlocked(blocker)),
        });
        let events: Vec<Event> = cleared.chain(raised).collect();
        self.touch();
        events.into_iter().for_each(|event| self.record(event, now));
        self.drain.refresh_blockers(index, after);
        self.refreshed.extend(index);
        *last = Some(now);
        None
    }

    pub fn take_batch(&mut self) -> Option<Batch> {
        Some(Batch {
            before: self.before.take()?,
            after: self.drain.clone(),
            events: std::mem::take(&mut self.events),
            refreshed: std::mem::take(&mut self.refreshed),
        })
    }
}
