//! A drain, with the events that the current step has added to it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    blocker::Blockers,
    drain::{
        Drain, ImpossibleHistory, NodeIndex,
        event::{Event, NodeEvent, PodEvent, Recorded},
    },
    names::Actor,
};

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
    /// Whether the batch only reports progress and waits. If it were lost, the next leader would find the same again.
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
        let Self { before, after, events, refreshed } = self;
        let ends_node = |recorded: &Recorded| matches!(recorded.event, Event::Node(_, NodeEvent::NodePhaseChanged { phase }) if phase.has_ended());
        !refreshed.is_empty()
            || before.blockers != after.blockers
            || before.warnings.len() != after.warnings.len()
            || events.iter().any(ends_node)
    }
}

pub struct PendingChanges {
    drain: Drain,
    /// The drain as it was before this step. None while the step has not changed it.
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

    pub fn events(&self) -> &[Recorded] {
        &self.events
    }

    /// For an event that is in the store already.
    pub fn catch_up(&mut self, recorded: &Recorded) -> Result<(), ImpossibleHistory> {
        self.drain.evolve(recorded)
    }

    /// Makes the step write the drain's projections, even if it adds no event.
    pub fn mark_changed(&mut self) {
        self.before.get_or_insert_with(|| self.drain.clone());
    }

    /// Records all of `events` and returns them, or records none.
    pub fn record(&mut self, events: Vec<Event>, time: Timestamp) -> Result<&[Recorded], ImpossibleHistory> {
        let earlier = self.events.len();
        for event in events {
            self.mark_changed();
            let recorded = Recorded { seq: self.drain.version + 1, time, actor: Actor::ebbtide(), event };
            if let Err(error) = self.drain.evolve(&recorded) {
                self.keep_only_first(earlier)?;
                return Err(error);
            }
            self.events.push(recorded);
        }
        Ok(&self.events[earlier..])
    }

    /// Folds the step again, which is slow. A copy before each intent would slow down the steps that go well instead.
    fn keep_only_first(&mut self, count: usize) -> Result<(), ImpossibleHistory> {
        self.events.truncate(count);
        if let Some(before) = &self.before {
            self.drain = before.clone();
        }
        self.events.iter().try_for_each(|recorded| self.drain.evolve(recorded))
    }

    pub fn refresh_blockers(&mut self, index: Option<NodeIndex>, blockers: Blockers) {
        self.mark_changed();
        self.drain.refresh_blockers(index, blockers);
        self.refreshed.extend(index);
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
