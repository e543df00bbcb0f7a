//! Keeps the history of a node's pods up to date with the snapshot and with the results of calls.

use jiff::Timestamp;

use crate::{
    blocker::out_of_service_advice,
    call::{CallResult, Verb},
    decision::{Decision, NodeContext, Until, Wait},
    drain::{
        Departure, PodOverride, PodRecord,
        event::{Found, PodEvent, WarningCode},
    },
    names::{PodRef, some_of},
    reconcile::node::successors,
    request::PodAction,
    rules::{PodReason, Verdict},
    snapshot::{Node, OwnerKind, Pod},
};

/// Records a pod that is new, or one whose verdict has changed.
pub fn judge(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    let event = match ctx.record(pod) {
        None => Some(PodEvent::PodFound(Found::of(ctx.snapshot, pod, first_verdict(ctx, node, pod)))),
        Some(record) => {
            let verdict = current_verdict(ctx, node, pod, record);
            (verdict != record.found.verdict).then_some(PodEvent::PodJudged(verdict))
        }
    };
    // The verdict changes when the pod's protection expires.
    let expiry = pod.consent.protected_until.map(|until| ctx.snapshot.local_time(until));
    let expiry = expiry.filter(|until| ctx.now < *until && *until < Timestamp::MAX);
    // A Job's pod also depends on its Job, and on the Job's pods on other nodes.
    let is_job = pod.is_live() && pod.controller_is(OwnerKind::Job);
    // A pod that skipped the scheduler depends on the `nodeName` in its controller's template.
    let is_placed = pod.is_live() && pod.skipped_scheduler && ctx.snapshot.workload_of(pod).is_some();
    Decision::nothing()
        .record(event.map(|event| ctx.pod_event(&pod.id, event)))
        .wait(expiry.map(|time| Wait::unreported(Until::Time(time))))
        .wait((is_job || is_placed).then(|| Wait::unreported(Until::NextPoll)))
}

fn first_verdict(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Verdict {
    match ctx.rules().judge(pod, node) {
        // This includes a pod that would be waited for. A forced node would delete it, and then each of its successors.
        Verdict { action: PodAction::Evict | PodAction::Wait, .. } if successors::is_successor(ctx, node, pod) => {
            Verdict::leave(PodReason::Successor)
        }
        verdict => verdict,
    }
}

fn current_verdict(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, record: &PodRecord) -> Verdict {
    // A pod that is shutting down finishes before it is gone, and must not count as left because of that.
    let is_final = record.is_leaving()
        || (pod.is_terminating() && record.action() != PodAction::Leave)
        || (record.found.verdict.reason == PodReason::Successor && !pod.is_terminating());
    match record.overridden {
        Some(PodOverride::Skip) => Verdict::leave(PodReason::Skipped),
        Some(PodOverride::Force | PodOverride::CutShort) => {
            Verdict { action: PodAction::Evict, reason: PodReason::Forced }
        }
        None if is_final => record.found.verdict,
        None => ctx.rules().judge(pod, node),
    }
}

/// Records what has come of the pod's eviction or deletion.
pub fn record_result(ctx: &NodeContext<'_>, pod: &PodRef) -> Decision {
    let record = ctx.state.record(&pod.uid);
    let Some(record) = record.filter(|record| matches!(record.departure, Departure::Asked | Departure::Refused)) else {
        return Decision::nothing();
    };
    let event = match (ctx.attempts().result(&pod.uid, Verb::Delete), ctx.attempts().result(&pod.uid, Verb::Evict)) {
        (Some(CallResult::Done), _) => PodEvent::DeletionAccepted {},
        (_, Some(CallResult::Done)) => PodEvent::EvictionAccepted {},
        (
            _,
            Some(CallResult::Refused(message) | CallResult::Unavailable(message) | CallResult::NoAllowance(message)),
        ) if record.departure == Departure::Asked && record.deletion_grace_seconds.is_none() => {
            PodEvent::EvictionRefused { message: message.clone() }
        }
        _ => return Decision::nothing(),
    };
    ctx.pod_event(pod, event).into()
}

/// Records a pod that somebody else has deleted, and stops waiting for any pod once `stuck_timeout` has passed.
pub fn record_termination(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    let Some(deletion_time) = pod.deletion_time else { return Decision::nothing() };
    let Some(record) = ctx.record(pod).filter(|record| record.remains()) else { return Decision::nothing() };
    // The call's result will say whether Ebbtide caused the termination.
    if ctx.attempts().is_removing(&pod.id.uid) {
        return Decision::nothing();
    }
    let terminating = (!record.is_leaving()).then(|| ctx.pod_event(&pod.id, PodEvent::PodTerminating {}));
    let decision = Decision::nothing().record(terminating);
    // On a node that is down, no kubelet is running the grace period.
    let down_since = pod
        .terminating_since()
        .filter(|_| !node.ready)
        .map(|time| time.max(node.ready_changed_at));
    let due = down_since.map_or(deletion_time, |time| time.min(deletion_time));
    let stuck_at = ctx.snapshot.local_time(due) + ctx.request.stuck_timeout;
    if ctx.now < stuck_at {
        return decision.wait(Wait::unreported(Until::Time(stuck_at)));
    }
    let problem = match &*pod.finalizers {
        _ if !node.ready => {
            format!("was never seen to stop, since its node is not Ready. {}", out_of_service_advice(&node.name))
        }
        [] => "is past its deletion time: its kubelet has not confirmed that it stopped".into(),
        finalizers => format!("is past its deletion time: it has the finalizer {}", some_of(finalizers)),
    };
    decision
        .record(ctx.pod_event(&pod.id, PodEvent::PodUnconfirmed { finalizers: pod.finalizers.to_vec() }))
        .record(ctx.warning(WarningCode::PodUnconfirmed, format!("Pod {} {problem}", pod.id)))
}

/// The pods that the snapshot no longer has, and that the history does not show as gone yet.
pub fn vanished(ctx: &NodeContext<'_>, on_node: &[&Pod]) -> Vec<PodRef> {
    let records = || ctx.state.records().filter(|record| record.departure != Departure::Gone);
    // Each pod on the node has a record by now, so equal counts save a look-up for each pod.
    if records().count() == on_node.len() {
        return Vec::new();
    }
    records()
        .map(|record| &record.pod)
        .filter(|pod| ctx.snapshot.pod(&pod.uid).is_none())
        .cloned()
        .collect()
}

pub fn record_gone(ctx: &NodeContext<'_>, pod: &PodRef) -> Decision {
    // The call's result will say whether the pod went at Ebbtide's request.
    if ctx.attempts().is_removing(&pod.uid) {
        return Decision::nothing();
    }
    record_result(ctx, pod).record(ctx.pod_event(pod, PodEvent::PodGone {}))
}
