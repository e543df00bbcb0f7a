//! The reasons for which a drain waits.

use std::fmt;

use crate::{
    names::{DrainId, Name, NodeName, PodRef, some_of},
    rules::PodReason,
    snapshot::{Budget, OwnerKind, Pod, Snapshot, Workload},
};

/// Every pod of a Job has this finalizer, until the Job has counted its end.
const JOB_FINALIZER: &str = "batch.kubernetes.io/job-tracking";

#[derive(Clone, Debug, PartialEq, strum::EnumDiscriminants)]
#[strum_discriminants(
    name(BlockerCode),
    derive(PartialOrd, Ord, Hash, strum::Display),
    strum(serialize_all = "snake_case")
)]
pub enum Cause {
    ClusterUnreachable {
        message: String,
    },
    NodePatchRefused {
        message: String,
    },
    DelayAnnotation {
        annotations: Vec<Name>,
    },
    BudgetNeverAllows {
        budget: BudgetCounts,
        failure: Option<Name>,
        /// The budget's owner or the pod's custom controller, which is expected to move the pod or to lift the budget.
        operator: Option<Name>,
    },
    OverlappingBudgets {
        budgets: Vec<BudgetCounts>,
    },
    BudgetUnhealthyPods {
        budget: BudgetCounts,
    },
    BudgetExhausted {
        budget: BudgetCounts,
        unready: Option<Unready>,
    },
    KeepServing {
        workload: WorkloadRef,
        serving: usize,
        needed: usize,
        unready: Option<Unready>,
    },
    /// Both fields are `None` while replacements are starting normally.
    ReplacementPending {
        workload: Option<WorkloadRef>,
        unready: Option<Unready>,
    },
    CapacityPending {
        message: Option<Name>,
    },
    HandingBack {},
    PodPatchRefused {
        message: String,
    },
    VolumesAttached {
        volumes: Vec<Name>,
    },
    Settling {},
    Paused {},
    ClusterBusy {
        cap: usize,
    },
    AwaitingRelease {},
    FailedNodeOut {},
    NodeNotReady {},
    YieldingToDrain {
        drain: DrainId,
    },
    /// In a plan only: the request would be refused.
    NodesHeld {
        drain: DrainId,
        nodes: Vec<NodeName>,
    },
    EvictionRefused {
        message: String,
    },
    WaitingForPod {
        reason: PodReason,
    },
    Terminating {
        finalizers: Vec<Name>,
    },
    /// The watches do not show the pod's controller.
    ControllerMissing {
        controller: Name,
    },
    /// A node that is being drained is not Ready.
    NodeDown {
        node: NodeName,
    },
    /// The pod is waited for, but its controller keeps it running and its template protects it.
    PodNeverFinishes {},
    /// No other node has room for a workload's last serving pod.
    NoRoom {
        /// Whether a placeholder is asking a node autoscaler for the room.
        is_requested: bool,
        /// What the scheduler says of that placeholder.
        message: Option<Name>,
    },
    /// Another pod of the workload or the budget has come back to a drained node, and counts as down.
    SuccessorDown {
        successor: PodRef,
        node: NodeName,
        /// Whether that node's drain is a rolling one, so that the node is to return.
        is_rolling: bool,
    },
    /// This drain and another one each have a node that the other's pods need.
    DrainsBlockEachOther {
        drain: DrainId,
    },
    Unknown(UnknownCause),
}

/// A cause that a later release stored. This release never raises it, but shows it and can clear it.
#[derive(Clone, Debug, PartialEq)]
pub struct UnknownCause {
    pub key: BlockerKey,
    /// The stored text, which the domain does not read.
    pub details: String,
}

/// Identifies a blocker, while its counts and messages change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockerKey {
    pub code: BlockerCode,
    /// The stored code, if `code` is `Unknown`.
    pub unknown_code: Option<Name>,
    pub subject: String,
}

/// A PodDisruptionBudget, with its status.
#[derive(Clone, Debug, PartialEq)]
pub struct BudgetCounts {
    pub namespace: Name,
    pub name: Name,
    pub allowed: usize,
    pub healthy: usize,
    pub desired: usize,
    pub expected: usize,
    /// The evictions that Kubernetes has charged to the budget, and whose pods are not terminating yet.
    pub charged: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadRef {
    pub kind: OwnerKind,
    pub namespace: Name,
    pub name: Name,
    pub replicas: usize,
}

impl From<&Workload> for WorkloadRef {
    fn from(Workload { id, namespace, replicas, .. }: &Workload) -> Self {
        Self { kind: id.kind, namespace: namespace.clone(), name: id.name.clone(), replicas: *replicas }
    }
}

impl fmt::Display for WorkloadRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// A pod on another node that has to become Ready first.
#[derive(Clone, Debug, PartialEq)]
pub struct Unready {
    pub name: Name,
    /// The scheduler's or the kubelet's own message.
    pub message: Option<Name>,
}

impl Cause {
    pub fn code(&self) -> BlockerCode {
        self.into()
    }

    /// The events that clear a blocker store its key, so never change the subject of an existing code.
    pub fn key(&self) -> BlockerKey {
        let subject = match self {
            Self::Unknown(unknown) => return unknown.key.clone(),
            Self::BudgetNeverAllows { budget, .. }
            | Self::BudgetUnhealthyPods { budget }
            | Self::BudgetExhausted { budget, .. } => budget.to_string(),
            Self::OverlappingBudgets { budgets } => some_of(budgets),
            Self::DelayAnnotation { annotations: names } | Self::Terminating { finalizers: names } => some_of(names),
            Self::WaitingForPod { reason } => reason.to_string(),
            Self::KeepServing { workload, .. } => workload.to_string(),
            Self::ReplacementPending { workload, .. } => some_of(workload),
            Self::VolumesAttached { volumes } => some_of(volumes),
            Self::NodesHeld { drain, .. } | Self::DrainsBlockEachOther { drain } => drain.to_string(),
            Self::ControllerMissing { controller } => controller.to_string(),
            Self::SuccessorDown { successor, .. } => successor.to_string(),
            Self::NodeDown { node } => node.to_string(),
            Self::NoRoom { is_requested, .. } => if *is_requested { "requested" } else { "" }.into(),
            Self::HandingBack {}
            | Self::Settling {}
            | Self::Paused {}
            | Self::ClusterBusy { .. }
            | Self::AwaitingRelease {}
            | Self::FailedNodeOut {}
            | Self::YieldingToDrain { .. }
            | Self::PodNeverFinishes {}
            | Self::NodeNotReady {} => String::new(),
            // Their messages may hold a counter or a time. A changed message must not make a new blocker.
            Self::ClusterUnreachable { .. }
            | Self::CapacityPending { .. }
            | Self::PodPatchRefused { .. }
            | Self::NodePatchRefused { .. }
            | Self::EvictionRefused { .. } => String::new(),
        };
        BlockerKey { code: self.code(), unknown_code: None, subject }
    }

    /// Whether waiting cannot help: somebody has to change something.
    pub fn is_hopeless(&self) -> bool {
        match self {
            Self::KeepServing { workload, needed, .. } => *needed >= workload.replicas && workload.replicas > 1,
            Self::BudgetNeverAllows { operator, .. } => operator.is_none(),
            Self::NoRoom { is_requested, .. } => !is_requested,
            Self::SuccessorDown { is_rolling, .. } => !is_rolling,
            Self::OverlappingBudgets { .. } | Self::PodNeverFinishes {} | Self::DrainsBlockEachOther { .. } => true,
            _ => false,
        }
    }

    /// Part of every healthy drain, and not a problem unless it lasts longer than expected.
    pub fn is_routine(&self) -> bool {
        match self {
            Self::Terminating { finalizers } => finalizers.iter().all(|name| &**name == JOB_FINALIZER),
            Self::HandingBack {} | Self::AwaitingRelease {} | Self::Settling {} | Self::VolumesAttached { .. } => true,
            _ if self.is_hopeless() => false,
            Self::BudgetExhausted { .. } | Self::KeepServing { .. } | Self::ReplacementPending { .. } => {
                self.unready().is_none_or(|pod| pod.message.is_none())
            }
            _ => false,
        }
    }

    /// The pod that has to become Ready first.
    pub fn unready(&self) -> Option<&Unready> {
        match self {
            Self::BudgetExhausted { unready, .. }
            | Self::KeepServing { unready, .. }
            | Self::ReplacementPending { unready, .. } => unready.as_ref(),
            _ => None,
        }
    }
}

impl From<&Budget> for BudgetCounts {
    fn from(budget: &Budget) -> Self {
        let Budget { namespace, name, allowed, healthy, desired, expected, granted, .. } = budget;
        Self {
            namespace: namespace.clone(),
            name: name.clone(),
            allowed: *allowed,
            healthy: *healthy,
            desired: *desired,
            expected: *expected,
            charged: *granted,
        }
    }
}

impl fmt::Display for BudgetCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Unready {
    /// One of `pods` to show. A pod with a message that says why it is not Ready is preferred.
    pub fn among<'a>(snapshot: &Snapshot, pods: impl Iterator<Item = &'a Pod>) -> Option<Self> {
        const LOOKED_AT: usize = 16;
        let unready = |pod: &Pod| {
            let down = pod.node.as_ref().and_then(|name| snapshot.node_named(name)).filter(|node| !node.ready);
            let of_node = down.map(|node| format!("its node {} is not Ready", node.name).into());
            Self { name: pod.id.name.clone(), message: of_node.or_else(|| pod.not_running_reason.clone()) }
        };
        pods.take(LOOKED_AT).map(unready).min_by_key(|pod| pod.message.is_none())
    }
}
