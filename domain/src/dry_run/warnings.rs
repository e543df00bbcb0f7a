//! What a plan says that is neither a wait nor a certain downtime.

use jiff::Timestamp;

use crate::{
    drain::event::{Warning, WarningCode},
    dry_run::report::PlannedPod,
    names::some_of,
    request::{DrainRequest, Mode},
    rules::Rules,
    snapshot::{Kind, Node, OwnerKind, Pod, Snapshot},
};

/// `nodes` are in the order in which they would start.
pub fn of_plan(rules: &Rules<'_>, nodes: &[&Node], pods: &[PlannedPod]) -> Vec<Warning> {
    let Rules { request, snapshot, now, .. } = *rules;
    let moving = || {
        pods.iter()
            .filter(|planned| planned.must_move())
            .filter_map(|planned| snapshot.pod(&planned.pod.uid))
    };
    [
        queued_nodes(request, snapshot, nodes),
        lease_holders(snapshot, moving(), now),
        unread_jobs(snapshot, moving()),
        unread_leases(snapshot),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn queued_nodes(request: &DrainRequest, snapshot: &Snapshot, nodes: &[&Node]) -> Option<Warning> {
    let first = nodes.first().filter(|_| request.mode == Mode::Retire)?;
    let label = |node: &Node| node.labels.get(request.one_at_a_time_by.as_ref()?).cloned();
    let at_once = nodes
        .iter()
        .take(request.parallel().of(nodes.len()))
        .take_while(|node| label(node) == label(first))
        .count();
    let queued = nodes.get(at_once..).filter(|queued| !queued.is_empty())?;
    let has_operator = |pod: &&Pod| {
        let of_workload = snapshot.workload_of(pod).and_then(|workload| workload.owner.as_ref());
        pod.custom_controller().is_some() || of_workload.is_some_and(|owner| owner.kind == OwnerKind::Custom)
    };
    let operated = some_of(
        queued
            .iter()
            .flat_map(|node| snapshot.pods_on(&node.name))
            .filter(has_operator)
            .map(|pod| &pod.id),
    );
    let concerned = if operated.is_empty() { String::new() } else { format!(". That may concern {operated}") };
    let message = format!(
        "The nodes that wait for their turn ({}) are cordoned when the first node starts. Database and storage operators \
         react to a cordon, and may switch over or move their pods early{concerned}",
        some_of(queued.iter().map(|node| &node.name))
    );
    Some(warning(WarningCode::QueuedNodesCordoned, message))
}

fn lease_holders<'a>(snapshot: &Snapshot, moving: impl Iterator<Item = &'a Pod>, now: Timestamp) -> Option<Warning> {
    let is_sole = |pod: &Pod| pod.owner.as_ref().is_some_and(|owner| snapshot.group(&owner.uid).ready.len() == 1);
    let holders = some_of(
        moving
            .filter(|pod| snapshot.lease_of(pod, now).is_some() && is_sole(pod))
            .map(|pod| &pod.id),
    );
    let message = format!(
        "{holders} holds a leader-election Lease. If its successor can be Ready only as the leader, the workload has no \
         Ready pod while the Lease changes hands"
    );
    (!holders.is_empty()).then(|| warning(WarningCode::LeaseHolder, message))
}

fn unread_jobs<'a>(snapshot: &Snapshot, mut moving: impl Iterator<Item = &'a Pod>) -> Option<Warning> {
    let matters = snapshot.is_forbidden(Kind::Job) && moving.any(|pod| pod.controller_is(OwnerKind::Job));
    let message = "Ebbtide may not list and watch Jobs, so it evicts a Job's pod even where that fails the Job";
    matters.then(|| warning(WarningCode::RuleSwitchedOff, message.into()))
}

fn unread_leases(snapshot: &Snapshot) -> Option<Warning> {
    let message =
        "Ebbtide may not list and watch Leases, so it keeps waiting for a successor that is Ready only as the leader";
    snapshot
        .is_forbidden(Kind::Lease)
        .then(|| warning(WarningCode::RuleSwitchedOff, message.into()))
}

fn warning(code: WarningCode, message: String) -> Warning {
    Warning { code, node: None, message }
}
