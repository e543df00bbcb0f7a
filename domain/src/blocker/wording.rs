//! A blocker in words. Programs must read the cause, because these words may change.

use super::cause::{BudgetCounts, Cause, Unready};
use crate::names::{PodRef, some_of};

/// The message and the remedy.
pub fn describe(cause: &Cause, pods: &[PodRef]) -> (String, String) {
    let pods = some_of(pods);
    match cause {
        Cause::ClusterUnreachable { message } => (
            format!("The cluster cannot be read: {message}"),
            "Restore Ebbtide's access to the API server; the drain then continues by itself.".into(),
        ),
        Cause::NodePatchRefused { message } => (
            format!("The node cannot be changed: {message}"),
            "Allow Ebbtide to patch the node. Ebbtide keeps trying.".into(),
        ),
        Cause::DelayAnnotation { annotations } => (
            format!("The node is held by the annotation {}", some_of(annotations)),
            "Wait for the annotation's owner to remove it, or remove it if it was forgotten. The wait ends after \
             delay_timeout."
                .into(),
        ),
        Cause::BudgetNeverAllows { budget, failure: Some(failure), .. } => (
            format!(
                "PodDisruptionBudget {budget} allows no eviction of {pods}, as it cannot count its pods: {failure}"
            ),
            "Give the budget a whole number as minAvailable, or select only pods whose controller has a scale.".into(),
        ),
        Cause::BudgetNeverAllows { budget, operator: Some(operator), .. } => (
            format!("PodDisruptionBudget {budget} holds {pods} until the operator of {operator} has prepared the move"),
            format!(
                "Operators react to the cordon or to the eviction request. If this lasts, check that operator, and \
                 see: kubectl -n {} describe pdb {}",
                budget.namespace, budget.name
            ),
        ),
        Cause::BudgetNeverAllows { budget, .. } => (
            format!(
                "PodDisruptionBudget {budget} allows no eviction of {pods}, although all its pods are healthy ({})",
                health_counts(budget)
            ),
            "Relax the budget or add a replica. For a Deployment, setting replace_first to always moves the pod with \
             no outage."
                .into(),
        ),
        Cause::OverlappingBudgets { budgets } => (
            format!("Kubernetes cannot evict {pods}, under more than one PodDisruptionBudget: {}", some_of(budgets)),
            "Delete all but one of the budgets, or narrow their selectors.".into(),
        ),
        Cause::BudgetUnhealthyPods { budget } => (
            format!("PodDisruptionBudget {budget} protects the unready {pods} ({})", health_counts(budget)),
            "Fix the pods, or set unhealthyPodEvictionPolicy: AlwaysAllow on the budget.".into(),
        ),
        Cause::BudgetExhausted { budget, unready } => (
            format!("PodDisruptionBudget {budget} holds {pods} ({}){}", health_counts(budget), unready_suffix(unready)),
            if budget.charged > 0 && unready.is_none() {
                "The budget still counts an earlier eviction. If that eviction was interrupted, Kubernetes refunds \
                 it after two minutes."
                    .into()
            } else {
                remedy_for(unready, "The budget allows the next eviction when its other pods are Ready again.")
            },
        ),
        Cause::KeepServing { workload, serving, needed, unready } => (
            format!(
                "{workload} has {serving} Ready and must keep {needed}, which holds {pods}{}",
                unready_suffix(unready)
            ),
            if cause.is_hopeless() {
                "Lower keep_serving: with this value, no replica may ever be down.".into()
            } else {
                remedy_for(
                    unready,
                    "The drain continues when the other replicas are Ready. keep_serving 0% turns this rule off.",
                )
            },
        ),
        Cause::ReplacementPending { workload, unready } => (
            match workload {
                Some(workload) => {
                    format!("{workload} keeps {pods} serving until it is replaced{}", unready_suffix(unready))
                }
                None => format!("Keeping {pods} serving until the replacement is Available"),
            },
            remedy_for(unready, "This takes the replacement's start-up time, plus its minReadySeconds."),
        ),
        Cause::CapacityPending { message } => (
            format!(
                "Waiting for room for {pods}: {}",
                message.as_deref().unwrap_or("the placeholder is not bound yet")
            ),
            "A node autoscaler should add nodes. If none does, add them, or wait for capacity_timeout.".into(),
        ),
        Cause::HandingBack {} => (
            format!("Waiting for the ReplicaSet to adopt {pods} again"),
            "This takes a moment. If it takes longer, check the controller manager.".into(),
        ),
        Cause::PodPatchRefused { message } => (
            format!("The labels of {pods} cannot be changed: {message}"),
            "Allow Ebbtide to patch the pod. Ebbtide keeps trying.".into(),
        ),
        Cause::VolumesAttached { volumes } => (
            format!("Waiting for the volume {} to detach", some_of(volumes)),
            "If the volume stays attached, check its CSI driver. The wait ends after detach_timeout.".into(),
        ),
        Cause::Paused {} => ("The drain is paused".into(), "Resume it, or cancel it.".into()),
        Cause::ClusterBusy { cap } => (
            format!("The cluster has reached its cap of {cap} nodes being drained"),
            "The drain continues when those nodes end. An admin can raise EBBTIDE_MAX_DRAINING_NODES.".into(),
        ),
        Cause::AwaitingRelease {} => {
            ("The node is empty, and waits to be released".into(), "Do its maintenance, then release it.".into())
        }
        Cause::FailedNodeOut {} => (
            "The node has failed, and counts against max_parallel while it is cordoned".into(),
            "Release it, or raise max_parallel.".into(),
        ),
        Cause::YieldingToDrain { drain } => (
            format!("Drain {drain} is taking the node over"),
            "If that drain is paused or blocked, resume or cancel it.".into(),
        ),
        Cause::NodesHeld { drain, nodes } => (
            format!("Drain {drain} holds {}", some_of(nodes)),
            "Wait for that drain to end, cancel it, or set on_conflict.".into(),
        ),
        Cause::NodeNotReady {} => (
            "The node has been released, but is not Ready".into(),
            "Bring the node back, or delete it. Until then it counts against max_parallel.".into(),
        ),
        Cause::Settling {} => (
            "Waiting for late pods to arrive, and for other controllers to answer the cordon".into(),
            "This ends by itself after the request's settle.".into(),
        ),
        Cause::EvictionRefused { message } => (
            format!("The eviction of {pods} was refused: {message}"),
            "Ebbtide keeps trying. If the refusals continue, fix their cause.".into(),
        ),
        Cause::WaitingForPod { reason } => (
            format!("Waiting for {pods} to finish: {}", reason.explain()),
            format!("Let it finish, or set pods.{reason} to evict or leave."),
        ),
        Cause::Terminating { finalizers } if finalizers.is_empty() => (
            format!("Waiting for {pods} to shut down"),
            "This takes up to the pod's grace period. If it takes longer, check the node's kubelet.".into(),
        ),
        Cause::Terminating { finalizers } => (
            format!("Waiting for {pods} to shut down, and for the finalizer {}", some_of(finalizers)),
            "If the pod stays, check the controller that owns the finalizer. Ebbtide never removes a finalizer.".into(),
        ),
        Cause::Unknown(_) => {
            ("Waiting for something that only a later release of Ebbtide knows".into(), "Upgrade this replica.".into())
        }
    }
}

fn health_counts(budget: &BudgetCounts) -> String {
    format!("{} of {} healthy, {} required", budget.healthy, budget.expected, budget.desired)
}

fn unready_suffix(unready: &Option<Unready>) -> String {
    match unready {
        Some(Unready { name, message: Some(message) }) => format!("; {name} cannot start: {message}"),
        Some(Unready { name, message: None }) => format!("; {name} is not Ready yet"),
        None => String::new(),
    }
}

fn remedy_for(unready: &Option<Unready>, otherwise: &str) -> String {
    match unready {
        Some(Unready { name, message: Some(_) }) => {
            format!("Add capacity for {name}, or fix what stops it from starting.")
        }
        _ => otherwise.into(),
    }
}
