//! What the planner has decided, until it is committed or taken back.

use super::Batch;
use crate::{call::Call, capacity::Backoffs};

#[derive(Debug, Default)]
pub struct Step {
    /// At most one for each drain.
    pub batches: Vec<Batch>,
    pub calls: Vec<Call>,
    pub(super) backoffs_before: Backoffs,
}

impl Step {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.calls.is_empty()
    }

    /// Whether nothing waits for its commit but readers.
    pub fn only_reports(&self) -> bool {
        self.calls.is_empty() && self.batches.iter().all(Batch::only_reports)
    }

    /// Both steps as one, to be committed or taken back together.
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
