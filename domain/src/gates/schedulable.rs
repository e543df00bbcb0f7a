//! No pod moves until every node of the drain is marked. Otherwise a pod could land on one, and have to move again.
//!
//! Ebbtide's own patches end this wait. A node that cannot be marked stops counting once its blocker says so.

use crate::{
    decision::{NodeContext, Wait, pass_if},
    drain::NodeSet,
    snapshot::{Node, Pod},
};

pub fn all_nodes_marked(ctx: &NodeContext<'_>, _: &Node, _: &Pod) -> Result<(), Wait> {
    pass_if(ctx.drain.set(NodeSet::StillSchedulable).is_empty())
}
