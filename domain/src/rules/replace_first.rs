//! Whether a pod may be replaced first, and when a pod that was detached has to be handed back.

use crate::{
    marks::{DetachStage, HASH_LABEL},
    request::ReplaceFirst,
    snapshot::{CreateFailure, Node, OwnerKind, Pod, Snapshot, Workload},
};

/// Why a pod is not replaced first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    SwitchedOff,
    NotADeployment,
    NotReady,
    OptedOut,
    NoSurge,
    ExclusiveVolume,
    DeviceClaim,
    Rollout,
    ReplicaFailure,
    Pinned,
    SelectedByHash,
    Spread,
    BudgetForbids,
    Abandoned,
    NoRight,
    NoOtherNode,
}

impl Obstacle {
    pub fn explain(self) -> &'static str {
        match self {
            Self::SwitchedOff => "replace_first is never",
            Self::NotADeployment => "it does not belong to a Deployment",
            Self::NotReady => "it is not Ready",
            Self::OptedOut => "it has ebbtide/replace-first: \"false\"",
            Self::NoSurge => "its Deployment has the strategy Recreate, or maxSurge 0",
            Self::ExclusiveVolume => "it has a ReadWriteOnce claim",
            Self::DeviceClaim => "its replacement would need the ResourceClaim that it holds",
            Self::Rollout => "its Deployment is in a rollout",
            Self::ReplicaFailure => "its ReplicaSet has run out of quota",
            Self::Pinned => "it is pinned to this node",
            Self::SelectedByHash => "a Service, budget or NetworkPolicy selects it by pod-template-hash",
            Self::Spread => "it would skew or repel its own replacement",
            Self::BudgetForbids => "its budget forbids eviction, and replace_first is not always",
            Self::Abandoned => "that failed earlier in this drain",
            Self::NoRight => "Ebbtide lacks the right to patch it",
            Self::NoOtherNode => "no other node can take it",
        }
    }
}

/// The Deployment that can replace `pod` while it still serves.
pub fn deployment_for<'a>(
    snapshot: &'a Snapshot,
    pod: &Pod,
    node: &Node,
    choice: ReplaceFirst,
) -> Result<&'a Workload, Obstacle> {
    let unless = |holds: bool, obstacle: Obstacle| if holds { Err(obstacle) } else { Ok(()) };
    unless(choice == ReplaceFirst::Never, Obstacle::SwitchedOff)?;
    let deployment = snapshot.workload_of(pod).filter(|workload| workload.id.kind == OwnerKind::Deployment);
    let (deployment, hash) = deployment.zip(pod.labels.get(HASH_LABEL)).ok_or(Obstacle::NotADeployment)?;
    unless(!pod.is_serving(), Obstacle::NotReady)?;
    unless(pod.opted_out, Obstacle::OptedOut)?;
    unless(deployment.max_surge == 0, Obstacle::NoSurge)?;
    let is_exclusive = |name| snapshot.claim(pod, name).is_none_or(|claim| claim.exclusive);
    unless(pod.claims.iter().any(is_exclusive), Obstacle::ExclusiveVolume)?;
    unless(pod.shares_device_claim, Obstacle::DeviceClaim)?;
    replica_set_obstacle(snapshot, deployment, hash).map_or(Ok(()), Err)?;
    unless(deployment.node.is_some() || snapshot.is_pinned(pod, node), Obstacle::Pinned)?;
    unless(snapshot.depends_on_hash(pod), Obstacle::SelectedByHash)?;
    unless(pod.crowds_replacement, Obstacle::Spread)?;
    let forbidden = snapshot.budgets_of(pod).any(|budget| budget.forbids_eviction);
    unless(forbidden && choice != ReplaceFirst::Always, Obstacle::BudgetForbids)?;
    unless(!snapshot.may_patch_pods_in(&pod.id.namespace), Obstacle::NoRight)?;
    Ok(deployment)
}

fn replica_set_obstacle(snapshot: &Snapshot, deployment: &Workload, hash: &str) -> Option<Obstacle> {
    let mut active = snapshot.replica_sets(&deployment.id.uid).filter(|set| set.replicas > 0);
    match (active.next(), active.next()) {
        (Some(only), None) if only.hash.as_deref() == Some(hash) => {
            matches!(only.failure, Some(CreateFailure::Quota(_))).then_some(Obstacle::ReplicaFailure)
        }
        _ => Some(Obstacle::Rollout),
    }
}

/// Whether the pod has its label back, but no ReplicaSet is left to adopt it. Such a pod is evicted like any other.
pub fn is_stranded(snapshot: &Snapshot, pod: &Pod) -> bool {
    pod.detachment.as_ref().is_some_and(|detachment| detachment.stage == DetachStage::Offered)
        && snapshot.former_replica_set(pod).is_none()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandBackReason {
    Rollout,
    ScaledDown,
    ReplicaFailure,
    /// The drain has paused, or is ending for this node.
    DrainStopped,
    /// The pod is no longer to be evicted.
    PodStays,
}

/// What has changed in its Deployment that makes the pod's detachment harmful.
pub fn reason_to_hand_back(snapshot: &Snapshot, pod: &Pod) -> Option<HandBackReason> {
    let (deployment, annotation) = (snapshot.workload_of(pod)?, pod.detached()?);
    // With its ReplicaSet gone, nothing would adopt the pod. One that has lost its Deployment is still replacing it.
    snapshot.former_replica_set(pod)?.owner.as_ref()?;
    match replica_set_obstacle(snapshot, deployment, &annotation.hash) {
        _ if deployment.replicas < annotation.replicas => Some(HandBackReason::ScaledDown),
        Some(Obstacle::ReplicaFailure) => Some(HandBackReason::ReplicaFailure),
        Some(_) => Some(HandBackReason::Rollout),
        None => None,
    }
}
