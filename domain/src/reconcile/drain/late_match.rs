//! A drain's nodes are chosen once. A node that matches its selector only later gets a warning. If that node has
//! pods to move, the pool is not retired, and the drain fails.

use jiff::Timestamp;

use crate::{
    decision::{DrainContext, Intent},
    drain::{
        Drain,
        event::{DrainEvent, Event, Warning, WarningCode},
    },
    names::some_of,
    reconcile::{
        apply::{Effects, Scope},
        loaded::LoadedDrain,
    },
    rules::Rules,
    snapshot::{Node, Snapshot},
    switch_off::check_late_node,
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

/// Why the drain must not end as done: somebody would then delete the whole pool.
pub(super) fn failure(ctx: &DrainContext<'_>) -> Option<String> {
    let DrainContext { snapshot, drain, now, .. } = *ctx;
    let pool = drain.request.retired_pool()?;
    let rules = Rules { request: &drain.request, scratch_volumes: &ctx.policy.scratch_volumes, snapshot, now };
    let is_late = |node: &&Node| pool.matches(&node.labels) && drain.find_node(&node.name, &node.uid).is_none();
    let has_pods_to_move = |node: &&Node| check_late_node(&rules, node).is_err();
    let mut names: Vec<_> = snapshot.nodes().filter(is_late).filter(has_pods_to_move).map(|node| &node.name).collect();
    names.sort();
    (!names.is_empty()).then(|| {
        format!(
            "the pool {pool} grew during the drain, and pods still run on {}; cap the pool's size and drain it again, \
             or name the nodes to drain",
            some_of(names)
        )
    })
}
