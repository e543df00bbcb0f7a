//! Collects the waits of one reconcile into its blockers, its wake-ups and the state of its timeout.

use jiff::Timestamp;

use crate::{
    blocker::Holdup,
    decision::{Timeout, Until, Wait},
    duration::Duration,
    ledger::groups_of,
    reconcile::work_queue::Requeue,
    snapshot::{Pod, Snapshot},
};

pub const POLL: Duration = Duration::seconds(1);

#[derive(Default)]
pub struct Waits {
    pub blockers: Vec<Holdup>,
    pub requeue: Requeue,
    /// None until there is a blocker.
    timeout: Option<Timeout>,
}

impl Waits {
    /// `pod` is the pod that the waits hold, if they do not hold a whole node or drain.
    pub fn add(&mut self, waits: Vec<Wait>, pod: Option<&Pod>, snapshot: &Snapshot, now: Timestamp) {
        let mut depends_on_groups = false;
        for wait in waits {
            match wait.until {
                Until::NodeChanges => {}
                Until::WorkloadChanges | Until::MorePodsReady | Until::BudgetCatchesUp => depends_on_groups = true,
                Until::Time(time) => self.wake_at(time),
                Until::NextPoll => {
                    depends_on_groups = true;
                    self.wake_at(now + POLL);
                }
            }
            let is_overdue = wait.expected_by.is_some_and(|time| time <= now);
            if let (Some(time), false) = (wait.expected_by, is_overdue) {
                self.wake_at(time);
            }
            for (cause, timeout) in [(wait.cause, wait.timeout), (wait.refusal, Timeout::Runs)] {
                let Some(cause) = cause else { continue };
                self.blockers
                    .push(Holdup { cause: *cause, pod: pod.map(|pod| pod.id.clone()), is_overdue });
                self.timeout = Some(self.timeout.map_or(timeout, |others| others.and(timeout)));
            }
        }
        if let (true, Some(pod)) = (depends_on_groups, pod) {
            self.requeue.groups.extend(groups_of(snapshot, pod));
        }
    }

    /// Makes every blocker overdue at `time`.
    pub fn expect_all_by(&mut self, time: Timestamp, now: Timestamp) {
        if now < time {
            return self.wake_at(time);
        }
        for holdup in &mut self.blockers {
            holdup.is_overdue = true;
        }
    }

    pub fn wake_at(&mut self, time: Timestamp) {
        self.requeue.at = Some(self.requeue.at.map_or(time, |known| known.min(time)));
    }

    /// The wake-ups stay.
    pub fn clear_blockers(&mut self) {
        self.blockers.clear();
        self.timeout = None;
    }

    pub fn timeout(&self) -> Timeout {
        self.timeout.unwrap_or(Timeout::Runs)
    }
}
