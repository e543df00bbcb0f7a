//! How many of a drain's nodes and pods are in each state.

use crate::drain::phase::{NodePhase, PodState};

/// Counts by state. A node's pods are counted from the moment when the node starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    pub nodes: NodeCounts,
    pub pods: PodCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeCounts {
    pub total: usize,
    pub queued: usize,
    /// From `cordoning` to `finishing`.
    pub draining: usize,
    pub done: usize,
    pub released: usize,
    pub gone: usize,
    pub failed: usize,
    pub cancelled: usize,
    /// Those of `done` and `failed` that a later drain has taken over.
    pub handed_over: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PodCounts {
    pub total: usize,
    pub pending: usize,
    pub replacing: usize,
    pub terminating: usize,
    pub gone: usize,
    pub left: usize,
    pub unconfirmed: usize,
}

impl Progress {
    pub(super) fn of(nodes: usize) -> Self {
        Self { nodes: NodeCounts { total: nodes, queued: nodes, ..NodeCounts::default() }, pods: PodCounts::default() }
    }
}

impl NodeCounts {
    /// How many nodes a release of the drain would put back into service.
    pub fn releasable(self) -> usize {
        (self.done + self.failed).saturating_sub(self.handed_over)
    }

    pub(super) fn shift(&mut self, from: NodePhase, to: NodePhase) {
        *self.count_mut(from) -= 1;
        *self.count_mut(to) += 1;
    }

    fn count_mut(&mut self, phase: NodePhase) -> &mut usize {
        match phase {
            NodePhase::Queued => &mut self.queued,
            NodePhase::Done => &mut self.done,
            NodePhase::Released => &mut self.released,
            NodePhase::Gone => &mut self.gone,
            NodePhase::Failed => &mut self.failed,
            NodePhase::Cancelled => &mut self.cancelled,
            _ => &mut self.draining,
        }
    }
}

impl PodCounts {
    pub fn shift(&mut self, from: Option<PodState>, to: Option<PodState>) {
        let Some(to) = to else { return };
        match from {
            Some(from) => *self.count_mut(from) -= 1,
            None => self.total += 1,
        }
        *self.count_mut(to) += 1;
    }

    fn count_mut(&mut self, state: PodState) -> &mut usize {
        match state {
            PodState::Pending => &mut self.pending,
            PodState::Replacing => &mut self.replacing,
            PodState::Terminating => &mut self.terminating,
            PodState::Gone => &mut self.gone,
            PodState::Left => &mut self.left,
            PodState::Unconfirmed => &mut self.unconfirmed,
        }
    }
}
