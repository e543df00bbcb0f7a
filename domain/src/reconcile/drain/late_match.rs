//! A drain's nodes are chosen once. A node that matches its selector only later gets a warning.

use jiff::Timestamp;

use crate::{
    decision::Intent,
    drain::{
        Drain,
        event::{DrainEvent, Event, Warning, WarningCode},
    },
    reconcile::{
        apply::{Effects, Scope},
        loaded::LoadedDrain,
    },
    snapshot::{Node, Snapshot},
};

pub fn warn_of_late_matches<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    loaded: &mut LoadedDrain,
    effects: &mut Effects,
    snapshot: &Snapshot,
    now: Timestamp,
) {
    let intent = Intent { events: warnings(loaded.drain(), nodes), call: None };
    let _a_warning_is_always_legal = effects.apply(intent, Scope::Drain(loaded), snapshot, now);
}

pub(super) fn warnings<'a>(drain: &Drain, nodes: impl Iterator<Item = &'a Node>) -> Vec<Event> {
    let Some(selector) = &drain.request.selector else { return Vec::new() };
    let is_new =
        |node: &&Node| drain.find_node(&node.name, &node.uid).is_none() && !drain.late_matches.contains(&node.name);
    let warning = |node: &Node| Warning {
        code: WarningCode::LateMatch,
        node: Some(node.name.clone()),
        message: format!("Node {} matched the selector only after the request, and is not drained", node.name),
    };
    let late = nodes.filter(|node| selector.matches(&node.labels)).filter(is_new);
    late.map(|node| Event::Drain(DrainEvent::WarningRaised(warning(node)))).collect()
}
