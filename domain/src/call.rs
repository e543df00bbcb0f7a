//! What the planner asks to be done to the cluster, and what can come of it.

use crate::{
    drain::NodeIndex,
    duration::Duration,
    marks::{DetachAnnotation, Marks},
    names::{DrainId, InstallationId, Name, NodeName, PodRef, Uid},
    snapshot::{Node, NodeAffinity, Owner, OwnerKind, Pod, Snapshot, Version},
};

/// How long a call may take. It is longer than an admission webhook's default timeout, so that its failure is heard.
pub const CALL_TIMEOUT: Duration = Duration::seconds(CALL_TIMEOUT_SECONDS);
const CALL_TIMEOUT_SECONDS: i64 = 12;
/// How long an eviction with no result may still take effect. A new leader counts from its own start, so this has to
/// outlast a call that the last leader had only just sent.
pub(crate) const EVICTION_DOUBT: Duration = Duration::seconds(CALL_TIMEOUT_SECONDS + 3);
/// How long a patch with no result is waited for. This can be shorter, because a patch that lands later still is
/// seen by the watch, and is then undone.
pub(crate) const PATCH_DOUBT: Duration = Duration::seconds(10);

#[derive(Clone, Debug)]
pub struct Call {
    pub id: CallId,
    pub action: Action,
}

/// Leads a result back to where the call was decided on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallId {
    /// The node that the call is for. None for a call that belongs to no drain.
    pub node: Option<(DrainId, NodeIndex)>,
    pub subject: Uid,
    pub verb: Verb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    Mark,
    Inspect,
    Evict,
    Delete,
    /// Detaching a pod, or handing it back.
    Detach,
    /// Creating a placeholder, or deleting one.
    Reserve,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Reads the node and its pods from the API server, and not from the watches.
    Inspect(NodeName),
    Change(Operation),
    /// Deletes a placeholder, and then makes the change whatever came of that.
    MakeWay {
        placeholder: PodRef,
        then: Operation,
    },
}

impl Action {
    pub fn operation(&self) -> Option<&Operation> {
        match self {
            Self::Inspect(_) => None,
            Self::Change(operation) | Self::MakeWay { then: operation, .. } => Some(operation),
        }
    }
}

/// One request that changes the cluster. Each carries a precondition on the UID or the version that was seen.
#[derive(Clone, Debug)]
pub enum Operation {
    Mark {
        node: Box<Node>,
        marks: Marks,
    },
    Evict {
        pod: PodRef,
        grace_seconds: Option<i64>,
    },
    /// Goes past any budget.
    Delete {
        pod: PodRef,
        grace_seconds: i64,
    },
    /// Takes the pod's `pod-template-hash` label, and makes its Deployment its controller.
    Detach {
        pod: PodRef,
        version: Version,
        replica_set: Uid,
        deployment: Owner,
        annotation: DetachAnnotation,
    },
    /// Gives the label back and ends the Deployment's control, so that a ReplicaSet adopts the pod.
    Offer {
        pod: PodRef,
        version: Version,
        hash: Name,
        deployment: Option<Uid>,
    },
    /// Removes the reference to the Deployment, and the annotation.
    Forget {
        pod: PodRef,
        version: Version,
        deployment: Option<Uid>,
    },
    /// Creates a placeholder that asks for the same room as the pod, on a node that all `affinities` admit.
    Reserve {
        pod: PodRef,
        drain: DrainId,
        installation: InstallationId,
        affinities: Vec<NodeAffinity>,
    },
    Discard {
        placeholder: PodRef,
    },
}

impl Operation {
    pub(crate) fn offer(pod: &Pod, annotation: &DetachAnnotation) -> Self {
        // Only an owner that the pod has now is named. A deleted one would make the garbage collector delete the pod.
        let deployment = pod.owner.as_ref().filter(|owner| owner.kind == OwnerKind::Deployment);
        let deployment = deployment.map(|owner| owner.uid.clone());
        Self::Offer { pod: pod.id.clone(), version: pod.version.clone(), hash: annotation.hash.clone(), deployment }
    }

    pub(crate) fn forget(snapshot: &Snapshot, pod: &Pod) -> Self {
        let deployment = snapshot
            .workload_of(pod)
            .map(|workload| &workload.id)
            .filter(|id| id.kind == OwnerKind::Deployment);
        Self::Forget {
            pod: pod.id.clone(),
            version: pod.version.clone(),
            deployment: deployment.map(|id| id.uid.clone()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CallResult {
    Done,
    /// The object is gone, or going without Ebbtide's help.
    Gone,
    /// The object has changed since it was seen.
    Outdated,
    /// A PodDisruptionBudget does not allow it now.
    NoAllowance(String),
    /// The API server has too much to do, and asks for this long a pause.
    Throttled(Duration),
    /// Refused for a reason that no watch can foresee. Nothing was changed.
    Refused(String),
    /// A passing fault, such as an admission webhook that is down. Nothing was changed, and a retry may succeed.
    Unavailable(String),
    /// No result arrived, so the call may or may not have taken effect.
    Unknown(String),
    /// The call never left Ebbtide.
    NotSent,
    Inspected(Box<Inspection>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inspection {
    pub node: Option<Node>,
    pub pods: Vec<Pod>,
}
