//! Waits for a terminating pod, and shortens its grace period where `grace_period` or `force` asks for less.
//!
//! Kubernetes counts the new grace period from the start of the old one. It never makes one longer.

use crate::{
    decision::{Decision, NodeContext},
    drain::{PodOverride, PodRecord},
    gates::{self, Disruption, terminating},
    moves::{evict, force},
    snapshot::{Node, Pod, PodPhase},
};

/// What a forced node leaves a pod that was terminating before: Kubernetes' default grace period.
const FORCED_NODE_GRACE_SECONDS: i64 = 30;

pub fn next(ctx: &NodeContext<'_>, node: &Node, pod: &Pod) -> Decision {
    let permit = match gates::disrupt_pod(ctx, node, pod, force::disruption(ctx, pod).unwrap_or(Disruption::Shorten)) {
        Ok(permit) => permit,
        Err(wait) => return wait.into(),
    };
    let is_shorter =
        |grace: &i64| pod.is_terminating() && pod.phase != PodPhase::Finished && *grace < pod.deletion_grace_seconds;
    let by_request = ctx.request.grace_seconds();
    let decision = match ctx.record(pod).and_then(|record| forced_grace_seconds(ctx, record)) {
        Some(by_force) => by_request
            .or(Some(by_force))
            .filter(is_shorter)
            .map(|grace| force::send_when_due(ctx, &permit, grace)),
        // No budget protects a terminating pod, so an eviction does this with no right to delete pods.
        None => by_request.filter(is_shorter).map(|_| evict::shorten(ctx, &permit)),
    };
    decision.unwrap_or_default().wait(terminating::wait(ctx, node, pod))
}

/// A pod that a forced deletion began to stop keeps the grace period of that deletion.
fn forced_grace_seconds(ctx: &NodeContext<'_>, record: &PodRecord) -> Option<i64> {
    match record.overridden {
        Some(PodOverride::CutShort) => Some(1),
        Some(PodOverride::Force) => record.deletion_grace_seconds,
        _ => ctx
            .state
            .forced
            .then(|| record.deletion_grace_seconds.unwrap_or(FORCED_NODE_GRACE_SECONDS)),
    }
}
