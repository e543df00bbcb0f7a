//! Critical pods go last, because the other pods may need them while they shut down.
//!
//! The blockers of the pods whose turn it is explain this wait.

use crate::{
    decision::{NodeContext, Wait, pass_if},
    drain::NodePhase,
    snapshot::{Node, Pod},
};

pub fn is_pods_turn(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    pass_if(match ctx.state.phase {
        NodePhase::DelayWait | NodePhase::EvictingNonCritical => !pod.critical,
        NodePhase::EvictingCritical => pod.critical,
        _ => false,
    })
}
