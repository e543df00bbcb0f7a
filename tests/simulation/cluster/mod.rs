//! A Kubernetes cluster in memory: its objects, and an ordered log of changes for each kind.

mod api;
mod app;
mod budgets;
mod controllers;
mod nodes;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub use app::{App, app_of};
pub use budgets::{Limit, Pdb};
use ebbtide::domain::{
    names::{Name, NodeName, Uid},
    snapshot::{Change, HOSTNAME_LABEL, Kind, Node, Object, Pod, Resources, Workload},
};
use jiff::Timestamp;
use tokio::sync::Notify;

use crate::{dice::Dice, world::START};

pub const NAMESPACE: &str = "shop";

#[derive(Default)]
pub struct Log {
    pub changes: Vec<Change>,
    pub grown: Arc<Notify>,
}

#[derive(Default)]
pub struct Cluster {
    pub now: Timestamp,
    pub nodes: BTreeMap<NodeName, Node>,
    pub pods: BTreeMap<Uid, Pod>,
    pub apps: BTreeMap<Name, App>,
    pub budgets: BTreeMap<Name, Pdb>,
    pub workloads: BTreeMap<Uid, Workload>,
    /// The latest of every object, as a list would give it.
    objects: BTreeMap<Kind, BTreeMap<Uid, Object>>,
    pub logs: BTreeMap<Kind, Log>,
    pub changed: Arc<Notify>,
    pub changed_at: Timestamp,
    /// Where the scheduler has decided to put a pod. It binds it later, whatever has become of the node.
    placements: BTreeMap<Uid, NodeName>,
    /// When a kubelet takes its next step with a pod.
    steps: BTreeMap<Uid, Timestamp>,
    /// When each app last lost a pod, or changed its needs, in a way that no ledger could have counted.
    pub upsets: BTreeMap<Name, Timestamp>,
    pub diary: Option<Vec<String>>,
    serial: u64,
}

impl Cluster {
    /// Lets the controllers bring up what has been added, long before the run starts.
    pub fn warm_up(&mut self, dice: &mut Dice) {
        while self.reconcile(dice).is_some() || self.changed_at == self.now {
            self.now += Duration::from_secs(60);
        }
        self.count_budgets();
        self.logs.clear();
        self.now = START;
    }

    pub fn list(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn add_node(&mut self, name: &str, zone: &str, room: u64) {
        let node = Node {
            name: name.into(),
            uid: self.uid(name),
            labels: [(HOSTNAME_LABEL, name), ("zone", zone)].into_iter().collect(),
            ready: true,
            allocatable: Resources { pods: room, ..Resources::default() },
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
            self.withdraw(Kind::Node, &node.uid);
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

    pub fn serving(&self, app: &Name) -> usize {
        self.pods_of(app).filter(|pod| pod.is_serving()).count()
    }

    pub fn upset(&mut self, app: &Name) {
        self.upsets.insert(app.clone(), self.now);
    }

    pub fn upset_by_loss_of(&mut self, pod: &Uid) {
        if let Some(app) = self.pods.get(pod).and_then(app_of).cloned() {
            self.upset(&app);
        }
    }

    pub fn describe(&self) -> Vec<String> {
        self.objects.values().flat_map(BTreeMap::values).map(describe).collect()
    }

    /// It starts with the name, so that a trace can be read.
    fn uid(&mut self, name: &str) -> Uid {
        format!("{name}#{}", self.version()).into()
    }

    fn version(&mut self) -> Name {
        self.serial += 1;
        self.serial.to_string().into()
    }

    fn put_node(&mut self, mut node: Node) {
        node.version = self.version();
        self.publish(Kind::Node, Object::Node(Box::new(node.clone())));
        self.nodes.insert(node.name.clone(), node);
    }

    fn put_pod(&mut self, mut pod: Pod) {
        pod.version = self.version();
        self.publish(Kind::Pod, Object::Pod(Box::new(pod.clone())));
        self.pods.insert(pod.id.uid.clone(), pod);
    }

    pub fn remove_pod(&mut self, uid: &Uid) {
        self.pods.remove(uid);
        self.steps.remove(uid);
        self.placements.remove(uid);
        self.withdraw(Kind::Pod, uid);
    }

    pub fn publish(&mut self, kind: Kind, object: Object) {
        self.diary.iter_mut().for_each(|diary| diary.push(describe(&object)));
        self.objects.entry(kind).or_default().insert(object.uid().clone(), object.clone());
        self.log(kind, Change::Put(kind, object));
    }

    fn withdraw(&mut self, kind: Kind, uid: &Uid) {
        self.diary.iter_mut().for_each(|diary| diary.push(format!("{uid} is removed")));
        self.objects.entry(kind).or_default().remove(uid);
        self.log(kind, Change::Removed(uid.clone()));
    }

    fn log(&mut self, kind: Kind, change: Change) {
        let log = self.logs.entry(kind).or_default();
        log.changes.push(change);
        log.grown.notify_waiters();
        self.changed.notify_waiters();
        self.changed_at = self.now;
    }
}

fn describe(object: &Object) -> String {
    let word = |holds: bool, word: &'static str| if holds { word } else { "" };
    match object {
        Object::Node(it) => format!("{} v{} ready={} {:?} {:?}", it.uid, it.version, it.ready, it.marks, it.delays),
        Object::Pod(it) => format!(
            "{} v{} on {} {:?}{}{}{}",
            it.id.uid,
            it.version,
            it.node.as_deref().unwrap_or("no node"),
            it.phase,
            word(it.ready_since.is_some(), " ready"),
            word(it.is_terminating(), " terminating"),
            it.detachment
                .as_ref()
                .map(|it| format!(" {:?} serving={}", it.stage, it.note.serving))
                .unwrap_or_default(),
        ),
        Object::Budget(it) => {
            format!(
                "{} allows {}: {} healthy, {} desired{}",
                it.uid,
                it.allowed,
                it.healthy,
                it.desired,
                word(it.stale, ", stale")
            )
        }
        Object::Workload(it) => {
            format!("{} {:?} of {}, surge {} {:?}", it.id.uid, it.id.kind, it.replicas, it.max_surge, it.failure)
        }
        other => other.uid().to_string(),
    }
}
