//! A blocker in words. Programs must read the cause, because these words may change.

use super::cause::{BudgetCounts, Cause, Unready, WorkloadRef};
use crate::names::{PodRef, some_of};

const ACCEPT_OUTAGE: &str = "To accept an outage, set keep_serving to 0%. Or, if only room is lacking and this node is \
                             to return, cancel and drain it in the mode rolling.";

/// As [`describe`], for a routine wait that has outlasted what could be expected of it.
pub fn describe_overdue(cause: &Cause, pods: &[PodRef]) -> (String, String) {
    let (message, remedy) = describe(cause, pods);
    let remedy = match (cause, cause.unready(), pods.first()) {
        (_, Some(Unready { name, .. }), Some(PodRef { namespace, .. })) => {
            format!("See why {name} is not Ready: kubectl -n {namespace} describe pod {name}")
        }
        (
            Cause::BudgetExhausted { .. } | Cause::KeepServing { .. } | Cause::ReplacementPending { .. },
            _,
            Some(pod),
        ) => {
            format!("No new pod has appeared. See why: kubectl -n {} get events", pod.namespace)
        }
        _ => remedy,
    };
    (format!("{message}. This is taking longer than expected"), remedy)
}

/// The remedy for a node that is not Ready, whose kubelet cannot confirm that its pods have stopped.
pub fn out_of_service_advice(node: &str) -> String {
    format!(
        "Bring the node back. Or, only once you are sure that the machine is switched off, free its pods and volumes: \
         kubectl taint node {node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
    )
}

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
            match (workload, unready) {
                (Some(WorkloadRef { replicas: 1, .. }), Some(Unready { message: Some(_), .. })) => {
                    format!("{} {ACCEPT_OUTAGE}", remedy_for(unready, ""))
                }
                _ => remedy_for(unready, "This takes the replacement's start-up time, plus its minReadySeconds."),
            },
        ),
        Cause::CapacityPending { message } => (
            format!(
                "Waiting for room for {pods}: {}",
                message.as_deref().unwrap_or("the placeholder is not bound yet")
            ),
            "A node autoscaler should add nodes. If none does, add them. Only a workload's last pod waits longer than \
             capacity_timeout."
                .into(),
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
            ("The node is drained, and waits to be released".into(), "Do its maintenance, then release it.".into())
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
            format!("Let it finish, or set {} to evict or leave.", reason.field()),
        ),
        Cause::Terminating { finalizers } if finalizers.is_empty() => (
            format!("Waiting for {pods} to shut down"),
            "This takes up to the pod's grace period. If it takes longer, check the node's kubelet.".into(),
        ),
        Cause::Terminating { finalizers } => (
            format!("Waiting for {pods} to shut down, and for the finalizer {}", some_of(finalizers)),
            "If the pod stays, check the controller that owns the finalizer. Ebbtide never removes a finalizer.".into(),
        ),
        Cause::ControllerMissing { controller } => (
            format!("The controller of {pods}, {controller}, or its Deployment, cannot be found"),
            "It may just have been created or deleted. After 30 s the pod is evicted without it.".into(),
        ),
        Cause::NodeDown { node } => (
            format!("The node {node} is not Ready, so nothing can confirm that its pods have stopped"),
            format!(
                "{}. Otherwise each evicted pod is reported as unconfirmed after stuck_timeout.",
                out_of_service_advice(node)
            ),
        ),
        Cause::PodNeverFinishes {} => (
            format!("{pods} asks not to be disrupted and will never finish, because its workload's template says so"),
            "Set pods.protected to evict or leave, or remove the annotation or label from the template.".into(),
        ),
        Cause::NoRoom { is_requested, message } => (
            format!(
                "No other node has room for {pods}, the last serving pod of its workload{}",
                message.as_ref().map(|message| format!(": {message}")).unwrap_or_default()
            ),
            format!(
                "{} {ACCEPT_OUTAGE}",
                if *is_requested {
                    "A placeholder is asking a node autoscaler for the room. If none answers, add a node."
                } else {
                    "Add a node that has room for it."
                }
            ),
        ),
        Cause::SuccessorDown { successor, node, is_rolling } => (
            format!("{successor} has come back to the drained node {node}, and counts as down, which holds {pods}"),
            if *is_rolling {
                format!("Do the maintenance of {node}, then release it.")
            } else {
                format!(
                    "Switch {node} off and run kubectl delete node {node}, so that the pod starts elsewhere. Or delete \
                     the pod, though the scheduler may choose this node again: kubectl -n {} delete pod {}",
                    successor.namespace, successor.name
                )
            },
        ),
        Cause::DrainsBlockEachOther { drain } => (
            format!("This drain and drain {drain} each have a node that the other's pods need"),
            format!("Add a node, or let one go after the other: ebbtide cancel {drain}"),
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
            format!("Fix what stops {name} from starting. If it lacks room, add capacity.")
        }
        _ => otherwise.into(),
    }
}
