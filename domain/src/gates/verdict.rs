//! Only a pod that the request says to evict is moved. One that it says to wait for has to finish by itself.

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait, pass_if},
    request::PodAction,
    rules::{Verdict, never_finishes},
    snapshot::{Node, Pod},
};

pub fn says_evict(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    match ctx.record(pod).map(|record| record.found.verdict) {
        Some(Verdict { action: PodAction::Wait, reason }) if never_finishes(ctx.snapshot, pod, reason) => {
            Err(Wait::new(Cause::PodNeverFinishes {}, Until::WorkloadChanges))
        }
        Some(Verdict { action: PodAction::Wait, reason }) => {
            Err(Wait::new(Cause::WaitingForPod { reason }, Until::WorkloadChanges))
        }
        verdict => pass_if(verdict.is_some_and(|verdict| verdict.action == PodAction::Evict)),
    }
}
