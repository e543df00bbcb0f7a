//! The faults of a run and their probabilities, and the state of a replica's process.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::rng::Rng;

pub const LONGEST_STALL_MILLIS: u64 = 3_000;
pub const LONGEST_FREEZE_MILLIS: u64 = 9_000;
/// The longest time for which a request may still take effect after its sender stopped waiting.
pub const LONGEST_DELAY_MILLIS: u64 = 3_000;

/// The probability of each fault, at each point where the fault can happen. The default has no faults.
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
    /// Each fault is switched off in half of the runs. A fault that is always on would hide the bugs that show only
    /// without it.
    pub fn random(rng: &mut Rng) -> Self {
        let mut rate = |usual: f64| usual * rng.one_of([0.0, 0.0, 1.0, 4.0]);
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

    /// The longest time from a change in the cluster to the effect of a call that the planner decided on before it saw
    /// that change. Even with no fault, controllers and watches lag, and a call may wait for a second.
    pub fn longest_lag(&self) -> Duration {
        let delays = [
            (self.stalled_watch, 2 * LONGEST_STALL_MILLIS),
            (self.freeze, LONGEST_FREEZE_MILLIS),
            (self.lost_cluster_reply, LONGEST_DELAY_MILLIS),
        ];
        let by_faults: u64 = delays.iter().filter(|(rate, _)| *rate > 0.0).map(|(_, millis)| millis).sum();
        Duration::from_millis(2_000 + by_faults)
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
