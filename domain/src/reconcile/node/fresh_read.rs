//! The watches can trail the cluster, so a node counts as done, gone or uncordoned only after a read from the API server.

use crate::{
    blocker::Cause,
    call::{Action, Inspection, Verb},
    decision::{Decision, NO_VERSIONS, NewCall, NodeContext, Until, Wait},
};

/// After this many reads in a row that failed or disagreed with the watches, the node shows a blocker.
const PATIENCE: u32 = 4;

/// The read that has just returned. One that was asked for in an earlier phase, or before the cordon was restored,
/// proves nothing now.
pub fn latest<'a>(ctx: &NodeContext<'a>) -> Option<&'a Inspection> {
    let is_fresh = ctx.scratch.inspection_asked_at >= Some(ctx.state.since).max(ctx.state.cordon_restored_at);
    if is_fresh { ctx.scratch.inspection.as_deref() } else { None }
}

pub fn request(ctx: &NodeContext<'_>) -> Decision {
    let target = &ctx.state.target;
    let mut decision = Decision::nothing();
    if ctx.attempts().failures(&target.uid, Verb::Inspect) >= PATIENCE {
        let disagreement =
            || Cause::ClusterUnreachable { message: "fresh reads of the node disagree with the watches".into() };
        let cause = ctx.refusal(&target.uid, Verb::Inspect).unwrap_or_else(disagreement);
        decision = decision.wait(Wait::new(cause, Until::NodeChanges));
    }
    if let Some(wait) = ctx.retry_wait(&target.uid, Verb::Inspect, &NO_VERSIONS) {
        return decision.wait(wait);
    }
    let action = Action::Inspect(target.name.clone());
    decision.call(NewCall { subject: target.uid.clone(), verb: Verb::Inspect, seen: NO_VERSIONS, action })
}
