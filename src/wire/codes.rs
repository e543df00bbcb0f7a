//! The codes of the API, each with its text. Stored events use the same texts.
//!
//! These enums refuse an unknown code, as a request or a replay must. A response wraps them in [`Open`].

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::tolerant::Open;
use crate::domain::{
    access, blocker,
    drain::{self, event},
    dry_run,
    rules::{self, replace_first},
    snapshot,
};

/// Declares the public copy of an enum of the domain, with the conversions in both directions.
///
/// The texts are `tt`, because utoipa does not see a `literal` in an attribute.
/// `except` matches the domain's variant for a later release's codes, which has no copy.
macro_rules! codes {
    ($(#[$meta:meta])* $name:ident for $domain:ty { $($(#[$doc:meta])* $variant:ident = $text:tt,)* }) => {
        codes!(@declare $(#[$meta])* $name for $domain { $($(#[$doc])* $variant = $text,)* });

        impl From<$domain> for $name {
            fn from(code: $domain) -> Self {
                match code {
                    $(<$domain>::$variant => Self::$variant,)*
                }
            }
        }

        impl From<$domain> for Open<$name> {
            fn from(code: $domain) -> Self {
                Self::Known(code.into())
            }
        }
    };
    ($(#[$meta:meta])* $name:ident for $domain:ty { $($variant:ident = $text:tt,)* } except $unknown:pat) => {
        codes!(@declare $(#[$meta])* $name for $domain { $($variant = $text,)* });

        impl $name {
            pub(super) fn of(code: &$domain) -> Option<Self> {
                match code {
                    $(<$domain>::$variant => Some(Self::$variant),)*
                    $unknown => None,
                }
            }
        }
    };
    (@declare $(#[$meta:meta])* $name:ident for $domain:ty { $($(#[$doc:meta])* $variant:ident = $text:tt,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, ToSchema, strum::Display, strum::EnumString)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] #[strum(serialize = $text)] $variant,)*
        }

        impl From<$name> for $domain {
            fn from(code: $name) -> Self {
                match code {
                    $($name::$variant => Self::$variant,)*
                }
            }
        }
    };
}

codes! {
    DrainState for drain::DrainState {
        Queued = "queued",
        Running = "running",
        Paused = "paused",
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

codes! {
    /// What callers last asked of the drain. Its `state` follows when the worker has carried that out.
    #[schema(as = Wish)]
    DesiredState for drain::DesiredState {
        Run = "run",
        Pause = "pause",
        Cancel = "cancel",
    }
}

codes! {
    /// A command to a whole drain. `change` is `PATCH /v1/drains/{id}`. The others are `POST /v1/drains/{id}/{action}`.
    DrainAction for drain::command::Action {
        Pause = "pause",
        Resume = "resume",
        Change = "change",
        Release = "release",
        Cancel = "cancel",
    }
}

codes! {
    /// Why a program paused a drain. It lets the program recognise its own pause later.
    PauseCause for event::PauseCause {
        /// The work on a drained node failed. `ebbtide drain --exec` resumes such a pause when it is run again.
        MaintenanceFailed = "maintenance_failed",
    }
}

codes! {
    /// Whose pause a drain is in.
    PausedBy for drain::PausedBy {
        /// A pause with no `cause`. It replaces the others.
        Person = "person",
        /// A pause with the cause `maintenance_failed`.
        Maintenance = "maintenance",
        /// A node timed out under `on_timeout: pause`.
        Timeout = "timeout",
    }
}

codes! {
    NodePhase for drain::NodePhase {
        Queued = "queued",
        Cordoning = "cordoning",
        DelayWait = "delay_wait",
        EvictingNonCritical = "evicting_non_critical",
        EvictingCritical = "evicting_critical",
        Finishing = "finishing",
        Done = "done",
        Released = "released",
        Gone = "gone",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

codes! {
    /// The ways for a node to end that need a clean-up first.
    Outcome for drain::Outcome {
        Failed = "failed",
        Cancelled = "cancelled",
        Released = "released",
    }
}

codes! {
    PodState for drain::PodState {
        Pending = "pending",
        /// The pod still serves, while its replacement starts.
        Replacing = "replacing",
        Terminating = "terminating",
        Gone = "gone",
        /// The pod stays on the node.
        Left = "left",
        Unconfirmed = "unconfirmed",
    }
}

codes! {
    /// Why a pod gets its action. From `tolerating` on, each is the name of a field of the request's `pods`.
    PodReason for rules::PodReason {
        Replicated = "replicated",
        Finished = "finished",
        Mirror = "mirror",
        DaemonSet = "daemon_set",
        NotSelected = "not_selected",
        SkipLabel = "skip_label",
        Terminating = "terminating",
        Successor = "successor",
        Skipped = "skipped",
        Forced = "forced",
        Pinned = "pinned",
        /// Its Job would fail. `pods.job` decides.
        LastRetry = "last_retry",
        Tolerating = "tolerating",
        Protected = "protected",
        Unreplicated = "unreplicated",
        CustomController = "custom_controller",
        Job = "job",
        LocalStorage = "local_storage",
        LocalVolume = "local_volume",
    }
}

codes! {
    OwnerKind for snapshot::OwnerKind {
        Deployment = "Deployment",
        ReplicaSet = "ReplicaSet",
        ReplicationController = "ReplicationController",
        StatefulSet = "StatefulSet",
        DaemonSet = "DaemonSet",
        Job = "Job",
        Node = "Node",
        Custom = "Custom",
    }
}

codes! {
    Method for dry_run::Method {
        Evict = "evict",
        ReplaceFirst = "replace_first",
    }
}

codes! {
    /// What a workload loses for a while.
    Loss for dry_run::Loss {
        LastPod = "last_pod",
        Majority = "majority",
    }
}

codes! {
    /// Why a pod is not replaced first.
    Obstacle for replace_first::Obstacle {
        SwitchedOff = "switched_off",
        NotADeployment = "not_a_deployment",
        NotReady = "not_ready",
        OptedOut = "opted_out",
        NoSurge = "no_surge",
        ExclusiveVolume = "exclusive_volume",
        DeviceClaim = "device_claim",
        Rollout = "rollout",
        ReplicaFailure = "replica_failure",
        Pinned = "pinned",
        SelectedByHash = "selected_by_hash",
        Spread = "spread",
        BudgetForbids = "budget_forbids",
        Abandoned = "abandoned",
        NoRight = "no_right",
        NoOtherNode = "no_other_node",
    }
}

codes! {
    HandBackReason for replace_first::HandBackReason {
        Rollout = "rollout",
        ScaledDown = "scaled_down",
        ReplicaFailure = "replica_failure",
        /// The drain has paused, or is ending for this node.
        DrainStopped = "drain_stopped",
        /// The pod is no longer to be evicted.
        PodStays = "pod_stays",
    }
}

codes! {
    /// Each role may do everything that the role before it may do.
    Role for access::Role {
        /// Reads, and plans.
        Viewer = "viewer",
        /// Starts and steers drains.
        Operator = "operator",
        /// Overrides budgets, takes nodes over, and manages tokens.
        Admin = "admin",
    }
}

codes! {
    /// The kind of a blocker.
    BlockerCode for blocker::BlockerCode {
        ClusterUnreachable = "cluster_unreachable",
        NodePatchRefused = "node_patch_refused",
        DelayAnnotation = "delay_annotation",
        BudgetNeverAllows = "budget_never_allows",
        OverlappingBudgets = "overlapping_budgets",
        BudgetUnhealthyPods = "budget_unhealthy_pods",
        BudgetExhausted = "budget_exhausted",
        KeepServing = "keep_serving",
        ReplacementPending = "replacement_pending",
        CapacityPending = "capacity_pending",
        HandingBack = "handing_back",
        PodPatchRefused = "pod_patch_refused",
        VolumesAttached = "volumes_attached",
        Settling = "settling",
        Paused = "paused",
        ClusterBusy = "cluster_busy",
        AwaitingRelease = "awaiting_release",
        FailedNodeOut = "failed_node_out",
        NodeNotReady = "node_not_ready",
        YieldingToDrain = "yielding_to_drain",
        NodesHeld = "nodes_held",
        EvictionRefused = "eviction_refused",
        WaitingForPod = "waiting_for_pod",
        Terminating = "terminating",
        ControllerMissing = "controller_missing",
        NodeDown = "node_down",
        PodNeverFinishes = "pod_never_finishes",
        NoRoom = "no_room",
        SuccessorDown = "successor_down",
        DrainsBlockEachOther = "drains_block_each_other",
    } except blocker::BlockerCode::Unknown
}

codes! {
    WarningCode for event::WarningCode {
        PodUnconfirmed = "pod_unconfirmed",
        SuccessorLeft = "successor_left",
        DelayAnnotation = "delay_annotation",
        VolumesAttached = "volumes_attached",
        BalancerLabelWithheld = "balancer_label_withheld",
        ReplaceFirstAbandoned = "replace_first_abandoned",
        CapacityNotReserved = "capacity_not_reserved",
        LateMatch = "late_match",
        TimedOut = "timed_out",
        CleanupIncomplete = "cleanup_incomplete",
        QueuedNodesCordoned = "queued_nodes_cordoned",
        LeaseHolder = "lease_holder",
        RuleSwitchedOff = "rule_switched_off",
    } except event::WarningCode::Unknown(_)
}

impl Open<DrainState> {
    /// False for an unknown state.
    pub fn has_ended(&self) -> bool {
        self.known_as().is_some_and(drain::DrainState::has_ended)
    }
}

impl Open<NodePhase> {
    /// False for an unknown phase.
    pub fn has_ended(&self) -> bool {
        self.known_as().is_some_and(drain::NodePhase::has_ended)
    }

    /// False for an unknown phase.
    pub fn awaits_release(&self) -> bool {
        self.known_as().is_some_and(drain::NodePhase::awaits_release)
    }
}

impl Open<PodReason> {
    /// The reason in words, or the code itself if it is unknown.
    pub fn explain(&self) -> &str {
        match self {
            Self::Known(reason) => rules::PodReason::from(*reason).explain(),
            Self::Unknown(code) => code,
        }
    }
}

impl Open<Obstacle> {
    /// The obstacle in words, or the code itself if it is unknown.
    pub fn explain(&self) -> &str {
        match self {
            Self::Known(obstacle) => replace_first::Obstacle::from(*obstacle).explain(),
            Self::Unknown(code) => code,
        }
    }
}
