//! Deletes a pod. This is the only way past a budget, and only an admin can ask for it.
//!
//! The states are the pod's [`Departure`](crate::drain::Departure):
//!
//! ```text
//! NotAsked, Asked or Refused ──request──▶ Asked ──accepted──▶ Terminating ──▶ Gone
//! ```

use crate::{
    call::{Operation, Verb},
    decision::{Decision, NO_VERSIONS, NewCall, NodeContext, Until, Wait},
    drain::{PodRecord, event::PodEvent},
    gates::{self, Disruption, Permit, terminating},
    moves::placeholder,
    snapshot::{Node, Pod},
};

/// Why `pod` is to be deleted, if it is.
pub(super) fn disruption(ctx: &NodeContext<'_>, pod: &Pod) -> Option<Disruption> {
    if ctx.record(pod).is_some_and(PodRecord::is_forced) {
        return Some(Disruption::ForcePod);
    }
    ctx.state.forced.then_some(Disruption::ForceNode)
}

/// Deletes `pod` if an admin has named it.
pub fn delete_if_named(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    if disruption(ctx, pod) != Some(Disruption::ForcePod) || terminating::is_leaving(ctx, pod) {
        return Decision::nothing();
    }
    delete(ctx, node, pod, Disruption::ForcePod)
}

pub(super) fn delete(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, disruption: Disruption) -> Decision {
    match gates::disrupt_pod(ctx, node, pod, disruption) {
        // With no grace at all, the object vanishes while the container may still run.
        Ok(permit) => send_when_due(ctx, &permit, ctx.request.grace_seconds().unwrap_or(pod.grace_seconds.max(1))),
        Err(wait) => wait.into(),
    }
}

pub(super) fn send_when_due(ctx: &NodeContext<'_>, permit: &Permit<'_>, grace_seconds: i64) -> Decision {
    let pod = permit.pod();
    let uid = &pod.id.uid;
    // The ledger has one debit for each pod, so it can follow only one call at a time.
    if ctx.attempts().is_in_flight(uid, Verb::Evict) || ctx.attempts().is_in_flight(uid, Verb::Detach) {
        return Wait::unreported(Until::NodeChanges).into();
    }
    let decision = Decision::nothing().wait(ctx.refusal_wait(uid, Verb::Delete));
    if let Some(wait) = ctx.retry_wait(uid, Verb::Delete, &NO_VERSIONS) {
        return decision.wait(wait);
    }
    let is_new = ctx.record(pod).is_some_and(|record| record.deletion_grace_seconds != Some(grace_seconds));
    let decision =
        decision.record(is_new.then(|| ctx.pod_event(&pod.id, PodEvent::DeletionRequested { grace_seconds })));
    let operation = Operation::Delete { pod: pod.id.clone(), grace_seconds };
    placeholder::make_way(ctx, permit, decision, NewCall::change(uid, Verb::Delete, NO_VERSIONS, operation))
}
