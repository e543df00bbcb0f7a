//! Moves a pod through the Eviction API, which enforces its budget.
//!
//! The states are the pod's [`Departure`](crate::drain::Departure):
//!
//! ```text
//! NotAsked ──request──▶ Asked ──accepted──▶ Terminating ──▶ Gone
//!                         │                    ▲
//!                      refused              accepted
//!                         └─────▶ Refused ─────┘ (asked again after a backoff, with no further event)
//! ```

use crate::{
    blocker::Cause,
    call::{CallResult, Operation, Verb},
    decision::{Decision, NO_VERSIONS, NewCall, NodeContext, SeenVersions, Until, Wait, version_of},
    drain::event::PodEvent,
    gates::Permit,
    moves::placeholder,
};

pub fn request(ctx: &NodeContext<'_>, permit: &Permit<'_>) -> Decision {
    let pod = permit.pod();
    let budget = ctx.snapshot.budgets_of(pod).next().map(|budget| budget.version.clone());
    let decision = send_when_due(ctx, permit, [Some(pod.version.clone()), budget]);
    // A change of the budget makes a refused eviction due again.
    let until = Until::WorkloadChanges;
    let wait = match ctx.attempts().result(&pod.id.uid, Verb::Evict) {
        _ if decision.makes_call() => Wait::unreported(until),
        Some(CallResult::NoAllowance(message)) => Wait::new(Cause::EvictionRefused { message: message.clone() }, until),
        Some(CallResult::Gone) => Wait::new(Cause::Terminating { finalizers: Vec::new() }, until),
        _ => Wait::unreported(until),
    };
    decision.wait(wait)
}

/// An eviction that only shortens a grace period. A budget's refusal from before the pod was terminating does not delay it.
pub fn shorten(ctx: &NodeContext<'_>, permit: &Permit<'_>) -> Decision {
    send_when_due(ctx, permit, version_of(&permit.pod().version))
}

/// An eviction that is expected to be refused. It depends on no object's version, so only time repeats it.
pub fn repeat_slowly(ctx: &NodeContext<'_>, permit: &Permit<'_>) -> Decision {
    send_when_due(ctx, permit, NO_VERSIONS)
}

fn send_when_due(ctx: &NodeContext<'_>, permit: &Permit<'_>, seen: SeenVersions) -> Decision {
    let pod = permit.pod();
    let decision = Decision::nothing().wait(ctx.refusal_wait(&pod.id.uid, Verb::Evict));
    if let Some(wait) = ctx.retry_wait(&pod.id.uid, Verb::Evict, &seen) {
        return decision.wait(wait);
    }
    let is_first = ctx.record(pod).is_some_and(|record| record.asked_at.is_none());
    let decision = decision.record(is_first.then(|| ctx.pod_event(&pod.id, PodEvent::EvictionRequested {})));
    let grace_seconds = ctx.request.grace_seconds();
    let operation = Operation::Evict { pod: pod.id.clone(), grace_seconds };
    placeholder::make_way(ctx, permit, decision, NewCall::change(&pod.id.uid, Verb::Evict, seen, operation))
}
