//! A reason not to go on yet.

use jiff::Timestamp;

use crate::blocker::Cause;

/// A wait cannot be built without saying what ends it, so that no rule can forget its wake-up.
#[derive(Clone, Debug)]
pub struct Wait {
    /// What users are shown as a blocker.
    pub cause: Option<Box<Cause>>,
    /// A failed call that is shown beside the cause.
    pub refusal: Option<Box<Cause>>,
    pub until: Until,
    pub timeout: Timeout,
    /// A routine wait stops being routine at this time.
    pub expected_by: Option<Timestamp>,
}

/// What ends a wait, and so when the node is reconciled again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// The node, one of its pods or the drain changes, or one of the node's calls returns. These always requeue a node.
    NodeChanges,
    /// The pod's workload or budget changes, or another pod of theirs.
    WorkloadChanges,
    /// More pods of the pod's workload or budget are Ready. Starting the pod's replacement can bring that about.
    MorePodsReady,
    /// Another call under the pod's budget returns, or the budget's status catches up. This takes a moment.
    BudgetCatchesUp,
    Time(Timestamp),
    /// As `WorkloadChanges`, but no change is sure to announce the end. So the node is also reconciled once a second.
    NextPoll,
}

/// Whether the node's timeout runs during a wait. It is paused only if all of the node's blockers say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    Runs,
    /// The node only waits for its turn. If the nodes ahead make no progress for a whole timeout, that time counts too.
    Paused {
        last_progress: Timestamp,
    },
}

impl Wait {
    pub fn new(cause: Cause, until: Until) -> Self {
        Self { cause: Some(Box::new(cause)), ..Self::unreported(until) }
    }

    /// A wait with no blocker. Use it only where another blocker explains the wait, or where Ebbtide's next call ends it.
    pub fn unreported(until: Until) -> Self {
        Self { cause: None, refusal: None, until, timeout: Timeout::Runs, expected_by: None }
    }

    pub fn with_refusal(self, refusal: Option<Cause>) -> Self {
        Self { refusal: refusal.map(Box::new), ..self }
    }

    pub fn with_timeout(self, timeout: Timeout) -> Self {
        Self { timeout, ..self }
    }

    pub fn expected_by(self, time: Timestamp) -> Self {
        Self { expected_by: Some(time), ..self }
    }

    pub fn cause(&self) -> Option<&Cause> {
        self.cause.as_deref()
    }
}

/// For a gate whose wait needs no blocker of its own, and ends with a change of the node or of the drain.
pub fn pass_if(condition: bool) -> Result<(), Wait> {
    if condition { Ok(()) } else { Err(Wait::unreported(Until::NodeChanges)) }
}

impl Timeout {
    /// The timeout of a node that has both waits.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Paused { last_progress: one }, Self::Paused { last_progress: other }) => {
                Self::Paused { last_progress: one.min(other) }
            }
            _ => Self::Runs,
        }
    }
}
