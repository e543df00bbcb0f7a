//! What callers may ask of an existing drain.
//!
//! A command is judged on a few facts, and only records what the caller wants. So any replica can take it without a
//! replay.

use std::sync::Arc;

use strum::IntoEnumIterator;

use crate::{
    access::Role,
    drain::{
        DesiredState, DrainState, NodeCounts, NodePhase, PausedBy, PodState,
        event::{DrainEvent, Event, NodeEvent, PauseCause, PodEvent},
    },
    names::{DrainId, NodeName, PodRef, Uid},
    request::{Amendment, DrainRequest, InvalidField, Mode, OnTimeout},
};

/// The lowest role that may give a drain commands.
pub const ROLE_TO_STEER: Role = Role::Operator;

#[derive(Clone, Debug)]
pub enum Command {
    Cancel,
    Pause(Option<PauseCause>),
    /// With a cause, it lifts only a pause that has this cause.
    Resume(Option<PauseCause>, Role),
    /// Carries the caller's role, because the role that a change needs depends on the drain's current request.
    Amend(Box<Amendment>, Role),
    Release,
    ReleaseNode(NodeName),
    /// A release after maintenance, which does not undo an earlier drain.
    ReleaseNodeAsFound(NodeName),
    Skip(Uid),
    Force(Uid),
}

/// A command to a whole drain, without its arguments. Clients offer those that the drain allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Action {
    Pause,
    Resume,
    Change,
    Release,
    Cancel,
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
    /// Also `None` for a pause that another release has stored.
    pub paused_by: Option<PausedBy>,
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
            Event::Drain(DrainEvent::CancelRequested { .. }) => {
                self.desired_state = DesiredState::Cancel;
                self.paused_by = None;
            }
            Event::Drain(DrainEvent::PauseRequested { cause, .. }) => {
                self.desired_state = DesiredState::Pause;
                self.paused_by = Some((*cause).into());
            }
            Event::Drain(DrainEvent::ResumeRequested { .. }) => {
                self.desired_state = DesiredState::Run;
                self.paused_by = None;
            }
            Event::Drain(DrainEvent::RequestChanged(changes)) => {
                self.request = Some(Arc::new(changes.applied_to(self.request()?)?));
            }
            _ => {}
        }
        Ok(self)
    }

    /// The actions that a caller with `role` may take now, and that would change something.
    pub fn allowed_actions(&self, role: Role) -> Vec<Action> {
        let context = CommandContext { drain: self.clone(), node: None, pod: None };
        let has_effect = |command: Command| matches!(command.decide(None, &context), Ok(Some(_)));
        let is_allowed = |action: &Action| match action {
            Action::Pause => has_effect(Command::Pause(None)),
            Action::Resume => has_effect(Command::Resume(None, role)),
            Action::Change => self.check_amendable(None, role).is_ok(),
            Action::Release => has_effect(Command::Release),
            Action::Cancel => has_effect(Command::Cancel),
        };
        Action::iter().filter(|action| role >= ROLE_TO_STEER && is_allowed(action)).collect()
    }

    /// `on_timeout` is the new value, if the change has one.
    fn check_amendable(&self, on_timeout: Option<OnTimeout>, role: Role) -> Result<(), Rejection> {
        self.request()?;
        self.check_may_force(on_timeout, role)?;
        self.check_active()
    }

    /// With `force`, a resume, a shorter timeout or a wider pod policy also deletes pods past their budgets.
    fn check_may_force(&self, on_timeout: Option<OnTimeout>, role: Role) -> Result<(), Rejection> {
        if role < Role::Admin && on_timeout.unwrap_or(self.request()?.on_timeout) == OnTimeout::Force {
            return Err(Rejection::Forbidden(format!(
                "a drain with on_timeout: force needs the role admin, not {role}"
            )));
        }
        Ok(())
    }

    fn check_active(&self) -> Result<(), Rejection> {
        if self.state.has_ended() {
            return Err(Rejection::WrongState(format!("the drain has ended: it is {}", self.state)));
        }
        Ok(())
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
            Self::ReleaseNode(node) | Self::ReleaseNodeAsFound(node) => Some(node),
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
            Self::Cancel => context.desire(DesiredState::Cancel, DrainEvent::CancelRequested { reason }),
            Self::Pause(cause) => context.pause(*cause, reason),
            Self::Resume(cause, role) => context.resume(*cause, *role, reason),
            Self::Amend(amendment, role) => context.amend(amendment, *role, reason),
            Self::Release => context.release(reason),
            Self::ReleaseNode(name) => {
                context.release_node(name, NodeEvent::NodeReleaseRequested { reason, as_found: false })
            }
            Self::ReleaseNodeAsFound(name) => {
                context.release_node(name, NodeEvent::NodeReleaseRequested { reason, as_found: true })
            }
            Self::Skip(uid) => context.skip_or_force(uid, PodEvent::SkipRequested { reason }),
            Self::Force(uid) => context.skip_or_force(uid, PodEvent::ForceRequested { reason }),
        }
    }
}

impl CommandContext {
    fn desire(&self, desired: DesiredState, event: DrainEvent) -> Decision {
        let drain = &self.drain;
        if drain.state.has_ended() || drain.desired_state == desired {
            return Ok(None);
        }
        if drain.desired_state == DesiredState::Cancel {
            return wrong_state("the drain is being cancelled");
        }
        Ok(Some(Event::Drain(event)))
    }

    fn pause(&self, cause: Option<PauseCause>, reason: Option<String>) -> Decision {
        let drain = &self.drain;
        drain.check_active()?;
        let event = DrainEvent::PauseRequested { reason, cause };
        // A person's pause replaces any other, so that no program lifts it.
        if drain.desired_state == DesiredState::Pause && cause.is_none() && drain.paused_by != Some(PausedBy::Person) {
            return Ok(Some(Event::Drain(event)));
        }
        self.desire(DesiredState::Pause, event)
    }

    fn resume(&self, cause: Option<PauseCause>, role: Role, reason: Option<String>) -> Decision {
        if cause.is_some() && self.drain.paused_by != Some(cause.into()) {
            return Ok(None);
        }
        let event = self.desire(DesiredState::Run, DrainEvent::ResumeRequested { reason })?;
        if event.is_some() {
            self.drain.check_may_force(None, role)?;
        }
        Ok(event)
    }

    fn amend(&self, amendment: &Amendment, role: Role, reason: Option<String>) -> Decision {
        let request = self.drain.request()?;
        self.drain.check_amendable(amendment.on_timeout, role)?;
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
        Ok((nodes.releasable() > 0).then_some(Event::Drain(DrainEvent::ReleaseRequested { reason })))
    }

    fn release_node(&self, name: &NodeName, event: NodeEvent) -> Decision {
        let node = self
            .node
            .as_ref()
            .ok_or_else(|| Rejection::NotFound(format!("the drain has no node named {name}")))?;
        match (node.phase, node.handed_over_to) {
            (_, Some(drain)) => Err(Rejection::NodeHeld { node: name.clone(), drain }),
            (NodePhase::Done | NodePhase::Failed, _) => Ok(Some(Event::Node(name.clone(), event))),
            (phase, _) if phase.has_ended() => Ok(None),
            (phase, _) => wrong_state(format!("node {name} is still draining: it is in {phase}")),
        }
    }

    fn skip_or_force(&self, uid: &Uid, event: PodEvent) -> Decision {
        let (Some(pod), Some(node)) = (&self.pod, &self.node) else {
            return Err(Rejection::NotFound(format!("the drain has no pod with the UID {uid}")));
        };
        let is_skip = matches!(event, PodEvent::SkipRequested { .. });
        match pod.state {
            PodState::Left if is_skip => Ok(None),
            PodState::Gone | PodState::Unconfirmed if !is_skip => Ok(None),
            PodState::Gone | PodState::Unconfirmed => wrong_state(format!("pod {} is {} already", pod.pod, pod.state)),
            PodState::Terminating if !is_skip && node.phase.has_ended() => Ok(None),
            _ if node.phase.has_ended() => wrong_state(format!("node {} has ended: it is {}", node.name, node.phase)),
            _ => Ok(Some(Event::Pod(node.name.clone(), pod.pod.clone(), event))),
        }
    }
}

fn wrong_state(message: impl Into<String>) -> Decision {
    Err(Rejection::WrongState(message.into()))
}

#[cfg(test)]
mod tests {
    use Action::{Cancel, Change, Pause, Release, Resume};

    use super::*;

    fn drain(state: DrainState, desired_state: DesiredState, request: DrainRequest) -> DrainFacts {
        let nodes = NodeCounts { total: 1, draining: 1, ..NodeCounts::default() };
        let paused_by = (desired_state == DesiredState::Pause).then_some(PausedBy::Person);
        DrainFacts { state, desired_state, paused_by, nodes, request: Some(Arc::new(request)) }
    }

    fn running(request: DrainRequest) -> DrainFacts {
        drain(DrainState::Running, DesiredState::Run, request)
    }

    #[test]
    fn an_action_is_offered_only_while_it_would_change_something() {
        for (state, desired, expected) in [
            (DrainState::Queued, DesiredState::Run, &[Pause, Change, Cancel][..]),
            (DrainState::Running, DesiredState::Run, &[Pause, Change, Cancel]),
            (DrainState::Running, DesiredState::Pause, &[Resume, Change, Cancel]),
            (DrainState::Paused, DesiredState::Pause, &[Resume, Change, Cancel]),
            (DrainState::Running, DesiredState::Cancel, &[Change]),
            (DrainState::Cancelled, DesiredState::Cancel, &[]),
        ] {
            let actions = drain(state, desired, DrainRequest::default()).allowed_actions(Role::Operator);
            assert_eq!(actions, expected, "{state} with the wish to {desired:?}");
        }
    }

    #[test]
    fn a_release_is_offered_once_no_node_drains_or_a_rolling_drain_has_a_done_node() {
        let none = NodeCounts::default();
        for (mode, nodes, is_offered) in [
            (Mode::Retire, NodeCounts { done: 1, ..none }, true),
            (Mode::Retire, NodeCounts { failed: 1, ..none }, true),
            (Mode::Retire, NodeCounts { released: 1, ..none }, false),
            (Mode::Retire, NodeCounts { failed: 1, handed_over: 1, ..none }, false),
            (Mode::Retire, NodeCounts { done: 1, queued: 1, ..none }, false),
            (Mode::Rolling, NodeCounts { done: 1, queued: 1, ..none }, true),
            (Mode::Rolling, NodeCounts { failed: 1, queued: 1, ..none }, false),
        ] {
            let drain = DrainFacts { nodes, ..running(DrainRequest { mode, ..DrainRequest::default() }) };
            assert_eq!(drain.allowed_actions(Role::Operator).contains(&Release), is_offered, "{mode:?} {nodes:?}");
        }
    }

    #[test]
    fn a_viewer_is_offered_nothing_and_only_an_admin_changes_a_forcing_drain() {
        let forcing = running(DrainRequest { on_timeout: OnTimeout::Force, ..DrainRequest::default() });
        assert_eq!(forcing.allowed_actions(Role::Viewer), []);
        assert_eq!(forcing.allowed_actions(Role::Operator), [Pause, Cancel]);
        assert_eq!(forcing.allowed_actions(Role::Admin), [Pause, Change, Cancel]);
    }

    #[test]
    fn only_an_admin_resumes_a_forcing_drain() {
        let request = DrainRequest { on_timeout: OnTimeout::Force, ..DrainRequest::default() };
        let drain = drain(DrainState::Paused, DesiredState::Pause, request);
        assert_eq!(drain.allowed_actions(Role::Operator), [Cancel]);
        assert_eq!(drain.allowed_actions(Role::Admin), [Resume, Change, Cancel]);
        let context = CommandContext { drain, node: None, pod: None };
        assert!(matches!(Command::Resume(None, Role::Operator).decide(None, &context), Err(Rejection::Forbidden(_))));
    }

    #[test]
    fn a_request_of_a_later_release_cannot_be_changed_but_its_drain_can_be_stopped() {
        let drain = DrainFacts { request: None, ..running(DrainRequest::default()) };
        assert_eq!(drain.allowed_actions(Role::Admin), [Pause, Cancel]);
    }

    #[test]
    fn a_pause_records_its_cause_unless_the_drain_was_paused_already() {
        let cause = Some(PauseCause::MaintenanceFailed);
        let decide = |desired| {
            let drain = drain(DrainState::Running, desired, DrainRequest::default());
            Command::Pause(cause)
                .decide(None, &CommandContext { drain, node: None, pod: None })
                .unwrap()
        };
        assert_eq!(decide(DesiredState::Run), Some(Event::Drain(DrainEvent::PauseRequested { reason: None, cause })));
        assert_eq!(decide(DesiredState::Pause), None);
    }
}
