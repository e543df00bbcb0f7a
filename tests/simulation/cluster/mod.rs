//! A Kubernetes cluster in memory: its objects, and an ordered log of changes for each kind.

mod api;
mod app;
mod budgets;
mod controllers;
mod deployments;
mod jobs;
mod kubelets;
mod leases;
mod operators;
mod scheduler;
mod volumes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

pub use app::{App, Recreation, Storage, app_of, only_on};
pub use budgets::{Limit, Pdb};
use ebbtide::domain::{
    names::{Name, NodeName, Uid},
    snapshot::{Change, HOSTNAME_LABEL, Kind, Node, Object, Pod, Resources, Volume, Workload},
};
use jiff::{SignedDuration, Timestamp};
pub use operators::Operator;
pub use scheduler::Binding;
use tokio::sync::Notify;

use crate::rng::Rng;

/// The time at which every run starts.
pub const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub const NAMESPACE: &str = "shop";

/// The changes to the objects of one kind, in the order in which a watch reports them.
#[derive(Default)]
pub struct WatchLog {
    pub changes: Vec<Change>,
    pub appended: Arc<Notify>,
}

#[derive(Default)]
pub struct Cluster {
    /// The time of the servers and of the store.
    pub now: Timestamp,
    /// How far that time is ahead of the cluster's clock, which gives the objects their timestamps.
    pub clock_lead: SignedDuration,
    pub nodes: BTreeMap<NodeName, Node>,
    pub pods: BTreeMap<Uid, Pod>,
    pub apps: BTreeMap<Name, App>,
    pub budgets: BTreeMap<Name, Pdb>,
    pub workloads: BTreeMap<Uid, Workload>,
    /// By the name of their claim.
    pub volumes: BTreeMap<Name, Volume>,
    /// The holder of each app's Lease.
    leaders: BTreeMap<Name, Uid>,
    job_failures: BTreeMap<Name, u32>,
    pub bindings: BTreeMap<Uid, Binding>,
    /// The pods for which a placeholder has been bound.
    pub given_room: BTreeSet<Uid>,
    /// The pods whose ReplicaSet has been pruned.
    pub pruned_pods: BTreeSet<Uid>,
    pub node_changed_at: BTreeMap<NodeName, Timestamp>,
    /// The latest version of every object, as a list request returns it.
    objects: BTreeMap<Kind, BTreeMap<Uid, Object>>,
    pub logs: BTreeMap<Kind, WatchLog>,
    pub changed: Arc<Notify>,
    pub changed_at: Timestamp,
    /// The node that the scheduler has chosen for each pod. The scheduler binds the pod in its next pass, even if the
    /// node has changed by then.
    placements: BTreeMap<Uid, NodeName>,
    /// When the kubelet next changes the state of each pod.
    kubelet_due: BTreeMap<Uid, Timestamp>,
    /// When each app last lost a pod, or changed how many pods it needs, in a way that Ebbtide's ledger cannot count.
    pub uncounted_changes: BTreeMap<Name, Timestamp>,
    /// The changes that are not in the trace yet. `None` if the run is not traced.
    pub untraced_changes: Option<Vec<String>>,
    serial: u64,
}

impl Cluster {
    /// Runs the controllers until all apps are up. The pods' timestamps end up long before the start of the run.
    pub fn warm_up(&mut self, rng: &mut Rng) {
        self.now = START - Duration::from_secs(3_600);
        while self.reconcile(rng).is_some() || self.changed_at == self.now {
            self.now += Duration::from_millis(500);
        }
        self.update_budget_statuses();
        self.logs.clear();
        self.now = START;
    }

    fn is_warm(&self) -> bool {
        self.now >= START
    }

    pub fn clock(&self) -> Timestamp {
        self.now - self.clock_lead
    }

    /// The time of the servers at which the cluster's clock shows `time`.
    pub fn true_time(&self, time: Timestamp) -> Timestamp {
        time + self.clock_lead
    }

    pub fn host_of(&self, pod: &Pod) -> Option<&Node> {
        self.nodes.get(pod.node.as_ref()?)
    }

    pub fn list(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    /// `room` is a number of pods. The node has half a core for each.
    pub fn add_node(&mut self, name: &str, zone: &str, room: u64) {
        let node = Node {
            name: name.into(),
            uid: self.new_uid(name),
            labels: [(HOSTNAME_LABEL, name), ("zone", zone)].into_iter().collect(),
            ready: true,
            allocatable: Resources { millicores: room * 500, memory_bytes: 0, pods: room },
            ..Node::default()
        };
        self.put_node(node);
    }

    pub fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        if let Some(mut node) = self.nodes.get(name).cloned() {
            edit(&mut node);
            if node != self.nodes[name] {
                self.put_node(node);
            }
        }
    }

    pub fn remove_node(&mut self, name: &str) {
        if let Some(node) = self.nodes.remove(name) {
            self.node_changed_at.insert(node.name, self.now);
            self.remove_object(Kind::Node, &node.uid);
        }
    }

    pub fn edit_pod(&mut self, uid: &Uid, edit: impl FnOnce(&mut Pod)) {
        if let Some(mut pod) = self.pods.get(uid).cloned() {
            edit(&mut pod);
            if pod != self.pods[uid] {
                self.put_pod(pod);
            }
        }
    }

    pub fn pods_of<'a>(&'a self, app: &'a Name) -> impl Iterator<Item = &'a Pod> {
        self.pods.values().filter(move |pod| app_of(pod) == Some(app))
    }

    pub fn record_uncounted_change(&mut self, app: &Name) {
        self.uncounted_changes.insert(app.clone(), self.now);
    }

    pub fn record_uncounted_loss(&mut self, pod: &Uid) {
        if let Some(app) = self.pods.get(pod).and_then(app_of).cloned() {
            self.record_uncounted_change(&app);
        }
    }

    pub fn describe(&self) -> Vec<String> {
        self.objects.values().flat_map(BTreeMap::values).map(describe).collect()
    }

    /// A UID starts with the object's name, which makes traces easier to read.
    fn new_uid(&mut self, name: &str) -> Uid {
        format!("{name}#{}", self.next_serial()).into()
    }

    fn next_serial(&mut self) -> Name {
        self.serial += 1;
        self.serial.to_string().into()
    }

    fn put_node(&mut self, mut node: Node) {
        node.version = self.next_serial();
        self.node_changed_at.insert(node.name.clone(), self.now);
        self.put_object(Kind::Node, Object::Node(Box::new(node.clone())));
        self.nodes.insert(node.name.clone(), node);
    }

    fn put_pod(&mut self, mut pod: Pod) {
        pod.version = self.next_serial();
        self.put_object(Kind::Pod, Object::Pod(Box::new(pod.clone())));
        self.pods.insert(pod.id.uid.clone(), pod);
    }

    pub fn remove_pod(&mut self, uid: &Uid) {
        // From now on, only the Job's status shows the retry that the pod has used.
        if self.pods.get(uid).is_some_and(|pod| pod.is_one_off) {
            self.record_uncounted_loss(uid);
        }
        self.pods.remove(uid);
        self.kubelet_due.remove(uid);
        self.placements.remove(uid);
        self.remove_object(Kind::Pod, uid);
    }

    pub fn put_object(&mut self, kind: Kind, object: Object) {
        if let Some(lines) = &mut self.untraced_changes {
            lines.push(describe(&object));
        }
        self.objects.entry(kind).or_default().insert(object.uid().clone(), object.clone());
        self.log(kind, Change::Put(kind, object));
    }

    fn put_if_changed(&mut self, kind: Kind, object: Object) {
        if self.objects.get(&kind).and_then(|objects| objects.get(object.uid())) != Some(&object) {
            self.put_object(kind, object);
        }
    }

    fn remove_object(&mut self, kind: Kind, uid: &Uid) {
        if let Some(lines) = &mut self.untraced_changes {
            lines.push(format!("{uid} is removed"));
        }
        self.objects.entry(kind).or_default().remove(uid);
        self.log(kind, Change::Removed(uid.clone()));
    }

    fn log(&mut self, kind: Kind, change: Change) {
        let log = self.logs.entry(kind).or_default();
        log.changes.push(change);
        log.appended.notify_waiters();
        self.changed.notify_waiters();
        self.changed_at = self.now;
    }
}

fn uids<'a>(pods: impl Iterator<Item = &'a Pod>) -> Vec<Uid> {
    pods.map(|pod| pod.id.uid.clone()).collect()
}

fn describe(object: &Object) -> String {
    let word = |holds: bool, word: &'static str| if holds { word } else { "" };
    match object {
        Object::Node(node) => {
            format!("{} v{} ready={} {:?} {:?}", node.uid, node.version, node.ready, node.marks, node.delays)
        }
        Object::Pod(pod) => format!(
            "{} v{} on {} {:?}{}{}{}",
            pod.id.uid,
            pod.version,
            pod.node.as_deref().unwrap_or("no node"),
            pod.phase,
            word(pod.ready_since.is_some(), " ready"),
            word(pod.is_terminating(), " terminating"),
            pod.detachment
                .as_ref()
                .map(|detachment| format!(" {:?} serving={}", detachment.stage, detachment.annotation.serving))
                .unwrap_or_default(),
        ),
        Object::Budget(budget) => {
            format!(
                "{} allows {}: {} healthy, {} desired{}",
                budget.uid,
                budget.allowed,
                budget.healthy,
                budget.desired,
                word(budget.stale, ", stale")
            )
        }
        Object::Workload(workload) => {
            format!(
                "{} {:?} of {}, surge {} {:?}",
                workload.id.uid, workload.id.kind, workload.replicas, workload.max_surge, workload.failure
            )
        }
        Object::Job(job) => format!("{} has retries {:?}", job.uid, job.retries),
        Object::Lease(lease) => format!("{} is held by {:?}", lease.uid, lease.holder),
        other => other.uid().to_string(),
    }
}
