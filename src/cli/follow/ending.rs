//! The result and the exit code of a drain that was followed to its end.
//!
//! The state `done` is history, and may be days old. So exit code 0 also needs the server's fresh check.

use serde::Serialize;

use crate::{
    cli::{
        exit::{Exit, Failure},
        terminal::{Screen, output::Output},
        text::{self, words::counted},
    },
    client::{Client, Error},
    wire::{Check, DrainId, DrainResponse, DrainState, NodeName, ProblemCode, some_of},
};

#[derive(Serialize)]
pub struct Ending {
    #[serde(flatten)]
    drain: DrainResponse,
    /// Only a drain that is done is checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<Check>,
    /// The nodes for which the command of `--exec` is not known to have succeeded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_maintained: Vec<NodeName>,
}

impl Ending {
    pub async fn of(client: &Client, drain: DrainResponse, not_maintained: Vec<NodeName>) -> Result<Self, Failure> {
        let is_done = drain.status.state == DrainState::Done;
        let check = if is_done { Some(check(client, drain.status.id, None).await?) } else { None };
        Ok(Self { drain, check, not_maintained })
    }

    pub fn report(&self, output: Output, screen: &Screen) -> Result<Exit, Failure> {
        output.show(screen, self, Vec::new);
        let state = &self.drain.status.state;
        let failure = self
            .failed_check()
            .into_iter()
            .chain(self.missed_maintenance())
            .reduce(Failure::followed_by);
        match failure {
            Some(failure) => Err(failure),
            None if state.has_ended() => Ok(state.clone().into()),
            None => Ok(Exit::Cancelled),
        }
    }

    fn failed_check(&self) -> Option<Failure> {
        let check = self.check.as_ref().filter(|check| !check.passed)?;
        let nodes = counted(check.failures.len(), "node");
        let failure = Failure::new(Exit::Failed, format!("the drain is done, but {nodes} cannot be switched off now"));
        Some(text::check::failures(&check.failures).into_iter().fold(failure, Failure::and))
    }

    fn missed_maintenance(&self) -> Option<Failure> {
        if self.not_maintained.is_empty() {
            return None;
        }
        let nodes = some_of(&self.not_maintained);
        let failure = Failure::new(Exit::Failed, format!("--exec has not maintained {nodes}"))
            .and("Somebody released these nodes, or another drain took them over, before the command had succeeded.")
            .and("Drain them again with the same --exec. If you give an idempotency key, use a new key.");
        Some(failure)
    }
}

/// Asks for the check of one node, or of the whole drain. Whatever the error is, the answer is not known.
pub async fn check(client: &Client, drain: DrainId, node: Option<&NodeName>) -> Result<Check, Failure> {
    client.check(drain, node.cloned()).await.map_err(|error| {
        let is_missing = matches!(&error, Error::Problem(problem) if problem.code == ProblemCode::NotFound);
        let subject = node.map_or("the nodes", |node| node);
        let failure =
            Failure::new(Exit::CouldNotAsk, format!("cannot check that {subject} can be switched off: {error}"));
        if is_missing { failure.and("If the server is older than this command, upgrade it first.") } else { failure }
    })
}
