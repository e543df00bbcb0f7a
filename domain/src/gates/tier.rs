//! Critical pods go last, because the other pods may need them while they shut down. One that the others wait for goes
//! early, or the two tiers would wait for each other.
//!
//! The blockers of the pods whose turn it is explain this wait.

use crate::{
    decision::{NodeContext, Wait, pass_if},
    drain::NodePhase,
    gates::budget,
    snapshot::{Node, Pod},
};

pub fn is_pods_turn(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    pass_if(match ctx.state.phase {
        NodePhase::DelayWait => !pod.critical,
        NodePhase::EvictingNonCritical => !pod.critical || uses_up_a_budget(ctx, pod) || holds_a_storage_pod(ctx, pod),
        NodePhase::EvictingCritical => pod.critical,
        _ => false,
    })
}

/// A pod that is not Ready serves nobody, but counts against a budget that it may share with other pods.
fn uses_up_a_budget(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    !pod.is_serving() && ctx.snapshot.budgets_of(pod).next().is_some()
}

/// A storage operator lifts the budget of its pod only once every volume has left the node.
fn holds_a_storage_pod(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    let has_volumes = !pod.claims.is_empty() || !pod.ephemeral_claims.is_empty();
    let mut others = ctx.state.records().filter(|record| record.remains() && !record.found.critical);
    let is_held = |other: &Pod| other.is_live() && budget::waits_for_operator(ctx, other);
    has_volumes && others.all(|record| ctx.snapshot.pod(&record.pod.uid).is_some_and(is_held))
}
