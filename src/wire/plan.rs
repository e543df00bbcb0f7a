//! The result of a dry run.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    blocker::{Blocker, Warning},
    blocker_group::BlockerGroup,
    cause::BudgetCounts,
    codes::{Loss, Method, Obstacle},
    pod::{Owner, RefusedPod, Verdict},
    tolerant::{Open, UnknownFields},
};
use crate::domain::{
    dry_run,
    names::{Name, NodeName, PodRef},
    request::PodAction,
};

/// What a drain would do if it started now, every replacement found room, and nothing else changed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    /// In the order in which they would start.
    pub nodes: Vec<NodeName>,
    /// False if the request would be refused for a `nodes_held` blocker, or for the pods in `refused`. The rest of
    /// the plan assumes that those pods are evicted.
    pub accepted: bool,
    pub refused: Vec<RefusedPod>,
    /// False if a blocker would never clear by itself.
    pub can_finish: bool,
    /// How many times in a row pods would have to start. The drain takes about that many start-up times.
    pub rounds: u32,
    pub pods: Vec<PlannedPod>,
    pub budgets: Vec<BudgetVerdict>,
    /// First the nodes that other drains hold, then what could never finish, then the waits of unknown length.
    pub blockers: Vec<Blocker>,
    /// The `blockers`, grouped by cause.
    pub blocker_groups: Vec<BlockerGroup>,
    /// The workloads that would have no Ready pod for a while, or no majority.
    pub downtime: Vec<Downtime>,
    /// What else to know before the drain starts.
    pub warnings: Vec<Warning>,
    pub capacity: Fit,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PlannedPod {
    #[serde(flatten)]
    pub pod: PodRef,
    pub node: NodeName,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub message: String,
    pub critical: bool,
    /// Null for a pod that stays, is waited for, or could never be moved.
    #[schema(value_type = Option<Method>)]
    pub method: Option<Open<Method>>,
    /// The round in which the pod's move would begin, from 1.
    pub round: Option<u32>,
    /// Why the pod cannot be replaced first.
    #[schema(value_type = Option<Obstacle>)]
    pub not_replaced_first: Option<Open<Obstacle>>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BudgetVerdict {
    #[serde(flatten)]
    pub budget: BudgetCounts,
    /// How many of the budget's pods have to move.
    pub pods: usize,
    pub can_go: bool,
    /// Whether the budget allows all of them to be evicted now.
    pub at_once: bool,
    /// The first pod that could never move, or else the first pod beyond what the budget allows now.
    pub blocking_pod: Option<PodRef>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Downtime {
    pub namespace: Name,
    /// Null for a pod with no controller.
    pub workload: Option<Owner>,
    /// The pod with whose eviction the downtime begins.
    pub pod: PodRef,
    #[schema(value_type = Loss)]
    pub loses: Open<Loss>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

/// An estimate from requests, node selectors, node affinity, taints and volume zones. It ignores pod affinity, spread
/// constraints, ports and autoscalers.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Fit {
    pub fits: bool,
    pub remaining_nodes: usize,
    /// The pods for whose replacements no room was found.
    pub homeless: Vec<PodRef>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

impl PlannedPod {
    pub fn must_move(&self) -> bool {
        matches!(self.verdict.action, Open::Known(PodAction::Evict | PodAction::Refuse))
    }
}

impl From<dry_run::Plan> for Plan {
    fn from(plan: dry_run::Plan) -> Self {
        Self {
            nodes: plan.nodes,
            accepted: plan.accepted,
            refused: plan.refused.into_iter().map(Into::into).collect(),
            can_finish: plan.can_finish,
            rounds: plan.rounds,
            pods: plan.pods.into_iter().map(Into::into).collect(),
            budgets: plan.budgets.into_iter().map(Into::into).collect(),
            blockers: plan.blockers.iter().map(Into::into).collect(),
            blocker_groups: BlockerGroup::all_of(&plan.blockers),
            downtime: plan.downtime.into_iter().map(Into::into).collect(),
            warnings: plan.warnings.iter().map(Into::into).collect(),
            capacity: plan.capacity.into(),
            unknown: UnknownFields::default(),
        }
    }
}

impl From<dry_run::PlannedPod> for PlannedPod {
    fn from(planned: dry_run::PlannedPod) -> Self {
        Self {
            pod: planned.pod,
            node: planned.node,
            verdict: planned.verdict.into(),
            message: planned.message,
            critical: planned.critical,
            method: planned.method.map(Into::into),
            round: planned.round,
            not_replaced_first: planned.not_replaced_first.map(Into::into),
            unknown: UnknownFields::default(),
        }
    }
}

impl From<dry_run::BudgetVerdict> for BudgetVerdict {
    fn from(verdict: dry_run::BudgetVerdict) -> Self {
        let dry_run::BudgetVerdict { budget, pods, can_go, at_once, blocking_pod } = verdict;
        Self { budget: budget.into(), pods, can_go, at_once, blocking_pod, unknown: UnknownFields::default() }
    }
}

impl From<dry_run::Downtime> for Downtime {
    fn from(dry_run::Downtime { namespace, workload, pod, loses }: dry_run::Downtime) -> Self {
        Self {
            namespace,
            workload: workload.map(Into::into),
            pod,
            loses: loses.into(),
            unknown: UnknownFields::default(),
        }
    }
}

impl From<dry_run::Fit> for Fit {
    fn from(dry_run::Fit { fits, remaining_nodes, homeless }: dry_run::Fit) -> Self {
        Self { fits, remaining_nodes, homeless, unknown: UnknownFields::default() }
    }
}
