//! A node's timeout: when its clock stands, and what happens when it runs out.

use jiff::Timestamp;

use super::visit::Visit;
use crate::{
    blocker::{Blockers, Cause},
    drain::{
        Clock, DesiredState, Outcome, PodState,
        event::{NodeEvent, WarningCode},
    },
    duration::Duration,
    ledger::{Rank, groups_of},
    names::some_of,
    request::OnTimeout,
    snapshot::Pod,
};

/// The least time that a forced node gets, before it fails after all.
const FORCE_PATIENCE: Duration = Duration::seconds(60);

impl Visit<'_> {
    pub fn rank(&self) -> Rank {
        (self.state().started_at, self.drain().id, self.index)
    }

    /// Notes a wait that is only for the pod's turn, at an allowance that an earlier node is using.
    pub fn note_queueing(&mut self, pod: &Pod, cause: &Cause) {
        let is_for_allowance = matches!(
            cause,
            Cause::BudgetExhausted { .. } | Cause::KeepServing { .. } | Cause::ReplacementPending { .. }
        );
        if is_for_allowance && pod.detachment.is_none() && !self.ledger.is_evicting(&pod.id.uid) {
            let last_use = groups_of(self.snapshot, pod)
                .iter()
                .filter_map(|group| self.ledger.last_use(group))
                .max_by_key(|(_, time)| *time);
            // Of nodes that started together, any may get its cordon, and so its turn, first.
            let own = self.rank();
            let ahead = last_use.filter(|(rank, _)| *rank != own && rank.0 <= own.0);
            self.outlook.queueing.extend(ahead.map(|(_, time)| time));
        }
    }

    /// Stops the clock while the drain is paused, or while the node only queues at budgets that keep recovering.
    pub fn keep_clock(&mut self) {
        let timeout = self.request.timeout;
        if !self.state().phase.is_draining() || self.state().ending.is_some() {
            return;
        }
        let only_queues = self.outlook.queueing.len() == self.outlook.waits.len() && timeout != Duration::ZERO;
        let last_use = self.outlook.queueing.iter().copied().min().filter(|_| only_queues);
        // Nobody uses a budget in a pause, so that time says nothing of whether it recovers.
        let last_use = last_use.map(|time| time.max(self.drain().resumed_at.unwrap_or(time)));
        let stands =
            self.drain().wish == DesiredState::Pause || last_use.is_some_and(|time| !self.has_reached(time + timeout));
        match (self.state().clock, stands) {
            (Clock::Running { .. }, true) => self.record(NodeEvent::ClockStopped {}),
            (Clock::Stopped { at, .. }, false) => {
                // A budget that has not recovered for a whole timeout was no excuse since it was last used.
                self.record(NodeEvent::ClockStarted { as_of: last_use.map_or(self.now, |time| time.max(at)) });
                self.wake_at(self.now);
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Timestamp> {
        let (state, timeout) = (self.state(), self.request.timeout);
        let Clock::Running { since, spent } = state.clock else { return None };
        // A forced pod keeps its grace period, however long that is.
        let is_stopping_pods = || state.pods.values().any(|record| record.state() == PodState::Terminating);
        match state.forced {
            _ if timeout == Duration::ZERO || !state.phase.is_draining() => None,
            true if self.snapshot.is_current() && is_stopping_pods() => None,
            true => Some(since + timeout.max(FORCE_PATIENCE).minus(spent)),
            false => Some(since + timeout.minus(spent)),
        }
    }

    pub fn check_timeout(&mut self) {
        if self.drain().wish == DesiredState::Pause
            || !self.deadline().is_some_and(|deadline| self.has_reached(deadline))
        {
            return;
        }
        let reason = self.timeout_reason();
        match self.request.on_timeout {
            action @ (OnTimeout::Pause | OnTimeout::Force) if !self.state().forced => {
                self.record(NodeEvent::NodeTimedOut { action });
                self.warn(WarningCode::TimedOut, format!("on_timeout is {action}, and {reason}"));
                self.wake_at(self.now);
            }
            _ => self.record(NodeEvent::NodeEnding { outcome: Outcome::Failed, reason, by_hand: false }),
        }
    }

    fn timeout_reason(&self) -> String {
        // Not the published blockers, which may be a moment behind.
        let own = Blockers::default().updated(&self.memo.waits, None, self.now);
        let causes = some_of(self.drain().blockers.iter().chain(own.iter()).map(|blocker| &blocker.message));
        let colon = if causes.is_empty() { "" } else { ": " };
        format!("the timeout of {} passed in {}{colon}{causes}", self.request.timeout, self.state().phase)
    }
}
