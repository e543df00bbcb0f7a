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
    drain::{PodOverride, event::PodEvent},
    gates::{self, Disruption, terminating},
    moves::placeholder,
    snapshot::{Node, Pod},
};

pub(super) fn is_named(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    ctx.record(pod).is_some_and(|record| record.overridden == Some(PodOverride::Force))
}

/// Deletes `pod` if an admin has named it.
pub fn delete_if_named(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    if !is_named(ctx, pod) || terminating::is_leaving(ctx, pod) {
        return Decision::nothing();
    }
    delete(ctx, node, pod, Disruption::ForcePod)
}

pub(super) fn delete(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, disruption: Disruption) -> Decision {
    let permit = match gates::disrupt_pod(ctx, node, pod, disruption) {
        Ok(permit) => permit,
        Err(wait) => return wait.into(),
    };
    let uid = &pod.id.uid;
    // The ledger has one debit for each pod, so it can follow only one call at a time.
    if ctx.attempts().is_in_flight(uid, Verb::Evict) || ctx.attempts().is_in_flight(uid, Verb::Detach) {
        return Wait::unreported(Until::NodeChanges).into();
    }
    let decision = Decision::nothing().wait(ctx.refusal_wait(uid, Verb::Delete));
    if let Some(wait) = ctx.retry_wait(uid, Verb::Delete, &NO_VERSIONS) {
        return decision.wait(wait);
    }
    // With no grace at all, the object vanishes while the container may still run.
    let grace_seconds = ctx.request.grace_period.map_or(pod.grace_seconds, |grace| grace.as_seconds()).max(1);
    let is_first = ctx.record(pod).is_some_and(|record| !record.deleted);
    let decision =
        decision.record(is_first.then(|| ctx.pod_event(&pod.id, PodEvent::DeletionRequested { grace_seconds })));
    let operation = Operation::Delete { pod: pod.id.clone(), grace_seconds };
    placeholder::make_way(ctx, &permit, decision, NewCall::change(uid, Verb::Delete, NO_VERSIONS, operation))
}
