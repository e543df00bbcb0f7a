//! The `code` and the `cause` of a blocker. Stored events hold them in this form too.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    codes::{OwnerKind, PodReason},
    progress::is_zero,
};
use crate::domain::{
    blocker as domain,
    names::{DrainId, Name, NodeName, PodRef},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "code", content = "cause", rename_all = "snake_case")]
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
        /// The object whose operator is expected to move the pod or to lift the budget. Left out if there is none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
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
    /// Both parts are null while replacements are starting normally.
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
}

/// A PodDisruptionBudget, with its status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BudgetCounts {
    pub namespace: Name,
    pub name: Name,
    pub allowed: usize,
    pub healthy: usize,
    pub desired: usize,
    pub expected: usize,
    /// The evictions that Kubernetes has charged to the budget, and whose pods are not terminating yet.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub charged: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkloadRef {
    pub kind: OwnerKind,
    pub namespace: Name,
    pub name: Name,
    pub replicas: usize,
}

/// A pod on another node that has to become Ready first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Unready {
    pub name: Name,
    /// The scheduler's or the kubelet's own message.
    pub message: Option<Name>,
}

impl fmt::Display for BudgetCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl TryFrom<domain::Cause> for Cause {
    type Error = domain::UnknownCause;

    fn try_from(cause: domain::Cause) -> Result<Self, Self::Error> {
        use domain::Cause as Domain;
        Ok(match cause {
            Domain::ClusterUnreachable { message } => Self::ClusterUnreachable { message },
            Domain::NodePatchRefused { message } => Self::NodePatchRefused { message },
            Domain::DelayAnnotation { annotations } => Self::DelayAnnotation { annotations },
            Domain::BudgetNeverAllows { budget, failure, operator } => {
                Self::BudgetNeverAllows { budget: budget.into(), failure, operator }
            }
            Domain::OverlappingBudgets { budgets } => {
                Self::OverlappingBudgets { budgets: budgets.into_iter().map(Into::into).collect() }
            }
            Domain::BudgetUnhealthyPods { budget } => Self::BudgetUnhealthyPods { budget: budget.into() },
            Domain::BudgetExhausted { budget, unready } => {
                Self::BudgetExhausted { budget: budget.into(), unready: unready.map(Into::into) }
            }
            Domain::KeepServing { workload, serving, needed, unready } => {
                Self::KeepServing { workload: workload.into(), serving, needed, unready: unready.map(Into::into) }
            }
            Domain::ReplacementPending { workload, unready } => {
                Self::ReplacementPending { workload: workload.map(Into::into), unready: unready.map(Into::into) }
            }
            Domain::CapacityPending { message } => Self::CapacityPending { message },
            Domain::HandingBack {} => Self::HandingBack {},
            Domain::PodPatchRefused { message } => Self::PodPatchRefused { message },
            Domain::VolumesAttached { volumes } => Self::VolumesAttached { volumes },
            Domain::Settling {} => Self::Settling {},
            Domain::Paused {} => Self::Paused {},
            Domain::ClusterBusy { cap } => Self::ClusterBusy { cap },
            Domain::AwaitingRelease {} => Self::AwaitingRelease {},
            Domain::FailedNodeOut {} => Self::FailedNodeOut {},
            Domain::NodeNotReady {} => Self::NodeNotReady {},
            Domain::YieldingToDrain { drain } => Self::YieldingToDrain { drain },
            Domain::NodesHeld { drain, nodes } => Self::NodesHeld { drain, nodes },
            Domain::EvictionRefused { message } => Self::EvictionRefused { message },
            Domain::WaitingForPod { reason } => Self::WaitingForPod { reason: reason.into() },
            Domain::Terminating { finalizers } => Self::Terminating { finalizers },
            Domain::ControllerMissing { controller } => Self::ControllerMissing { controller },
            Domain::NodeDown { node } => Self::NodeDown { node },
            Domain::PodNeverFinishes {} => Self::PodNeverFinishes {},
            Domain::NoRoom { is_requested, message } => Self::NoRoom { is_requested, message },
            Domain::SuccessorDown { successor, node, is_rolling } => {
                Self::SuccessorDown { successor, node, is_rolling }
            }
            Domain::DrainsBlockEachOther { drain } => Self::DrainsBlockEachOther { drain },
            Domain::Unknown(unknown) => return Err(unknown),
        })
    }
}

impl From<Cause> for domain::Cause {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::ClusterUnreachable { message } => Self::ClusterUnreachable { message },
            Cause::NodePatchRefused { message } => Self::NodePatchRefused { message },
            Cause::DelayAnnotation { annotations } => Self::DelayAnnotation { annotations },
            Cause::BudgetNeverAllows { budget, failure, operator } => {
                Self::BudgetNeverAllows { budget: budget.into(), failure, operator }
            }
            Cause::OverlappingBudgets { budgets } => {
                Self::OverlappingBudgets { budgets: budgets.into_iter().map(Into::into).collect() }
            }
            Cause::BudgetUnhealthyPods { budget } => Self::BudgetUnhealthyPods { budget: budget.into() },
            Cause::BudgetExhausted { budget, unready } => {
                Self::BudgetExhausted { budget: budget.into(), unready: unready.map(Into::into) }
            }
            Cause::KeepServing { workload, serving, needed, unready } => {
                Self::KeepServing { workload: workload.into(), serving, needed, unready: unready.map(Into::into) }
            }
            Cause::ReplacementPending { workload, unready } => {
                Self::ReplacementPending { workload: workload.map(Into::into), unready: unready.map(Into::into) }
            }
            Cause::CapacityPending { message } => Self::CapacityPending { message },
            Cause::HandingBack {} => Self::HandingBack {},
            Cause::PodPatchRefused { message } => Self::PodPatchRefused { message },
            Cause::VolumesAttached { volumes } => Self::VolumesAttached { volumes },
            Cause::Settling {} => Self::Settling {},
            Cause::Paused {} => Self::Paused {},
            Cause::ClusterBusy { cap } => Self::ClusterBusy { cap },
            Cause::AwaitingRelease {} => Self::AwaitingRelease {},
            Cause::FailedNodeOut {} => Self::FailedNodeOut {},
            Cause::NodeNotReady {} => Self::NodeNotReady {},
            Cause::YieldingToDrain { drain } => Self::YieldingToDrain { drain },
            Cause::NodesHeld { drain, nodes } => Self::NodesHeld { drain, nodes },
            Cause::EvictionRefused { message } => Self::EvictionRefused { message },
            Cause::WaitingForPod { reason } => Self::WaitingForPod { reason: reason.into() },
            Cause::Terminating { finalizers } => Self::Terminating { finalizers },
            Cause::ControllerMissing { controller } => Self::ControllerMissing { controller },
            Cause::NodeDown { node } => Self::NodeDown { node },
            Cause::PodNeverFinishes {} => Self::PodNeverFinishes {},
            Cause::NoRoom { is_requested, message } => Self::NoRoom { is_requested, message },
            Cause::SuccessorDown { successor, node, is_rolling } => Self::SuccessorDown { successor, node, is_rolling },
            Cause::DrainsBlockEachOther { drain } => Self::DrainsBlockEachOther { drain },
        }
    }
}

impl From<domain::BudgetCounts> for BudgetCounts {
    fn from(budget: domain::BudgetCounts) -> Self {
        let domain::BudgetCounts { namespace, name, allowed, healthy, desired, expected, charged } = budget;
        Self { namespace, name, allowed, healthy, desired, expected, charged }
    }
}

impl From<BudgetCounts> for domain::BudgetCounts {
    fn from(budget: BudgetCounts) -> Self {
        let BudgetCounts { namespace, name, allowed, healthy, desired, expected, charged } = budget;
        Self { namespace, name, allowed, healthy, desired, expected, charged }
    }
}

impl From<domain::WorkloadRef> for WorkloadRef {
    fn from(workload: domain::WorkloadRef) -> Self {
        let domain::WorkloadRef { kind, namespace, name, replicas } = workload;
        Self { kind: kind.into(), namespace, name, replicas }
    }
}

impl From<WorkloadRef> for domain::WorkloadRef {
    fn from(workload: WorkloadRef) -> Self {
        let WorkloadRef { kind, namespace, name, replicas } = workload;
        Self { kind: kind.into(), namespace, name, replicas }
    }
}

impl From<domain::Unready> for Unready {
    fn from(pod: domain::Unready) -> Self {
        let domain::Unready { name, message } = pod;
        Self { name, message }
    }
}

impl From<Unready> for domain::Unready {
    fn from(pod: Unready) -> Self {
        let Unready { name, message } = pod;
        Self { name, message }
    }
}
