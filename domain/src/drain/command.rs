//! What callers may ask of an existing drain.
//!
//! A command is judged on a few facts, and only records what the caller wants. So any replica can take it without a
//! replay.

use std::sync::Arc;

use crate::{
    access::Role,
    drain::{
        DesiredState, DrainState, NodeCounts, NodePhase, PodState,
        event::{DrainEvent, Event, NodeEvent, PodEvent},
    },
    names::{DrainId, NodeName, PodRef, Uid},
    request::{Amendment, DrainRequest, InvalidField, Mode, OnTimeout},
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

impl Rejection {
    /// For a command that depends on something that a later release stored.
    pub fn needs_later_release(unknown: &str) -> Self {
        Self::WrongState(format!("this replica does not know {unknown}: ask a replica of a later release"))
    }
}

/// The drain, the pod that the command names, and the node that it names or that this pod is on.
pub struct CommandContext {
    pub drain: DrainFacts,
    pub node: Option<NodeFacts>,
    pub pod: Option<PodFacts>,
}

#[derive(Clone, Debug)]
pub struct DrainFacts {
    pub state: DrainState,
    pub desired_state: DesiredState,
    pub nodes: NodeCounts,
    /// `None` if the request has a field or a value of a later release.
    pub request: Option<Arc<DrainRequest>>,
}

#[derive(Clone, Debug)]
pub struct NodeFacts {
    pub name: NodeName,
    pub phase: NodePhase,
    pub handed_over_to: Option<DrainId>,
}

#[derive(Clone, Debug)]
pub struct PodFacts {
    pub pod: PodRef,
    pub state: PodState,
}

impl DrainFacts {
    /// The facts once a command's event is stored.
    pub fn after(mut self, event: &Event) -> Result<Self, Rejection> {
        match event {
            Event::Drain(DrainEvent::CancelRequested { .. }) => self.desired_state = DesiredState::Cancel,
            Event::Drain(DrainEvent::PauseRequested { .. }) => self.desired_state = DesiredState::Pause,
            Event::Drain(DrainEvent::ResumeRequested { .. }) => self.desired_state = DesiredState::Run,
            Event::Drain(DrainEvent::RequestChanged(changes)) => {
                self.request = Some(Arc::new(changes.applied_to(self.request()?)?));
            }
            _ => {}
        }
        Ok(self)
    }

    fn request(&self) -> Result<&DrainRequest, Rejection> {
        self.request
            .as_deref()
            .ok_or_else(|| Rejection::needs_later_release("a part of the drain's request"))
    }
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

    /// The event to record, or `None` if the command would change nothing.
    pub fn decide(&self, reason: Option<String>, context: &CommandContext) -> Decision {
        match self {
            Self::Cancel => context.wish(DesiredState::Cancel, DrainEvent::CancelRequested { reason }),
            Self::Pause => context.wish(DesiredState::Pause, DrainEvent::PauseRequested { reason }),
            Self::Resume => context.wish(DesiredState::Run, DrainEvent::ResumeRequested { reason }),
            Self::Amend(amendment, role) => context.amend(amendment, *role, reason),
            Self::Release => context.release(reason),
            Self::ReleaseNode(name) => context.release_node(name, reason),
            Self::Skip(uid) => context.order_pod(uid, PodEvent::SkipRequested { reason }),
            Self::Force(uid) => context.order_pod(uid, PodEvent::ForceRequested { reason }),
        }
    }
}

impl CommandContext {
    fn wish(&self, wish: DesiredState, event: DrainEvent) -> Decision {
        let drain = &self.drain;
        if drain.state.has_ended() && wish == DesiredState::Pause {
            return wrong_state(format!("the drain has ended: it is {}", drain.state));
        }
        if drain.state.has_ended() || drain.desired_state == wish {
            return Ok(None);
        }
        if drain.desired_state == DesiredState::Cancel {
            return wrong_state("the drain is being cancelled");
        }
        Ok(Some(Event::Drain(event)))
    }

    fn amend(&self, amendment: &Amendment, role: Role, reason: Option<String>) -> Decision {
        let request = self.drain.request()?;
        // Under force, a shorter timeout or a wider pod policy goes past budgets too.
        if role < Role::Admin && amendment.on_timeout.unwrap_or(request.on_timeout) == OnTimeout::Force {
            return Err(Rejection::Forbidden(format!(
                "a drain with on_timeout: force needs the role admin, not {role}"
            )));
        }
        if self.drain.state.has_ended() {
            return wrong_state(format!("the drain has ended: it is {}", self.drain.state));
        }
        if amendment.applied_to(request)? == *request {
            return Ok(None);
        }
        let changes = Box::new(Amendment { reason, ..amendment.clone() });
        Ok(Some(Event::Drain(DrainEvent::RequestChanged(changes))))
    }

    fn release(&self, reason: Option<String>) -> Decision {
        let nodes = self.drain.nodes;
        // A rolling drain has nodes in its queue until the last release.
        if nodes.queued + nodes.draining > 0 && (nodes.done == 0 || self.drain.request()?.mode != Mode::Rolling) {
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
