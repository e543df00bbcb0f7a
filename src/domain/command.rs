//! What callers may ask of an existing drain.
//!
//! A command is judged on the drain's views and records only a wish, so any replica can take it without a replay.

use super::{
    drain::{NodePhase, Wish},
    event::{DrainEvent, Event, NodeEvent},
    names::{DrainId, NodeName},
    request::InvalidField,
    view::{DrainView, NodeView},
};

#[derive(Clone, Debug)]
pub enum Command {
    Cancel,
    Release,
    ReleaseNode(NodeName),
}

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    WrongState(String),
    #[error("node {node} belongs to drain {drain}")]
    NodeHeld { node: NodeName, drain: DrainId },
    #[error(transparent)]
    Invalid(#[from] InvalidField),
}

/// The drain, and the node that the command names.
pub struct Standing {
    pub drain: DrainView,
    pub node: Option<NodeView>,
}

impl Command {
    pub fn node(&self) -> Option<&NodeName> {
        match self {
            Self::ReleaseNode(node) => Some(node),
            _ => None,
        }
    }

    /// The wish to record, or none if it holds already. It also brings the drain's view up to date with that wish.
    pub fn decide(&self, reason: Option<String>, standing: &mut Standing) -> Result<Option<Event>, Rejection> {
        let status = &mut standing.drain.status;
        let nodes = status.progress.nodes;
        let event = match self {
            Self::Cancel if status.state.has_ended() || status.wish == Wish::Cancel => return Ok(None),
            Self::Cancel => {
                status.wish = Wish::Cancel;
                Event::Drain(DrainEvent::CancelRequested { reason })
            }
            Self::Release if nodes.queued + nodes.draining > 0 => {
                return Err(wrong_state("nodes are still draining: release those that are done one by one, or cancel"));
            }
            Self::Release if nodes.done + nodes.failed == 0 => return Ok(None),
            Self::Release => Event::Drain(DrainEvent::ReleaseRequested { reason }),
            Self::ReleaseNode(name) => {
                let missing = || Rejection::NotFound(format!("the drain has no node named {name}"));
                let node = standing.node.as_ref().ok_or_else(missing)?;
                match (node.phase, node.handed_over_to) {
                    (_, Some(drain)) => return Err(Rejection::NodeHeld { node: name.clone(), drain }),
                    (NodePhase::Done | NodePhase::Failed, _) => {}
                    (phase, _) if phase.has_ended() => return Ok(None),
                    (phase, _) => return Err(wrong_state(format!("node {name} is still draining: it is in {phase}"))),
                }
                Event::Node(name.clone(), NodeEvent::NodeReleaseRequested { reason })
            }
        };
        status.version += 1;
        Ok(Some(event))
    }
}

fn wrong_state(message: impl Into<String>) -> Rejection {
    Rejection::WrongState(message.into())
}
