//! What callers may ask of an existing drain.
//!
//! A command is judged on the drain's views and records only a wish, so any replica can take it without a replay.

use std::sync::Arc;

use crate::{
    access::Role,
    drain::{
        DesiredState, NodePhase, PodState,
        event::{DrainEvent, Event, NodeEvent, PodEvent},
    },
    names::{DrainId, NodeName, Uid},
    request::{Amendment, InvalidField, Mode, OnTimeout},
    view::{DrainView, NodeView, PodView},
};

#[derive(Clone, Debug)]
pub enum Command {
    Cancel,
    Pause,
    Resume,
    /// With its giver's role, since what that allows depends on the drain as it then is.
    Amend(Box<Amendment>, Role),
    Release,
    ReleaseNode(NodeName),
    Skip(Uid),
    Force(Uid),
}

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    WrongState(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("node {node} belongs to drain {drain}")]
    NodeHeld { node: NodeName, drain: DrainId },
    #[error(transparent)]
    Invalid(#[from] InvalidField),
}

/// The drain, the pod that the command names, and the node that it names or that this pod is on.
pub struct CommandContext {
    pub drain: DrainView,
    pub node: Option<NodeView>,
    pub pod: Option<PodView>,
}

type Decision = Result<Option<Event>, Rejection>;

impl Command {
    pub fn node(&self) -> Option<&NodeName> {
        match self {
            Self::ReleaseNode(node) => Some(node),
            _ => None,
        }
    }

    pub fn pod(&self) -> Option<&Uid> {
        match self {
            Self::Skip(pod) | Self::Force(pod) => Some(pod),
            _ => None,
        }
    }

    /// The wish to record, or none if it holds already. It also brings the drain's view up to date with that wish.
    pub fn decide(&self, reason: Option<String>, context: &mut CommandContext) -> Decision {
        let event = match self {
            Self::Cancel => context.wish(DesiredState::Cancel, DrainEvent::CancelRequested { reason }),
            Self::Pause => context.wish(DesiredState::Pause, DrainEvent::PauseRequested { reason }),
            Self::Resume => context.wish(DesiredState::Run, DrainEvent::ResumeRequested { reason }),
            Self::Amend(amendment, role) => context.amend(amendment, *role, reason),
            Self::Release => context.release(reason),
            Self::ReleaseNode(name) => context.release_node(name, reason),
            Self::Skip(uid) => context.order_pod(uid, PodEvent::SkipRequested { reason }),
            Self::Force(uid) => context.order_pod(uid, PodEvent::ForceRequested { reason }),
        }?;
        context.drain.status.version += u64::from(event.is_some());
        Ok(event)
    }
}

impl CommandContext {
    fn wish(&mut self, wish: DesiredState, event: DrainEvent) -> Decision {
        let status = &mut self.drain.status;
        if status.state.has_ended() && wish == DesiredState::Pause {
            return wrong_state(format!("the drain has ended: it is {}", status.state));
        }
        if status.state.has_ended() || status.wish == wish {
            return Ok(None);
        }
        if status.wish == DesiredState::Cancel {
            return wrong_state("the drain is being cancelled");
        }
        status.wish = wish;
        Ok(Some(Event::Drain(event)))
    }

    fn amend(&mut self, amendment: &Amendment, role: Role, reason: Option<String>) -> Decision {
        // Under force, a shorter timeout or a wider pod policy goes past budgets too.
        if role < Role::Admin && amendment.on_timeout.unwrap_or(self.drain.request.on_timeout) == OnTimeout::Force {
            return Err(Rejection::Forbidden(format!(
                "a drain with on_timeout: force needs the role admin, not {role}"
            )));
        }
        if self.drain.status.state.has_ended() {
            return wrong_state(format!("the drain has ended: it is {}", self.drain.status.state));
        }
        let request = amendment.applied_to(&self.drain.request)?;
        if request == *self.drain.request {
            return Ok(None);
        }
        self.drain.request = Arc::new(request);
        let changes = Box::new(Amendment { reason, ..amendment.clone() });
        Ok(Some(Event::Drain(DrainEvent::RequestChanged(changes))))
    }

    fn release(&self, reason: Option<String>) -> Decision {
        let nodes = self.drain.status.progress.nodes;
        // A rolling drain has nodes in its queue until the last release.
        let is_rolling_on = self.drain.request.mode == Mode::Rolling && nodes.done > 0;
        if nodes.queued + nodes.draining > 0 && !is_rolling_on {
            return wrong_state("nodes are still draining: release those that are done one by one, or cancel");
        }
        Ok((nodes.done + nodes.failed > 0).then_some(Event::Drain(DrainEvent::ReleaseRequested { reason })))
    }

    fn release_node(&self, name: &NodeName, reason: Option<String>) -> Decision {
        let node = self
            .node
            .as_ref()
            .ok_or_else(|| Rejection::NotFound(format!("the drain has no node named {name}")))?;
        match (node.phase, node.handed_over_to) {
            (_, Some(drain)) => Err(Rejection::NodeHeld { node: name.clone(), drain }),
            (NodePhase::Done | NodePhase::Failed, _) => {
                Ok(Some(Event::Node(name.clone(), NodeEvent::NodeReleaseRequested { reason })))
            }
            (phase, _) if phase.has_ended() => Ok(None),
            (phase, _) => wrong_state(format!("node {name} is still draining: it is in {phase}")),
        }
    }

    fn order_pod(&self, uid: &Uid, event: PodEvent) -> Decision {
        let (Some(pod), Some(node)) = (&self.pod, &self.node) else {
            return Err(Rejection::NotFound(format!("the drain has no pod with the UID {uid}")));
        };
        let is_skip = matches!(event, PodEvent::SkipRequested { .. });
        match pod.state {
            PodState::Left if is_skip => Ok(None),
            PodState::Terminating | PodState::Gone | PodState::Unconfirmed if !is_skip => Ok(None),
            PodState::Gone | PodState::Unconfirmed => wrong_state(format!("pod {} is {} already", pod.pod, pod.state)),
            _ if node.phase.has_ended() => wrong_state(format!("node {} has ended: it is {}", node.name, node.phase)),
            _ => Ok(Some(Event::Pod(node.name.clone(), pod.pod.clone(), event))),
        }
    }
}

fn wrong_state(message: impl Into<String>) -> Decision {
    Err(Rejection::WrongState(message.into()))
}
