//! What the API server does with each of Ebbtide's requests. Like the real API server, it finds objects by name.

use std::time::Duration;

use ebbtide::domain::{
    call::{CallResult, Operation},
    marks::{DetachStage, Detachment, HASH_LABEL, Placeholder},
    names::{DrainId, InstallationId, PodRef, Uid},
    snapshot::{NodeAffinity, Pod, PodPhase, Version},
};

use super::Cluster;

impl Cluster {
    pub fn perform(&mut self, operation: &Operation) -> CallResult {
        match operation {
            Operation::Mark { node, marks } => match self.nodes.get(&node.name) {
                None => CallResult::Gone,
                Some(found) if found.version != node.version => CallResult::Outdated,
                Some(_) => {
                    self.edit_node(&node.name, |node| node.marks = marks.clone());
                    CallResult::Done
                }
            },
            Operation::Evict { pod, grace_seconds } => self.evict(pod, *grace_seconds),
            Operation::Delete { pod, grace_seconds } => self.delete(pod, Some(*grace_seconds)),
            Operation::Discard { placeholder } => self.delete(placeholder, Some(0)),
            Operation::Reserve { pod, drain, installation, affinities } => {
                self.reserve(pod, *drain, *installation, affinities)
            }
            Operation::Detach { pod, version, deployment, annotation, .. } => self.patch(pod, version, |pod| {
                pod.labels = pod.labels.without(HASH_LABEL);
                pod.owner = Some(deployment.clone());
                pod.detachment =
                    Some(Box::new(Detachment { annotation: annotation.clone(), stage: DetachStage::Detached }));
            }),
            Operation::Offer { pod, version, hash, .. } => self.patch(pod, version, |pod| {
                pod.labels = pod.labels.with(HASH_LABEL, hash.clone());
                if let Some(detachment) = &mut pod.detachment {
                    detachment.stage = DetachStage::Offered;
                }
            }),
            Operation::Forget { pod, version, .. } => self.patch(pod, version, |pod| {
                if pod.detachment.take().is_some_and(|detachment| detachment.stage != DetachStage::Adopted) {
                    pod.owner = None;
                }
            }),
        }
    }

    pub(super) fn pod_named(&self, name: &str) -> Option<&Pod> {
        self.pods.values().find(|pod| *pod.id.name == *name)
    }

    fn evict(&mut self, pod: &PodRef, grace_seconds: Option<i64>) -> CallResult {
        let Some(found) = self.pod_named(&pod.name).cloned() else { return CallResult::Gone };
        // The real API server also spends the budget before it checks the UID.
        if found.is_live()
            && found.phase == PodPhase::Running
            && let Err(refusal) = self.spend_budget(&found)
        {
            return refusal;
        }
        self.delete(pod, grace_seconds)
    }

    fn delete(&mut self, pod: &PodRef, grace_seconds: Option<i64>) -> CallResult {
        match self.pod_named(&pod.name) {
            None => CallResult::Gone,
            Some(found) if found.id.uid != pod.uid => CallResult::Outdated,
            Some(_) => {
                self.terminate(&pod.uid, grace_seconds);
                CallResult::Done
            }
        }
    }

    pub fn terminate(&mut self, uid: &Uid, grace_seconds: Option<i64>) {
        self.count_job_failure(uid);
        let Some(pod) = self.pods.get(uid) else { return };
        let grace = grace_seconds.unwrap_or(pod.grace_seconds);
        // A second request can only shorten the grace period, which still counts from the first request.
        if pod.is_terminating() && grace_seconds.is_none_or(|grace| grace >= pod.deletion_grace_seconds) {
            return;
        }
        if pod.finalizers.is_empty() && (grace == 0 || pod.node.is_none() || pod.phase == PodPhase::Finished) {
            return self.remove_pod(uid);
        }
        if !pod.is_terminating() {
            self.kubelet_due.remove(uid);
        }
        let deadline = pod.terminating_since().unwrap_or(self.clock()) + Duration::from_secs(grace.unsigned_abs());
        self.edit_pod(uid, |pod| {
            pod.deletion_time = Some(deadline);
            pod.deletion_grace_seconds = grace;
        });
    }

    fn patch(&mut self, pod: &PodRef, version: &Version, edit: impl FnOnce(&mut Pod)) -> CallResult {
        match self.pod_named(&pod.name) {
            None => CallResult::Gone,
            Some(found) if found.version != *version => CallResult::Outdated,
            Some(_) => {
                self.edit_pod(&pod.uid, edit);
                CallResult::Done
            }
        }
    }

    fn reserve(
        &mut self,
        pod: &PodRef,
        drain: DrainId,
        installation: InstallationId,
        affinities: &[NodeAffinity],
    ) -> CallResult {
        let name = format!("placeholder-{}", pod.uid);
        let Some(Pod { tolerations, requests, affinity, .. }) = self.pods.get(&pod.uid).cloned() else {
            return CallResult::Gone;
        };
        if self.pod_named(&name).is_some() {
            return CallResult::Outdated;
        }
        let id = PodRef { namespace: "ebbtide".into(), uid: self.new_uid(&name), name: name.into() };
        let placeholder = Some(Box::new(Placeholder { drain, installation: Some(installation), pod: pod.uid.clone() }));
        let affinity = affinities.iter().fold(affinity, NodeAffinity::and);
        self.put_pod(Pod { id, placeholder, tolerations, requests, affinity, ..Pod::default() });
        CallResult::Done
    }
}
