//! What the planner has decided, until it is committed or undone.

use crate::{
    backoff::Backoffs,
    call::Call,
    drain::ImpossibleHistory,
    names::{DrainId, NodeName},
    reconcile::pending::Batch,
};

#[derive(Debug, Default)]
pub struct Step {
    /// At most one for each drain.
    pub batches: Vec<Batch>,
    pub calls: Vec<Call>,
    pub faults: Vec<Fault>,
    pub(super) backoffs_before: Backoffs,
}

/// A bug in the planner that it has noticed and worked round.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("an intent was dropped, together with its call: {0}")]
    Rejected(ImpossibleHistory),
    #[error("nothing had requeued node {node} of drain {drain}, but the full pass found work there: {work}")]
    MissedWakeUp { drain: DrainId, node: NodeName, work: String },
}

impl Step {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.calls.is_empty()
    }

    /// True if the step has no calls and only reports progress, so its commit can be delayed.
    pub fn only_reports(&self) -> bool {
        self.calls.is_empty() && self.batches.iter().all(Batch::only_reports)
    }

    /// Both steps as one, to be committed or undone together.
    pub fn then(mut self, later: Self) -> Self {
        if self.is_empty() {
            return later;
        }
        for batch in later.batches {
            match self.batches.iter_mut().find(|earlier| earlier.after.id == batch.after.id) {
                Some(earlier) => earlier.extend(batch),
                None => self.batches.push(batch),
            }
        }
        self.calls.extend(later.calls);
        self
    }
}
