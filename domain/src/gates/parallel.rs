//! `max_parallel` and `one_at_a_time_by`: how many of a drain's nodes are out of service at once, and which.
//!
//! The blockers of the nodes that are out explain these waits.

use crate::{
    decision::{DrainContext, Wait, pass_if},
    drain::NodeState,
};

pub fn below_max_parallel(ctx: &DrainContext<'_>, _: &NodeState) -> Result<(), Wait> {
    let drain = ctx.drain;
    pass_if(drain.set(drain.out_of_service()).len() < drain.request.parallel().of(drain.progress.nodes.total))
}

pub fn same_label_as_others(ctx: &DrainContext<'_>, node: &NodeState) -> Result<(), Wait> {
    let other = ctx.drain.nodes_in(ctx.drain.out_of_service()).next();
    pass_if(other.is_none_or(|other| other.target.topology == node.target.topology))
}
