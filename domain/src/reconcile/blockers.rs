//! Turns the waits of a node, or of a drain as a whole, into blockers in its history.

use jiff::Timestamp;

use crate::{
    blocker::{Blockers, Holdup},
    decision::Intent,
    drain::{
        NodeIndex,
        event::{DrainEvent, Event, NodeEvent},
    },
    duration::Duration,
    names::NodeName,
    reconcile::{
        apply::{Effects, Scope},
        loaded::LoadedDrain,
    },
    snapshot::Snapshot,
};

/// Blockers come and go many times a second in a healthy drain. They are recorded at most this often.
const PACE: Duration = Duration::seconds(1);

pub struct Publisher<'a> {
    pub effects: &'a mut Effects,
    pub loaded: &'a mut LoadedDrain,
    pub snapshot: &'a Snapshot,
    /// None for the drain's own blockers.
    pub node: Option<NodeIndex>,
    pub now: Timestamp,
}

impl Publisher<'_> {
    /// Makes `waits` the blockers. If it is too soon after `last` for that, returns when to try again.
    pub fn publish_when_due(self, waits: &[Holdup], last: &mut Option<Timestamp>) -> Option<Timestamp> {
        if waits.is_empty() && self.published().is_empty() {
            return None;
        }
        let now = self.now;
        let due = *last.get_or_insert(now) + PACE;
        if now < due {
            return Some(due);
        }
        if self.publish(waits) == Published::Changes {
            *last = Some(now);
        }
        None
    }

    pub fn publish(self, waits: &[Holdup]) -> Published {
        let name = self.node.map(|index| &self.loaded.drain().node(index).target.name);
        let before = self.published();
        let after = before.updated(waits, name, self.now);
        if after == *before {
            return Published::Nothing;
        }
        let intent = Intent { events: changes(before, &after, name), call: None };
        if self.effects.apply(intent, Scope::Drain(self.loaded), self.snapshot, self.now).is_ok() {
            self.loaded.changes.refresh_blockers(self.node, after);
        }
        Published::Changes
    }

    fn published(&self) -> &Blockers {
        let drain = self.loaded.drain();
        self.node.map_or(&drain.blockers, |index| &drain.node(index).blockers)
    }
}

#[derive(PartialEq)]
pub enum Published {
    Nothing,
    Changes,
}

fn changes(before: &Blockers, after: &Blockers, node: Option<&NodeName>) -> Vec<Event> {
    let cleared = after.cleared_since(before).cloned().map(|key| match node {
        Some(name) => Event::Node(name.clone(), NodeEvent::NodeUnblocked(key)),
        None => Event::Drain(DrainEvent::DrainUnblocked(key)),
    });
    let raised = after.raised_since(before).cloned().map(Box::new).map(|blocker| match node {
        Some(name) => Event::Node(name.clone(), NodeEvent::NodeBlocked(blocker)),
        None => Event::Drain(DrainEvent::DrainBlocked(blocker)),
    });
    cleared.chain(raised).collect()
}
