//! A pod that is on its way back to its ReplicaSet is not disrupted.
//!
//! That ReplicaSet is about to have one pod too many, and to delete the replacement. An eviction would lose both pods.

use crate::{
    blocker::Cause,
    decision::{NodeContext, Until, Wait, pass_if},
    drain::Replacement,
    gates::allowance,
    rules::replace_first::is_stranded,
    snapshot::{Node, Pod},
};

pub fn is_not_under_way(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    if is_stranded(ctx.snapshot, pod) {
        return Ok(());
    }
    let has_label_back = pod.detachment.is_some() && pod.detached().is_none();
    // The hand-back has a blocker of its own.
    pass_if(!has_label_back && ctx.replacement(pod) != Some(Replacement::HandingBack))?;
    // The drain that had the node before this one is handing the pod back.
    if pod.detached().is_some() && ctx.ledger.is_changing_owner(pod) {
        let wait = Wait::new(Cause::HandingBack {}, Until::BudgetCatchesUp);
        return Err(wait.with_refusal(allowance::last_refusal(ctx, pod)));
    }
    Ok(())
}

/// A pod that stays on the node still has to get its label and its ReplicaSet back.
pub fn none_on_node(ctx: &NodeContext<'_>, node: &Node) -> Result<(), Wait> {
    let mut pods = ctx.snapshot.pods_on(&node.name).filter(|pod| pod.is_live());
    pass_if(!pods.any(|pod| pod.detachment.is_some() && !is_stranded(ctx.snapshot, pod)))
}
