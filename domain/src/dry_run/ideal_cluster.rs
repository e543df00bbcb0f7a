//! An ideal cluster: each call takes effect at once, and each replacement is Available by the end of the round, unless
//! it can start only on the node that it came from.

use std::collections::HashMap;

use jiff::Timestamp;
use uuid::Uuid;

use crate::{
    call::{Action, CallResult, Inspection, Operation},
    decision::OtherNodes,
    dry_run::fit::Placements,
    marks::{DetachStage, Detachment, HASH_LABEL},
    names::{DrainId, Name, NodeName, PodRef, Uid},
    reconcile::Planner,
    snapshot::{Budget, Change, Kind, Lease, Node, Object, Pod, PodPhase},
};

/// The dry run's drain.
pub const ID: DrainId = DrainId(Uuid::nil());

pub struct IdealCluster {
    pub planner: Planner,
    placements: Placements,
    /// The replacements that are starting.
    starting: Vec<Pod>,
    /// The replacements that wait for a node to return.
    parked: HashMap<NodeName, Vec<Pod>>,
    counter: u64,
}

impl IdealCluster {
    pub fn new(planner: Planner, placements: Placements) -> Self {
        Self { planner, placements, starting: Vec::new(), parked: HashMap::new(), counter: 0 }
    }

    /// Whether the replacement of `pod` could start only when the pod's node is back.
    pub fn needs_own_node(&self, pod: &Pod) -> bool {
        let snapshot = self.planner.snapshot();
        let node = pod.node.as_ref().and_then(|name| snapshot.node_named(name));
        node.zip(self.planner.drain(ID))
            .is_some_and(|(node, drain)| OtherNodes { snapshot, drain }.none_can_take(node, pod))
    }

    pub fn edit_node(&mut self, name: &NodeName, edit: impl FnOnce(&mut Node)) {
        let Some(mut node) = self.planner.snapshot().node_named(name).cloned() else { return };
        edit(&mut node);
        node.version = self.new_version();
        self.planner.observe(Change::Put(Kind::Node, Object::Node(Box::new(node))));
    }

    /// Takes the node out of the cluster, while its pods go on serving.
    pub fn set_aside(&mut self, name: &NodeName, uid: &Uid) {
        for pod in self
            .planner
            .snapshot()
            .pods_on(name)
            .filter(|pod| pod.is_serving())
            .cloned()
            .collect::<Vec<Pod>>()
        {
            self.put(Pod { node: None, ..pod });
        }
        self.planner.observe(Change::Removed(uid.clone()));
    }

    /// Does what Kubernetes does within a minute of a node's deletion.
    pub fn collect_pods_of_deleted_nodes(&mut self) {
        for pod in self.planner.snapshot().pods_of_deleted_nodes().cloned().collect::<Vec<Pod>>() {
            self.remove(&pod);
        }
    }

    /// The leaders on `node` go on renewing their Leases, however long the dry run takes.
    pub fn renew_leases(&mut self, node: &NodeName, now: Timestamp) {
        let snapshot = self.planner.snapshot();
        let leases: Vec<Lease> =
            snapshot.pods_on(node).filter_map(|pod| snapshot.lease_of(pod, now)).cloned().collect();
        for lease in leases {
            self.planner
                .observe(Change::Put(Kind::Lease, Object::Lease(Box::new(Lease { expires_at: None, ..lease }))));
        }
    }

    /// The node is back from its maintenance, and the pods that waited for it start.
    pub fn bring_back(&mut self, name: &NodeName) {
        self.edit_node(name, |node| node.ready = true);
        for pod in self.parked.remove(name).unwrap_or_default() {
            self.start(Pod { not_running_reason: None, ..pod });
        }
    }

    pub fn perform(&mut self, action: Action) -> CallResult {
        let snapshot = self.planner.snapshot();
        match action {
            Action::Inspect(name) => {
                let (node, pods) = (snapshot.node_named(&name).cloned(), snapshot.pods_on(&name).cloned().collect());
                return CallResult::Inspected(Box::new(Inspection { node, pods }));
            }
            Action::Change(Operation::Mark { node, marks }) => self.edit_node(&node.name, |node| node.marks = marks),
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
            // A dry run is never forced, paused or cancelled, and has no autoscaler to ask for room.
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
        if pod.owner.is_none() {
            return;
        }
        let id = PodRef { uid: Uid::from(&*self.new_version()), ..pod.id.clone() };
        let replacement = Pod { id, node: None, phase: PodPhase::Pending, ready_since: None, ..pod.clone() };
        let host = self.placements.get(&pod.id.uid).cloned();
        match &pod.node {
            // A pod that is not Ready here is not expected to become Ready elsewhere. It may be a leader's standby.
            _ if !pod.is_serving() => {
                if pod.is_live() && pod.running_since.is_some() {
                    self.put(Pod { node: host, phase: PodPhase::Running, ..replacement });
                }
            }
            Some(node) if !pod.tolerates_cordon() && self.needs_own_node(pod) => {
                let replacement = Pod { not_running_reason: Some("no other node can take it".into()), ..replacement };
                self.parked.entry(node.clone()).or_default().push(replacement.clone());
                self.put(replacement);
            }
            _ => self.start(Pod { node: host, ..replacement }),
        }
    }

    fn start(&mut self, pod: Pod) {
        self.starting.push(pod.clone());
        self.put(pod);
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
