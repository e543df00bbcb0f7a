//! Takes a pod's `pod-template-hash` label, so that its ReplicaSet starts another pod.

use crate::{
    call::{Operation, Verb},
    decision::{Decision, NewCall, NodeContext, Until, version_of},
    drain::{Replacement, event::PodEvent},
    gates::{Permit, replacement},
    marks::{DetachAnnotation, HASH_LABEL},
    moves::placeholder,
    snapshot::Workload,
};

pub fn detach(ctx: &NodeContext<'_>, permit: &Permit<'_>, deployment: &Workload) -> Decision {
    let pod = permit.pod();
    let seen = version_of(&pod.version);
    let decision = Decision::from(replacement::pending(ctx, deployment, pod, Until::WorkloadChanges))
        .wait(ctx.refusal_wait(&pod.id.uid, Verb::Detach));
    if let Some(wait) = ctx.retry_wait(&pod.id.uid, Verb::Detach, &seen) {
        return decision.wait(wait);
    }
    let (Some(hash), Some(replica_set)) = (pod.labels.get(HASH_LABEL), &pod.owner) else { return decision };
    // An earlier eviction may still take effect. The end of its debit requeues the node.
    if ctx.ledger.is_removing(&pod.id.uid) {
        return decision;
    }
    let is_first = ctx.replacement(pod) != Some(Replacement::Detaching);
    let event =
        is_first.then(|| ctx.pod_event(&pod.id, PodEvent::DetachRequested { deployment: deployment.id.clone() }));
    let operation = Operation::Detach {
        pod: pod.id.clone(),
        version: pod.version.clone(),
        replica_set: replica_set.uid.clone(),
        deployment: deployment.id.clone(),
        annotation: DetachAnnotation {
            drain: ctx.drain.id,
            installation: Some(ctx.policy.installation),
            hash: hash.clone(),
            replicas: deployment.replicas,
            serving: ctx.counts().serving_before_detach(deployment, pod),
        },
    };
    placeholder::make_way(
        ctx,
        permit,
        decision.record(event),
        NewCall::change(&pod.id.uid, Verb::Detach, seen, operation),
    )
}
