//! What happens to each pod: it is evicted, waited for, left or refused.

use jiff::Timestamp;

use crate::{
    duration::Duration,
    marks::HASH_LABEL,
    names::Name,
    request::{DrainRequest, PodAction},
    rules::job,
    selector::Labels,
    snapshot::{Node, OwnerKind, Pod, PodPhase, Snapshot, Workload},
};

const CLUSTER_API_LABEL: &str = "cluster.x-k8s.io/drain";

/// Why a pod gets its action. `Tolerating` and all after it are also fields of the request's `pods`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum PodReason {
    Replicated,
    Finished,
    Mirror,
    DaemonSet,
    NotSelected,
    SkipLabel,
    Terminating,
    Successor,
    Skipped,
    Forced,
    Pinned,
    LastRetry,
    Tolerating,
    Protected,
    Unreplicated,
    CustomController,
    Job,
    LocalStorage,
    LocalVolume,
}

impl PodReason {
    /// The request's field that decides about a pod with this reason.
    pub fn field(self) -> String {
        format!("pods.{}", if self == Self::LastRetry { Self::Job } else { self })
    }

    pub fn explain(self) -> &'static str {
        match self {
            Self::Replicated => "its controller recreates it elsewhere",
            Self::Finished => "it has finished",
            Self::Mirror => "it mirrors a static pod of the node",
            Self::DaemonSet => "it belongs to a DaemonSet",
            Self::NotSelected => "it is outside pod_selector",
            Self::SkipLabel => "it is labelled cluster.x-k8s.io/drain=skip",
            Self::Terminating => "it was terminating already",
            Self::Successor => "it came back in place of an evicted pod",
            Self::Skipped => "somebody said to skip it",
            Self::Forced => "an admin said to delete it",
            Self::Pinned => "its template has nodeName, so it belongs to the node",
            Self::LastRetry => "an eviction would fail its Job",
            Self::Tolerating => "it ignores the cordon, so its successor may come back",
            Self::Protected => "it asks not to be disrupted",
            Self::Unreplicated => "it has no controller, so nothing would recreate it",
            Self::CustomController => "its controller is not built into Kubernetes",
            Self::Job => "it belongs to a Job",
            Self::LocalStorage => "its emptyDir data would be lost",
            Self::LocalVolume => "its volume exists on this node only",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub action: PodAction,
    pub reason: PodReason,
}

impl Verdict {
    pub const fn leave(reason: PodReason) -> Self {
        Self { action: PodAction::Leave, reason }
    }
}

pub struct Rules<'a> {
    pub request: &'a DrainRequest,
    /// The names of `emptyDir` volumes that hold nothing worth keeping.
    pub scratch_volumes: &'a [Name],
    pub snapshot: &'a Snapshot,
    pub now: Timestamp,
}

impl Rules<'_> {
    pub fn judge(&self, pod: &Pod, node: &Node) -> Verdict {
        if let Some(reason) = self.reason_to_stay(pod) {
            return Verdict::leave(reason);
        }
        if pod.is_terminating() {
            return Verdict { action: PodAction::Wait, reason: PodReason::Terminating };
        }
        // A pod that stays anyway loses nothing, so no other class can refuse it.
        match self.request.pods.tolerating {
            PodAction::Leave if self.comes_back(pod, node) => Verdict::leave(PodReason::Tolerating),
            PodAction::Evict | PodAction::Wait if self.template_names(pod, node) => {
                let wait = self.classes(pod, node).find(|class| class.action == PodAction::Wait);
                wait.unwrap_or(Verdict::leave(PodReason::Pinned))
            }
            _ => self
                .classes(pod, node)
                .reduce(|best, next| if next.action > best.action { next } else { best })
                .unwrap_or(Verdict { action: PodAction::Evict, reason: PodReason::Replicated }),
        }
    }

    /// Every class that `pod` is in, with the action that the request gives it.
    pub fn classes(&self, pod: &Pod, node: &Node) -> impl Iterator<Item = Verdict> + use<> {
        let policy = &self.request.pods;
        let owner = pod.owner.as_ref().map(|owner| owner.kind);
        let is_custom = owner == Some(OwnerKind::Custom) || pod.is_worker();
        // A detached pod whose Deployment was deleted still has a ReplicaSet to replace it.
        let is_unreplicated = owner.is_none() && self.snapshot.former_replica_set(pod).is_none();
        let fails_job = policy.job.is_none() && job::fails_by_eviction(self.snapshot, pod);
        let at_risk = !pod.consent.safe_to_evict;
        let protected = pod
            .consent
            .protected_until
            .is_some_and(|until| self.snapshot.local_time(until) > self.now)
            || asks_to_be_waited_for(&pod.labels);
        let local_storage = pod.empty_dirs.iter().any(|volume| !self.scratch_volumes.contains(volume));
        let local_volume = self
            .snapshot
            .volumes_of(pod)
            .any(|volume| volume.host_path || volume.affinity.pins_to(node));
        [
            (self.comes_back(pod, node), policy.tolerating, PodReason::Tolerating),
            (protected, policy.protected, PodReason::Protected),
            (at_risk && is_unreplicated, policy.unreplicated, PodReason::Unreplicated),
            (at_risk && is_custom, policy.custom_controller, PodReason::CustomController),
            (at_risk && owner == Some(OwnerKind::Job), policy.job.unwrap_or(PodAction::Evict), PodReason::Job),
            (at_risk && fails_job, PodAction::Wait, PodReason::LastRetry),
            (at_risk && local_storage, policy.local_storage, PodReason::LocalStorage),
            (at_risk && local_volume, self.request.on_local_volume(), PodReason::LocalVolume),
        ]
        .into_iter()
        .filter_map(|(fits, action, reason)| fits.then_some(Verdict { action, reason }))
    }

    /// The node's delay-deletion annotations, unless the request ignores them.
    pub fn delay_annotations<'a>(&self, node: &'a Node) -> &'a [Name] {
        if self.request.delay_timeout == Duration::ZERO { &[] } else { &node.delays }
    }

    /// Whether the pod's successor could be put on `node` in spite of the cordon.
    pub fn comes_back(&self, pod: &Pod, node: &Node) -> bool {
        pod.tolerates_cordon() || self.template_names(pod, node)
    }

    /// Whether the template of the pod's controller has `node` as its `nodeName`.
    fn template_names(&self, pod: &Pod, node: &Node) -> bool {
        let of_job = || self.snapshot.job(&pod.owner.as_ref()?.uid)?.node.as_ref();
        controller_of(self.snapshot, pod).map_or_else(of_job, |controller| controller.node.as_ref()) == Some(&node.name)
    }

    fn is_selected(&self, pod: &Pod) -> bool {
        self.request.pod_selector.as_ref().is_none_or(|selector| match pod.detached() {
            Some(annotation) => selector.matches(&pod.labels.with(HASH_LABEL, annotation.hash.clone())),
            None => selector.matches(&pod.labels),
        })
    }

    fn reason_to_stay(&self, pod: &Pod) -> Option<PodReason> {
        let owner = pod.owner.as_ref().map(|owner| owner.kind);
        if pod.phase == PodPhase::Finished {
            Some(PodReason::Finished)
        } else if pod.mirror || owner == Some(OwnerKind::Node) {
            Some(PodReason::Mirror)
        } else if pod.marked_as_daemon || owner == Some(OwnerKind::DaemonSet) {
            Some(PodReason::DaemonSet)
        } else if !self.is_selected(pod) {
            Some(PodReason::NotSelected)
        } else if cluster_api_says(&pod.labels, "Skip") {
            Some(PodReason::SkipLabel)
        } else {
            None
        }
    }
}

/// Whether waiting for `pod` cannot end: it is not meant to finish, and its successor would be protected too.
pub fn never_finishes(snapshot: &Snapshot, pod: &Pod, reason: PodReason) -> bool {
    reason == PodReason::Protected && controller_of(snapshot, pod).is_some_and(|controller| controller.protects_pods)
}

fn controller_of<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<&'a Workload> {
    snapshot.workload(&pod.replica_of()?.uid)
}

pub fn asks_to_be_waited_for(labels: &Labels) -> bool {
    cluster_api_says(labels, "WaitCompleted")
}

/// Cluster API takes its label's value in any case, with or without the hyphen.
fn cluster_api_says(labels: &Labels, behavior: &str) -> bool {
    labels
        .get(CLUSTER_API_LABEL)
        .is_some_and(|value| value.replacen('-', "", 1).eq_ignore_ascii_case(behavior))
}
