//! When a drain shows as paused or ended.

use jiff::Timestamp;

use crate::{
    decision::DrainContext,
    drain::{DesiredState, Drain, DrainState, NodePhase, NodeSet, event::DrainEvent},
    names::some_of,
    request::Mode,
};

/// A state that the drain is to show, once it has been cleaned up.
pub enum Stop {
    Pause,
    /// With the event that ends the drain.
    End(DrainEvent),
}

impl Stop {
    pub fn due(drain: &Drain) -> Option<Self> {
        let is_pausing = drain.desired_state == DesiredState::Pause && drain.state != DrainState::Paused;
        outcome(drain).map(Self::End).or(is_pausing.then_some(Self::Pause))
    }

    pub fn awaits_cleanup(&self, ctx: &DrainContext<'_>, deadline: Timestamp) -> bool {
        ctx.now < deadline && self.leftovers(ctx).is_some()
    }

    /// What has not been cleaned up yet, in the words of its warning.
    pub fn leftovers(&self, ctx: &DrainContext<'_>) -> Option<&'static str> {
        match self {
            Self::Pause => (ctx.drain.progress.pods.replacing > 0).then_some("Some pods could not be handed back"),
            Self::End(_) => {
                let mut placeholders = ctx.snapshot.placeholders().filter_map(|pod| pod.placeholder.as_ref());
                let any_left = placeholders.any(|placeholder| placeholder.drain == ctx.drain.id);
                any_left.then_some("Some placeholders could not be deleted")
            }
        }
    }
}

fn outcome(drain: &Drain) -> Option<DrainEvent> {
    let nodes = drain.progress.nodes;
    if nodes.queued + nodes.draining > 0 {
        return None;
    }
    let awaits_release =
        drain.request.mode == Mode::Rolling && drain.nodes_in(NodeSet::Out).any(|node| node.phase == NodePhase::Done);
    if awaits_release && !drain.is_halted() {
        return None;
    }
    let failures = drain.failures.iter().map(|index| drain.node(*index));
    let error = some_of(
        failures.map(|node| format!("node {} failed: {}", node.target.name, node.error.as_deref().unwrap_or_default())),
    );
    Some(if !error.is_empty() {
        DrainEvent::Failed { error }
    } else if nodes.cancelled > 0 || awaits_release {
        DrainEvent::Cancelled {}
    } else {
        DrainEvent::Done {}
    })
}
