//! Gives a detached pod back to its ReplicaSet, when it must not stay detached.

use crate::{
    blocker::Cause,
    call::{CallResult, Operation, Verb},
    decision::{Decision, NewCall, NodeContext, Until, Wait, version_of},
    drain::{
        Replacement,
        event::{DrainEvent, Event, PodEvent, WarningCode},
    },
    duration::Duration,
    gates::{self, Disruption, replacement},
    ledger::ReplacementStatus,
    marks::DetachAnnotation,
    moves::{evict, replace_first::state::State},
    request::PodAction,
    rules::replace_first::{HandBackReason, reason_to_hand_back},
    snapshot::{CreateFailure, Node, Pod},
};

/// This allows for an eviction in doubt, which a hand-back waits for.
const USUAL_HAND_BACK: Duration = Duration::seconds(30);

/// Whether `pod` is detached, or may be, or is still on its way back.
pub fn is_unfinished(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    pod.is_live() && !matches!(State::of(ctx, pod), State::Attached | State::Stranded)
}

/// Runs for each pod in every phase, because a pod also has to be handed back once its node has paused or ended.
pub fn hand_back_if_needed(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    let uid = &pod.id.uid;
    let decision = match State::of(ctx, pod) {
        _ if !pod.is_live() => return Decision::nothing(),
        State::Attached => return Decision::nothing(),
        State::Detaching | State::Returned if replacement::is_patch_in_doubt(ctx, pod) => return poll().into(),
        State::Detaching => return give_up_if_needed(ctx, node, pod),
        State::Returned => return handed_back(ctx, pod).into(),
        // The pod's eviction is going well, so it needs no way back.
        _ if ctx.ledger.is_removing(uid) && ctx.attempts().failures(uid, Verb::Evict) == 0 => poll().into(),
        State::Detached(annotation) => begin_if_needed(ctx, node, pod, annotation),
        State::Returning(annotation) => offer(ctx, pod, annotation, Decision::nothing()),
        State::Offered => follow_manual_hand_back(ctx, pod).wait(handing_back(ctx)),
        // The pod has its label back, and that is as far as its hand-back can go.
        State::Stranded if ctx.replacement(pod).is_some_and(Replacement::is_under_way) => handed_back(ctx, pod).into(),
        State::Stranded => Decision::nothing(),
        State::Adopted => forget(ctx, pod, follow_manual_hand_back(ctx, pod)),
    };
    // A rollout, a scale-down or a quota can each make a detached pod harmful.
    decision.wait(Wait::unreported(Until::WorkloadChanges))
}

/// The detach has not happened. It is tried again, unless it was refused or is no longer wanted.
fn give_up_if_needed(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    if let Some(CallResult::Refused(message)) = ctx.attempts().result(&pod.id.uid, Verb::Detach) {
        return Decision::nothing().record_all(abandon(ctx, pod, message)).record(handed_back(ctx, pod));
    }
    if reason_in_drain(ctx, pod).is_none() && replacement::deployment(ctx, node, pod).is_ok() {
        return Decision::nothing();
    }
    handed_back(ctx, pod).into()
}

fn begin_if_needed(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, annotation: &DetachAnnotation) -> Decision {
    let reason_in_deployment = || reason_to_hand_back(ctx.snapshot, pod);
    let Some(reason) = reason_in_drain(ctx, pod).or_else(reason_in_deployment) else { return Decision::nothing() };
    if let Some(eviction) = evict_if_replaced(ctx, node, pod, annotation) {
        return eviction;
    }
    let mut decision = Decision::nothing();
    if ctx.record(pod).is_some() {
        decision = decision.record(ctx.pod_event(&pod.id, PodEvent::HandBackRequested { reason }));
    }
    let failure = ctx.snapshot.former_replica_set(pod).and_then(|set| set.failure.as_ref());
    if let (HandBackReason::ReplicaFailure, Some(CreateFailure::Quota(failure))) = (reason, failure) {
        decision = decision.record_all(abandon(ctx, pod, failure));
    }
    offer(ctx, pod, annotation, decision)
}

fn reason_in_drain(ctx: &NodeContext<'_>, pod: &Pod) -> Option<HandBackReason> {
    if !ctx.is_running() {
        return Some(HandBackReason::DrainStopped);
    }
    (ctx.record(pod)?.action() != PodAction::Evict).then_some(HandBackReason::PodStays)
}

/// With the replacement Available, a hand-back would give the ReplicaSet one pod too many, and it might delete a
/// bystander. So the move is completed instead, unless the gates hold it for more than a moment.
fn evict_if_replaced(ctx: &NodeContext<'_>, node: &Node, pod: &Pod, annotation: &DetachAnnotation) -> Option<Decision> {
    let status = ctx.counts().replacement_status(ctx.snapshot.workload_of(pod)?, pod, annotation, ctx.now);
    if status != ReplacementStatus::Available || ctx.attempts().failures(&pod.id.uid, Verb::Evict) > 0 {
        return None;
    }
    match gates::disrupt_pod(ctx, node, pod, Disruption::EvictReplaced) {
        Ok(permit) => Some(evict::request(ctx, &permit)),
        Err(wait) if wait.until == Until::BudgetCatchesUp || wait.cause() == Some(&Cause::Settling {}) => {
            Some(wait.into())
        }
        Err(_) => None,
    }
}

/// Adds the patch that gives the pod its label back, so that its ReplicaSet adopts it.
fn offer(ctx: &NodeContext<'_>, pod: &Pod, annotation: &DetachAnnotation, decision: Decision) -> Decision {
    // An eviction that got no result may still take effect. Both pods would then be lost, because a hand-back makes the
    // ReplicaSet delete the replacement.
    if ctx.ledger.is_removing(&pod.id.uid) {
        return decision.wait(handing_back(ctx)).wait(poll());
    }
    patch_when_due(ctx, pod, Operation::offer(pod, annotation), decision)
}

/// Adds the patch that removes Ebbtide's owner reference and annotation.
fn forget(ctx: &NodeContext<'_>, pod: &Pod, decision: Decision) -> Decision {
    patch_when_due(ctx, pod, Operation::forget(ctx.snapshot, pod), decision)
}

fn patch_when_due(ctx: &NodeContext<'_>, pod: &Pod, operation: Operation, decision: Decision) -> Decision {
    let seen = version_of(&pod.version);
    let decision = decision.wait(handing_back(ctx)).wait(ctx.refusal_wait(&pod.id.uid, Verb::Detach));
    match ctx.retry_wait(&pod.id.uid, Verb::Detach, &seen) {
        Some(wait) => decision.wait(wait),
        None => decision.call(NewCall::change(&pod.id.uid, Verb::Detach, seen, operation)),
    }
}

/// If the pod has its label back and Ebbtide never began a hand-back, somebody has restored the label by hand.
fn follow_manual_hand_back(ctx: &NodeContext<'_>, pod: &Pod) -> Decision {
    if ctx.replacement(pod) != Some(Replacement::Detaching) {
        return Decision::nothing();
    }
    ctx.pod_event(&pod.id, PodEvent::HandBackRequested { reason: HandBackReason::PodStays })
        .into()
}

/// The events after which the Deployment's pods go by the ordinary rules, for the rest of the drain.
fn abandon(ctx: &NodeContext<'_>, pod: &Pod, message: &str) -> Vec<Event> {
    let deployment = ctx
        .snapshot
        .workload_of(pod)
        .filter(|deployment| !ctx.drain.abandoned.contains(&deployment.id.uid));
    let Some(deployment) = deployment else { return Vec::new() };
    let warning = format!("Pods of {}/{} are not replaced first: {message}", deployment.namespace, deployment.id.name);
    vec![
        Event::Drain(DrainEvent::ReplaceFirstAbandoned { deployment: deployment.id.clone(), message: message.into() }),
        ctx.warning(WarningCode::ReplaceFirstAbandoned, warning),
    ]
}

fn handed_back(ctx: &NodeContext<'_>, pod: &Pod) -> Event {
    ctx.pod_event(&pod.id, PodEvent::PodHandedBack {})
}

fn handing_back(ctx: &NodeContext<'_>) -> Wait {
    let cause = Cause::HandingBack {};
    let since = ctx.state.blockers.since(&cause).unwrap_or(ctx.now);
    Wait::new(cause, Until::NodeChanges).expected_by(since + USUAL_HAND_BACK)
}

fn poll() -> Wait {
    Wait::unreported(Until::NextPoll)
}
