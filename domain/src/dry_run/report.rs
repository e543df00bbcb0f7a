//! The result of a dry run.

use crate::{
    blocker::{Blocker, BudgetCounts},
    drain::event::Warning,
    names::{Name, NodeName, PodRef},
    request::PodAction,
    rules::{Verdict, replace_first::Obstacle, validation::RefusedPod},
    snapshot::Owner,
};

/// What a drain would do if it started now, every replacement found room, and nothing else changed.
#[derive(Clone, Debug)]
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
    /// The workloads that would have no Ready pod for a while, or no majority.
    pub downtime: Vec<Downtime>,
    pub warnings: Vec<Warning>,
    pub capacity: Fit,
}

#[derive(Clone, Debug)]
pub struct PlannedPod {
    pub pod: PodRef,
    pub node: NodeName,
    pub verdict: Verdict,
    pub message: String,
    pub critical: bool,
    /// `None` for a pod that stays, is waited for, or could never be moved.
    pub method: Option<Method>,
    /// The round in which the pod's move would begin, from 1.
    pub round: Option<u32>,
    /// Why the pod cannot be replaced first.
    pub not_replaced_first: Option<Obstacle>,
}

impl PlannedPod {
    pub fn must_move(&self) -> bool {
        matches!(self.verdict.action, PodAction::Evict | PodAction::Refuse)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    Evict,
    ReplaceFirst,
}

#[derive(Clone, Debug)]
pub struct BudgetVerdict {
    pub budget: BudgetCounts,
    /// How many of the budget's pods have to move.
    pub pods: usize,
    pub can_go: bool,
    /// Whether the budget allows all of them to be evicted now.
    pub at_once: bool,
    /// The first pod that could never move, or else the first pod beyond what the budget allows now.
    pub blocking_pod: Option<PodRef>,
}

#[derive(Clone, Debug)]
pub struct Downtime {
    pub namespace: Name,
    /// `None` for a pod with no controller.
    pub workload: Option<Owner>,
    /// The pod with whose eviction the downtime begins.
    pub pod: PodRef,
    pub loses: Loss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    LastPod,
    Majority,
}

/// An estimate from requests, node selectors, node affinity, taints and volume zones. It ignores pod affinity,
/// spread constraints, ports or autoscalers.
#[derive(Clone, Debug)]
pub struct Fit {
    pub fits: bool,
    pub remaining_nodes: usize,
    /// The pods for whose replacements no room was found.
    pub homeless: Vec<PodRef>,
}
