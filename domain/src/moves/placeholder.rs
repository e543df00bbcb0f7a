//! `reserve_capacity`: a placeholder for each pod that will be recreated, so that an autoscaler sees the whole demand.
//! Without that option, only a workload's last pod gets one, and only if the other nodes have no room for it.
//!
//! The states are the pod's [`Reservation`]. Pods of queued nodes have one too.
//!
//! ```text
//! none ──open──▶ Open ──the pod moves (used)──────────────────────▶ Closed
//!                  └───refused, timed out, not needed (dropped)──▶ Closed
//! ```

use jiff::Timestamp;

use crate::{
    backoff::Backoff,
    call::{Action, CallResult, Operation, Verb},
    decision::{Decision, NO_VERSIONS, NewCall, NodeContext, Until, Wait},
    drain::{
        Reservation,
        event::{DrainEvent, Event, PodEvent, WarningCode},
    },
    duration::Duration,
    gates::{Permit, room, schedulable},
    names::PodRef,
    request::PodAction,
    snapshot::{Node, NodeAffinity, Owner, Pod},
};

/// Reservations depend on much that requeues no node: the cap and the backoffs, which all drains share, and protections
/// that expire on a queued node. So a node with `reserve_capacity` is reconciled this often.
const RECHECK: Duration = Duration::seconds(5);

/// Drops the reservations of the pods that no longer need room.
pub fn drop_needless(ctx: &NodeContext<'_>, node: &Node) -> Decision {
    let is_needed = |pod: &PodRef| {
        ctx.snapshot.pod(&pod.uid).is_some_and(|pod| {
            will_be_recreated(ctx, node, pod) && (ctx.request.reserve_capacity || room::is_needed(ctx, node, pod))
        })
    };
    let needless = ctx.state.open_reservations().filter(|pod| !is_needed(pod));
    let has_to_recheck = ctx.is_running() || ctx.state.open_reservations().next().is_some();
    Decision::nothing()
        .record_all(needless.map(|pod| dropped(ctx, pod, "the pod needs no room any more".into())))
        .wait(has_to_recheck.then(|| Wait::unreported(Until::Time(ctx.now + RECHECK))))
}

/// For a last pod that is held by `wait`, because there is no room for it.
pub(super) fn ask_for_room(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, wait: Wait) -> Decision {
    if ctx.state.reservations.contains_key(&pod.id.uid) {
        return wait.into();
    }
    let decision = advance(ctx, node, pod);
    // The next reconcile's wait says that the room has been asked for.
    let wait = if decision.intent.is_empty() { wait } else { Wait::unreported(Until::Time(ctx.now)) };
    decision.wait(wait)
}

pub fn next(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    if ctx.request.reserve_capacity || ctx.state.has_reserved_for(&pod.id.uid) {
        advance(ctx, node, pod)
    } else {
        Decision::nothing()
    }
}

fn advance(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    // Until all nodes are marked, a placeholder could land on one that is about to be drained.
    if !ctx.is_running() || schedulable::all_nodes_marked(ctx, node, pod).is_err() || !will_be_recreated(ctx, node, pod)
    {
        return Decision::nothing();
    }
    let workload = ctx.snapshot.workload_of(pod).map(|workload| &workload.id);
    let Some(controller) = workload.or(pod.owner.as_ref()) else { return Decision::nothing() };
    match ctx.state.reservations.get(&pod.id.uid) {
        None if ctx.record(pod).is_some_and(|record| record.move_has_begun()) => Decision::nothing(),
        None if ctx.backoffs.holds(controller, ctx.now) || ctx.drain.placeholders >= ctx.placeholder_room => {
            Decision::nothing()
        }
        None => {
            let opened = ctx.pod_event(&pod.id, PodEvent::PlaceholderRequested {});
            follow(ctx, pod, controller, ctx.now, opened.into())
        }
        Some(Reservation::Open { since, .. }) => follow(ctx, pod, controller, *since, Decision::nothing()),
        Some(Reservation::Closed) => Decision::nothing(),
    }
}

/// Adds a call that makes the pod's controller start another pod. The placeholder is deleted first, to free its room.
pub(super) fn make_way(ctx: &NodeContext<'_>, permit: &Permit<'_>, decision: Decision, call: NewCall) -> Decision {
    let pod = &permit.pod().id;
    if !ctx.state.has_reserved_for(&pod.uid) {
        return decision.call(call);
    }
    let action = match (ctx.snapshot.placeholder_for(&pod.uid), call.action) {
        (Some(placeholder), Action::Change(then)) => Action::MakeWay { placeholder: placeholder.id.clone(), then },
        (_, action) => action,
    };
    decision
        .record(ctx.pod_event(pod, PodEvent::PlaceholderUsed {}))
        .call(NewCall { action, ..call })
}

fn will_be_recreated(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> bool {
    let rules = ctx.rules();
    ctx.state.is_in_progress()
        && pod.is_live()
        && pod.owner.is_some()
        && pod.detachment.is_none()
        && !rules.comes_back(pod, node)
        && rules.judge(pod, node).action == PodAction::Evict
}

/// Adds the next step of a reservation that has been open `since` then.
fn follow(ctx: &NodeContext<'_>, pod: &Pod, controller: &Owner, since: Timestamp, decision: Decision) -> Decision {
    let placeholder = ctx.snapshot.placeholder_for(&pod.id.uid);
    if let Some(bound) = placeholder.filter(|placeholder| placeholder.node.is_some()) {
        return decision.record(recovery(ctx, controller, bound));
    }
    let deadline = since + ctx.request.capacity_timeout;
    if ctx.now >= deadline {
        return decision.record_all(time_out(ctx, pod, controller));
    }
    let decision = decision.wait(Wait::unreported(Until::Time(deadline)));
    if let Some(CallResult::Refused(message)) = ctx.attempts().result(&pod.id.uid, Verb::Reserve) {
        let code = WarningCode::CapacityNotReserved;
        let is_first = !ctx.drain.warnings.iter().any(|warning| warning.code == code);
        let warning = is_first.then(|| ctx.warning(code, format!("A placeholder was refused: {message}")));
        return decision.record(warning).record(dropped(ctx, &pod.id, message.clone()));
    }
    if placeholder.is_some() {
        return decision;
    }
    match ctx.retry_wait(&pod.id.uid, Verb::Reserve, &NO_VERSIONS) {
        Some(wait) => decision.wait(wait),
        None => decision.call(create(ctx, pod)),
    }
}

fn create(ctx: &NodeContext<'_>, pod: &Pod) -> NewCall {
    let volumes = ctx.snapshot.volumes_of(pod).filter(|volume| !volume.host_path);
    // Otherwise an autoscaler could make the room by growing the very pool that is being retired.
    let outside_pool = ctx.request.retired_pool().map(|pool| NodeAffinity(pool.complement()));
    let affinities = volumes.map(|volume| volume.affinity.clone()).chain(outside_pool).collect();
    let operation = Operation::Reserve {
        pod: pod.id.clone(),
        drain: ctx.drain.id,
        installation: ctx.policy.installation,
        affinities,
    };
    NewCall::change(&pod.id.uid, Verb::Reserve, NO_VERSIONS, operation)
}

/// Ends the controller's backoff. Room that was found before the backoff began does not show that there is more.
fn recovery(ctx: &NodeContext<'_>, controller: &Owner, bound: &Pod) -> Option<Event> {
    let is_newer = |backoff: &Backoff| {
        bound
            .ready_since
            .is_none_or(|time| ctx.snapshot.local_time(time).as_second() >= backoff.began().as_second())
    };
    let has_recovered = ctx.backoffs.of(controller).is_some_and(is_newer);
    has_recovered.then(|| Event::Drain(DrainEvent::CapacityRecovered { controller: controller.clone() }))
}

fn time_out(ctx: &NodeContext<'_>, pod: &Pod, controller: &Owner) -> Vec<Event> {
    let mut events = vec![dropped(ctx, &pod.id, "it found no room within capacity_timeout".into())];
    // The controller's other placeholders time out along with this one, and all of that counts as one failure.
    if !ctx.backoffs.holds(controller, ctx.now) {
        let message = format!("No room was found for {}/{} within capacity_timeout", pod.id.namespace, controller.name);
        events.push(Event::Drain(DrainEvent::CapacityBackedOff(ctx.backoffs.after_failure(controller, ctx.now))));
        events.push(ctx.warning(WarningCode::CapacityNotReserved, message));
    }
    events
}

fn dropped(ctx: &NodeContext<'_>, pod: &PodRef, reason: String) -> Event {
    ctx.pod_event(pod, PodEvent::PlaceholderDropped { reason })
}
