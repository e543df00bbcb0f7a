//! How a command ends, and what it says when it ends early.

use std::fmt::Display;

use super::advice::{flag_for, refused_pods};
use crate::{
    client,
    wire::{DrainState, InvalidField, Open, Problem, ProblemCode},
};

pub const HELP: &str =
    "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 refused, 4 cancelled, 5 could not ask, 130 detached";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Refused = 3,
    Cancelled = 4,
    CouldNotAsk = 5,
    Detached = 130,
}

impl From<Open<DrainState>> for Exit {
    fn from(state: Open<DrainState>) -> Self {
        match state {
            Open::Known(DrainState::Done) => Self::Done,
            Open::Known(DrainState::Cancelled) => Self::Cancelled,
            _ => Self::Failed,
        }
    }
}

/// Why a command ended early: its exit code, and the lines for standard error.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub lines: Vec<String>,
}

impl Failure {
    pub fn new(exit: Exit, cause: impl Display) -> Self {
        let heading = match exit {
            Exit::Refused => "refused",
            Exit::Detached => "detached",
            _ => "error",
        };
        Self { exit, lines: vec![format!("{heading}: {cause}")] }
    }

    pub fn usage(cause: impl Display) -> Self {
        Self::new(Exit::Usage, cause)
    }

    pub fn and(mut self, line: impl Into<String>) -> Self {
        self.lines.push(line.into());
        self
    }

    /// The lines of both failures, with the exit code of the first.
    pub fn followed_by(self, next: Self) -> Self {
        next.lines.into_iter().fold(self, Self::and)
    }
}

impl From<client::Error> for Failure {
    fn from(error: client::Error) -> Self {
        match &error {
            client::Error::Problem(problem) if matches!(problem.status, 403 | 404 | 409 | 413 | 422) => {
                refusal(problem)
            }
            client::Error::Problem(problem) if problem.code == ProblemCode::Unauthorized => {
                Self::new(Exit::CouldNotAsk, error).and("Set EBBTIDE_TOKEN to a token of this server.")
            }
            client::Error::Untrusted { .. } => {
                Self::new(Exit::CouldNotAsk, error).and("Set EBBTIDE_CA_FILE to the certificate of the server's CA.")
            }
            _ => Self::new(Exit::CouldNotAsk, error),
        }
    }
}

impl From<InvalidField> for Failure {
    fn from(invalid: InvalidField) -> Self {
        refusal(&Problem { field: Some(invalid.field.clone()), ..Problem::new(ProblemCode::InvalidField, invalid) })
    }
}

fn refusal(problem: &Problem) -> Failure {
    if !problem.pods.is_empty() {
        let failure = Failure::new(Exit::Refused, "these pods need a decision, and nothing was touched");
        return refused_pods(&problem.pods).into_iter().fold(failure, Failure::and);
    }
    let failure = Failure::new(Exit::Refused, problem);
    match (problem.code.known(), problem.field.as_deref().and_then(flag_for)) {
        (Some(ProblemCode::IdempotencyKeyReused), _) => failure.and("Give another --idempotency-key, or none."),
        (Some(ProblemCode::WouldEmptyCluster), _) => failure.and("See --allow-empty-cluster."),
        (Some(ProblemCode::NodeHeld), None) => {
            failure.and("To follow a drain of the same nodes, add --on-conflict=attach.")
        }
        (_, Some(flag)) => failure.and(format!("See {flag}.")),
        _ => failure,
    }
}
