//! What goes wrong, how often, and the life and death of a replica's process.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{dice::Dice, world::World};

pub const LONGEST_STALL_MILLIS: u64 = 3_000;
pub const LONGEST_FREEZE_MILLIS: u64 = 9_000;
/// How long after its sender gave up a request may still be carried out.
pub const LONGEST_DELAY_MILLIS: u64 = 3_000;

/// The chance of each fault, each time that it could strike. By default there is none.
#[derive(Debug, Default)]
pub struct Faults {
    pub crash: f64,
    pub freeze: f64,
    pub store_error: f64,
    pub lost_store_reply: f64,
    pub lost_notification: f64,
    pub refusal: f64,
    pub lost_cluster_reply: f64,
    pub failed_read: f64,
    pub stalled_watch: f64,
    pub broken_watch: f64,
    pub store_down_until: Timestamp,
    pub cluster_down_until: Timestamp,
}

impl Faults {
    /// Each fault is absent from half the runs, since one that always strikes hides those that need calm to show.
    pub fn random(dice: &mut Dice) -> Self {
        let mut rate = |usual: f64| usual * dice.one_of([0.0, 0.0, 1.0, 4.0]);
        Self {
            crash: rate(0.004),
            freeze: rate(0.004),
            store_error: rate(0.02),
            lost_store_reply: rate(0.02),
            lost_notification: rate(0.2),
            refusal: rate(0.08),
            lost_cluster_reply: rate(0.08),
            failed_read: rate(0.05),
            stalled_watch: rate(0.08),
            broken_watch: rate(0.01),
            ..Self::default()
        }
    }
}

pub struct Process {
    pub id: Uuid,
    pub killed: CancellationToken,
    /// SIGTERM.
    pub stop: CancellationToken,
    pub frozen_until: Timestamp,
    pub command_notifications: watch::Sender<()>,
}

impl World {
    pub fn strikes(&mut self, fault: fn(&Faults) -> f64) -> bool {
        self.dice.chance(fault(&self.faults))
    }

    pub fn is_store_down(&self) -> bool {
        self.now() < self.faults.store_down_until
    }

    pub fn is_cluster_down(&self) -> bool {
        self.now() < self.faults.cluster_down_until
    }

    pub fn start_process(&mut self) -> usize {
        let process = self.processes.len();
        self.note(|| format!("replica {process} starts"));
        self.processes.push(Process {
            id: Uuid::from_u128(process as u128),
            killed: CancellationToken::new(),
            stop: CancellationToken::new(),
            frozen_until: Timestamp::MIN,
            command_notifications: watch::Sender::new(()),
        });
        process
    }

    /// A moment at which `process` may crash or freeze.
    pub fn endanger(&mut self, process: usize, moment: &str) {
        if self.strikes(|faults| faults.crash) {
            self.note(|| format!("replica {process} crashes {moment}"));
            self.evidence.reached("a crash");
            self.processes[process].killed.cancel();
        } else if self.processes[process].frozen_until <= self.now() && self.strikes(|faults| faults.freeze) {
            let span = self.dice.millis(500, LONGEST_FREEZE_MILLIS);
            self.note(|| format!("replica {process} freezes {moment}, for {span:?}"));
            self.evidence.reached("a freeze");
            self.processes[process].frozen_until = self.now() + span;
        }
    }

    /// A fault that no call sets off.
    pub fn cause_trouble(&mut self) {
        // The long outage outlasts the deadline of a clean-up.
        let span = if self.dice.chance(0.1) { Duration::from_secs(35) } else { self.dice.millis(300, 8_000) };
        match self.dice.between(0, 2) {
            0 => {
                self.note(|| format!("the store goes down for {span:?}"));
                self.faults.store_down_until = self.now() + span;
            }
            1 => {
                self.note(|| format!("the API server goes down for {span:?}"));
                self.faults.cluster_down_until = self.now() + span;
                self.cluster.logs.values().for_each(|log| log.grown.notify_waiters());
            }
            _ => {
                self.note(|| "the leader gets SIGTERM");
                self.processes
                    .iter()
                    .filter(|it| Some(it.id) == self.store.holder)
                    .for_each(|it| it.stop.cancel());
            }
        }
    }
}
