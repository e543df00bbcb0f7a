//! A pod that the request refuses fails its node at the next reconcile. No other pod may move until then.

use crate::{
    decision::{NodeContext, Wait, pass_if},
    snapshot::{Node, Pod},
};

pub fn none_on_node(ctx: &NodeContext<'_>, _: &Node, _: &Pod) -> Result<(), Wait> {
    pass_if(ctx.state.remaining.refused == 0)
}
