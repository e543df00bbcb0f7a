//! The public states of a drain, a node and a pod. `transitions.rs` says which may follow which.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum DrainState {
    Queued,
    Running,
    Paused,
    Done,
    Failed,
    Cancelled,
}

impl DrainState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

/// What callers last asked of the drain. Its state follows once the worker has got there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DesiredState {
    Run,
    Pause,
    Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum NodePhase {
    Queued,
    Cordoning,
    DelayWait,
    EvictingNonCritical,
    EvictingCritical,
    Finishing,
    Done,
    Released,
    Gone,
    Failed,
    Cancelled,
}

impl NodePhase {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Released | Self::Gone | Self::Failed | Self::Cancelled)
    }

    pub fn is_draining(self) -> bool {
        self != Self::Queued && !self.has_ended()
    }

    /// Ended, and out of service until somebody releases it.
    pub fn awaits_release(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }
}

/// The ways for a node to end that need a clean-up first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Failed,
    Cancelled,
    Released,
}

impl Outcome {
    pub fn phase(self) -> NodePhase {
        match self {
            Self::Failed => NodePhase::Failed,
            Self::Cancelled => NodePhase::Cancelled,
            Self::Released => NodePhase::Released,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum PodState {
    Pending,
    /// It still serves, while its replacement starts.
    Replacing,
    Terminating,
    Gone,
    Left,
    Unconfirmed,
}

/// Whose pause a drain is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PausedBy {
    Person,
    Maintenance,
    Timeout,
}
