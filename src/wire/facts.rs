//! Lets the domain judge a command on a drain's projections, so that a command needs no replay.

use super::{drain::DrainView, node::NodeView, pod::PodView, tolerant::Open};
use crate::domain::drain::{
    DesiredState,
    command::{Command, CommandContext, DrainFacts, NodeFacts, PodFacts, Rejection},
    event::Event,
};

impl DrainView {
    /// Judges `command`. If it is accepted and changes something, returns its event and updates this view.
    ///
    /// `pod` is the pod that the command names. `node` is the node that it names, or that pod's node.
    pub fn apply_command(
        &mut self,
        command: &Command,
        reason: Option<String>,
        node: Option<&NodeView>,
        pod: Option<&PodView>,
    ) -> Result<Option<Event>, Rejection> {
        let context = CommandContext {
            drain: self.facts()?,
            node: node.map(NodeView::facts).transpose()?,
            pod: pod.map(PodView::facts).transpose()?,
        };
        let Some(event) = command.decide(reason, &context)? else { return Ok(None) };
        let after = context.drain.after(&event)?;
        self.status.version += 1;
        self.status.wish = after.desired_state.into();
        // A value of a later release stays for as long as its pause does.
        if after.paused_by.is_some() || after.desired_state != DesiredState::Pause {
            self.status.paused_by = after.paused_by.map(Into::into);
        }
        if let Some(request) = after.request {
            self.request = request.into();
        }
        Ok(Some(event))
    }

    pub fn facts(&self) -> Result<DrainFacts, Rejection> {
        Ok(DrainFacts {
            state: known(&self.status.state)?,
            desired_state: known(&self.status.wish)?,
            paused_by: self.status.paused_by.as_ref().and_then(|by| by.known_as()),
            nodes: (&self.status.progress.nodes).into(),
            request: self.request.exact().cloned(),
        })
    }
}

impl NodeView {
    pub fn facts(&self) -> Result<NodeFacts, Rejection> {
        Ok(NodeFacts { name: self.name.clone(), phase: known(&self.phase)?, handed_over_to: self.handed_over_to })
    }
}

impl PodView {
    pub fn facts(&self) -> Result<PodFacts, Rejection> {
        Ok(PodFacts { pod: self.pod.clone(), state: known(&self.state)? })
    }
}

fn known<T: Copy, D: From<T>>(code: &Open<T>) -> Result<D, Rejection> {
    match code {
        Open::Known(code) => Ok(D::from(*code)),
        Open::Unknown(code) => Err(Rejection::needs_later_release(&format!("the state {code}"))),
    }
}
