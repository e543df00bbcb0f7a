//! The API server: carries out the planner's calls, with their preconditions.

use super::{AppPod, Cluster};
use crate::{
    call::{Action, CallResult, Inspection, Operation},
    duration::Duration,
    marks::{DetachStage, Detachment, HASH_LABEL, Placeholder},
    names::{DrainId, InstallationId, PodRef},
    snapshot::{Pod, PodPhase, Version},
};

/// A call without its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallKind {
    Inspect,
    Mark,
    Evict,
    Delete,
    Detach,
    Offer,
    Forget,
    Reserve,
    Discard,
}

impl CallKind {
    /// The kind of `action`, and the name of its node or pod.
    pub fn of(action: &Action) -> (Self, &str) {
        let operation = match action {
            Action::Inspect(node) => return (Self::Inspect, node),
            Action::Change(operation) | Action::MakeWay { then: operation, .. } => operation,
        };
        match operation {
            Operation::Mark { node, .. } => (Self::Mark, &node.name),
            Operation::Evict { pod, .. } => (Self::Evict, &pod.name),
            Operation::Delete { pod, .. } => (Self::Delete, &pod.name),
            Operation::Detach { pod, .. } => (Self::Detach, &pod.name),
            Operation::Offer { pod, .. } => (Self::Offer, &pod.name),
            Operation::Forget { pod, .. } => (Self::Forget, &pod.name),
            Operation::Reserve { pod, .. } => (Self::Reserve, &pod.name),
            Operation::Discard { placeholder } => (Self::Discard, &placeholder.name),
        }
    }
}

/// The error is the result of a call that changed nothing.
type Applied = Result<(), CallResult>;

impl Cluster {
    pub fn perform(&mut self, action: Action) -> CallResult {
        let operation = match action {
            Action::Inspect(name) => {
                let node = self.nodes.get(&name).cloned();
                return CallResult::Inspected(Inspection { node, pods: self.pods_on(&name).cloned().collect() }.into());
            }
            Action::Change(operation) => operation,
            Action::MakeWay { placeholder, then } => {
                self.discard(&placeholder);
                then
            }
        };
        let result = self.apply(operation).err().unwrap_or(CallResult::Done);
        self.run_controllers();
        result
    }

    fn apply(&mut self, operation: Operation) -> Applied {
        match operation {
            Operation::Mark { node, marks } => {
                if self.nodes.get(&node.name).ok_or(CallResult::Gone)?.version != node.version {
                    return Err(CallResult::Outdated);
                }
                self.edit_node(&node.name, |node| node.marks = marks);
            }
            Operation::Evict { pod, grace_seconds } => {
                self.check_budgets(self.existing(&pod)?)?;
                self.terminate(&pod.name, grace_seconds);
            }
            Operation::Delete { pod, grace_seconds } => {
                self.existing(&pod)?;
                self.terminate(&pod.name, Some(grace_seconds));
            }
            Operation::Detach { pod, version, deployment, annotation, .. } => self.patch(&pod, &version, |pod| {
                pod.labels = pod.labels.without(HASH_LABEL);
                pod.owner = Some(deployment);
                pod.detachment = Some(Detachment { annotation, stage: DetachStage::Detached }.into());
            })?,
            Operation::Offer { pod, version, hash, .. } => self.patch(&pod, &version, |pod| {
                pod.labels = pod.labels.with(HASH_LABEL, hash);
                pod.detachment.as_mut().unwrap().stage = DetachStage::Offered;
            })?,
            Operation::Forget { pod, version, .. } => self.patch(&pod, &version, |pod| pod.detachment = None)?,
            Operation::Reserve { pod, drain, installation, .. } => {
                self.add_placeholder(self.existing(&pod)?.clone(), drain, installation)
            }
            Operation::Discard { placeholder } => self.discard(&placeholder),
        }
        Ok(())
    }

    fn existing(&self, id: &PodRef) -> Result<&Pod, CallResult> {
        self.all_pods().find(|pod| pod.id == *id).ok_or(CallResult::Gone)
    }

    fn patch(&mut self, id: &PodRef, version: &Version, change: impl FnOnce(&mut Pod)) -> Applied {
        if self.existing(id)?.version != *version {
            return Err(CallResult::Outdated);
        }
        self.edit_pod(&id.name, change);
        Ok(())
    }

    fn check_budgets(&self, pod: &Pod) -> Applied {
        if pod.phase != PodPhase::Running || pod.is_terminating() {
            return Ok(());
        }
        let budgets: Vec<_> = self.budgets.values().filter(|pdb| pdb.covers(pod)).map(|pdb| &pdb.budget).collect();
        let budget = match budgets[..] {
            [] => return Ok(()),
            [budget] => budget,
            _ => return Err(CallResult::Refused("the pod has more than one budget".into())),
        };
        let is_met = budget.healthy >= budget.desired && budget.desired > 0;
        let is_free = !pod.is_serving() && (budget.frees_unready || is_met);
        if is_free || (budget.allowed > 0 && !budget.stale) {
            Ok(())
        } else {
            Err(CallResult::NoAllowance(format!("the budget {} allows no disruption", budget.name)))
        }
    }

    #[track_caller]
    pub fn terminate(&mut self, name: &str, grace_seconds: Option<i64>) {
        let now = self.now;
        let pod = &self.entry(name).pod;
        let (since, grace) = (pod.terminating_since(), grace_seconds.unwrap_or(pod.grace_seconds));
        // A grace period that is running can only be shortened, and still counts from its start.
        if since.is_some() && grace >= pod.deletion_grace_seconds {
            return;
        }
        self.entry(name).due = Some(now + Duration::seconds(1));
        self.edit_pod(name, |pod| {
            pod.deletion_time = Some(since.unwrap_or(now) + Duration::seconds(grace));
            pod.deletion_grace_seconds = grace;
        });
    }

    pub fn add_placeholder(&mut self, pod: Pod, drain: DrainId, installation: InstallationId) {
        let version = self.next_version();
        let name = format!("placeholder-{}", pod.id.name);
        let placeholder = Pod {
            id: PodRef { namespace: "ebbtide".into(), uid: format!("Pod/{name}/{version}").into(), name: name.into() },
            version,
            requests: pod.requests,
            placeholder: Some(Placeholder { drain, installation: Some(installation), pod: pod.id.uid }.into()),
            ..Pod::default()
        };
        self.pods.push(AppPod { app: None, pod: placeholder, due: None });
    }

    fn discard(&mut self, placeholder: &PodRef) {
        self.pods.retain(|entry| entry.pod.id != *placeholder);
    }
}
