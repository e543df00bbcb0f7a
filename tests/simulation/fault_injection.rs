//! Injects faults into a run, and starts the processes that they hit.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    faults::{Faults, LONGEST_FREEZE_MILLIS, Process},
    world::World,
};

impl World {
    /// Decides at random whether `fault` happens this time.
    pub fn roll_fault(&mut self, fault: fn(&Faults) -> f64) -> bool {
        self.rng.chance(fault(&self.faults))
    }

    pub fn is_store_down(&self) -> bool {
        self.now() < self.faults.store_down_until
    }

    pub fn is_cluster_down(&self) -> bool {
        self.now() < self.faults.cluster_down_until
    }

    pub fn start_process(&mut self) -> usize {
        let process = self.processes.len();
        self.trace(|| format!("replica {process} starts"));
        self.processes.push(Process {
            id: Uuid::from_u128(process as u128),
            killed: CancellationToken::new(),
            stop: CancellationToken::new(),
            frozen_until: Timestamp::MIN,
            command_notifications: watch::Sender::new(()),
        });
        process
    }

    /// May crash or freeze `process`. `moment` names the point for the trace.
    pub fn maybe_crash_or_freeze(&mut self, process: usize, moment: &str) {
        if self.roll_fault(|faults| faults.crash) {
            self.trace(|| format!("replica {process} crashes {moment}"));
            self.observed.reach("a crash");
            self.processes[process].killed.cancel();
        } else if self.processes[process].frozen_until <= self.now() && self.roll_fault(|faults| faults.freeze) {
            let span = self.rng.millis(500, LONGEST_FREEZE_MILLIS);
            self.trace(|| format!("replica {process} freezes {moment}, for {span:?}"));
            self.observed.reach("a freeze");
            self.processes[process].frozen_until = self.now() + span;
        }
    }

    /// Starts an outage of the store or of the API server, or sends SIGTERM to the leader.
    pub fn inject_outage_or_sigterm(&mut self) {
        // The long outage is longer than the deadline of a clean-up.
        let span = if self.rng.chance(0.1) { Duration::from_secs(35) } else { self.rng.millis(300, 8_000) };
        match self.rng.between(0, 2) {
            0 => {
                self.trace(|| format!("the store goes down for {span:?}"));
                self.faults.store_down_until = self.now() + span;
            }
            1 => {
                self.trace(|| format!("the API server goes down for {span:?}"));
                self.faults.cluster_down_until = self.now() + span;
                for log in self.cluster.logs.values() {
                    log.appended.notify_waiters();
                }
            }
            _ => {
                self.trace(|| "the leader gets SIGTERM");
                if let Some(leader) = self.processes.iter().find(|process| Some(process.id) == self.store.holder) {
                    leader.stop.cancel();
                }
            }
        }
    }
}
