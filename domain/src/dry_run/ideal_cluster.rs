//! An ideal cluster: each call takes effect at once, and each replacement is Available by the end of the round.

use jiff::Timestamp;

use crate::{
    call::{Action, CallResult, Inspection, Operation},
    marks::{DetachStage, Detachment, HASH_LABEL},
    names::{Name, PodRef, Uid},
    reconcile::Planner,
    snapshot::{Budget, Change, Kind, Node, Object, Pod, PodPhase},
};

pub struct IdealCluster {
    pub planner: Planner,
    /// The replacements that are starting.
    starting: Vec<Pod>,
    counter: u64,
}

impl IdealCluster {
    pub fn new(planner: Planner) -> Self {
        Self { planner, starting: Vec::new(), counter: 0 }
    }

    pub fn perform(&mut self, action: Action) -> CallResult {
        let snapshot = self.planner.snapshot();
        match action {
            Action::Inspect(name) => {
                let (node, pods) = (snapshot.node_named(&name).cloned(), snapshot.pods_on(&name).cloned().collect());
                return CallResult::Inspected(Box::new(Inspection { node, pods }));
            }
            Action::Change(Operation::Mark { node, marks }) => {
                let node = Node { marks, version: self.new_version(), ..*node };
                self.planner.observe(Change::Put(Kind::Node, Object::Node(Box::new(node))));
            }
            Action::Change(Operation::Evict { pod, .. }) => {
                let Some(pod) = snapshot.pod(&pod.uid).cloned() else { return CallResult::Gone };
                if pod.is_serving() && snapshot.budgets_of(&pod).any(|budget| budget.allowed == 0) {
                    return CallResult::NoAllowance("its budget allows no disruption".into());
                }
                self.remove(&pod);
            }
            Action::Change(Operation::Detach { pod, deployment, annotation, .. }) => {
                let Some(pod) = snapshot.pod(&pod.uid).cloned() else { return CallResult::Gone };
                self.replace(&pod);
                let detachment = Some(Box::new(Detachment { annotation, stage: DetachStage::Detached }));
                self.put(Pod { labels: pod.labels.without(HASH_LABEL), owner: Some(deployment), detachment, ..pod });
            }
            // A dry run is never forced, paused or cancelled, and reserves no capacity.
            Action::MakeWay { .. }
            | Action::Change(
                Operation::Delete { .. }
                | Operation::Offer { .. }
                | Operation::Forget { .. }
                | Operation::Reserve { .. }
                | Operation::Discard { .. },
            ) => return CallResult::Refused("a plan does not simulate this call".into()),
        }
        CallResult::Done
    }

    pub fn remove(&mut self, pod: &Pod) {
        let budgets = self.budgets_of(pod);
        self.planner.observe(Change::Removed(pod.id.uid.clone()));
        for budget in budgets {
            self.recount(budget);
        }
        if pod.detachment.is_none() {
            self.replace(pod);
        }
    }

    pub fn has_starting_pods(&self) -> bool {
        !self.starting.is_empty()
    }

    /// Makes every starting pod Available.
    pub fn end_round(&mut self) {
        for pod in std::mem::take(&mut self.starting) {
            self.put(Pod { phase: PodPhase::Running, ready_since: Some(Timestamp::MIN), ..pod });
        }
    }

    fn replace(&mut self, pod: &Pod) {
        // A pod that is not Ready here is not expected to become Ready elsewhere.
        if pod.owner.is_some() && pod.is_serving() {
            let id = PodRef { uid: Uid::from(&*self.new_version()), ..pod.id.clone() };
            let replacement = Pod { id, node: None, phase: PodPhase::Pending, ready_since: None, ..pod.clone() };
            self.starting.push(replacement.clone());
            self.put(replacement);
        }
    }

    fn put(&mut self, pod: Pod) {
        let pod = Pod { version: self.new_version(), ..pod };
        self.planner.observe(Change::Put(Kind::Pod, Object::Pod(Box::new(pod.clone()))));
        for budget in self.budgets_of(&pod) {
            self.recount(budget);
        }
    }

    fn budgets_of(&self, pod: &Pod) -> Vec<Budget> {
        self.planner.snapshot().budgets_of(pod).cloned().collect()
    }

    /// Does what the disruption controller does.
    pub fn recount(&mut self, budget: Budget) {
        let healthy = self.planner.snapshot().group(&budget.uid).ready.len();
        let can_count = budget.failure.is_none() && budget.expected > 0;
        let allowed = if can_count { healthy.saturating_sub(budget.desired) } else { 0 };
        let budget = Budget { healthy, allowed, granted: 0, stale: false, version: self.new_version(), ..budget };
        self.planner.observe(Change::Put(Kind::Budget, Object::Budget(Box::new(budget))));
    }

    fn new_version(&mut self) -> Name {
        self.counter += 1;
        format!("model-{}", self.counter).into()
    }
}
