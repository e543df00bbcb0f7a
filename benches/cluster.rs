//! An in-memory cluster. It needs a few bytes for each pod and allocates them at the start, so any growth in memory is
//! the planner's.
//!
//! The apps are Deployments of 2 to 30 replicas. Replacements start on spare nodes, one for every ten drained nodes.

use std::collections::{BTreeSet, HashMap, HashSet};

use ebbtide::domain::{
    call::{Action, CallResult, Inspection, Operation},
    marks::{DetachAnnotation, DetachStage, Detachment, HASH_LABEL, Marks},
    names::NodeName,
    snapshot::{Change, Kind, Node, Object, Pod, PodPhase, Version},
};
use jiff::{SignedDuration, Timestamp};

use crate::objects::{self, Category, DAEMONS, number_in, stable_hash};

pub const PODS_ON_A_NODE: usize = 30;
const REPLICAS: [usize; 5] = [2, 3, 5, 10, 30];

struct App {
    replicas: usize,
    healthy: usize,
    version: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum PodStage {
    Absent,
    Starting,
    Serving,
    Stopping(Timestamp),
}

/// A pod on a node that is drained, and its replacement.
struct PodPair {
    app: usize,
    node: usize,
    old: PodStage,
    new: PodStage,
    version: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Started(usize),
    Stopped(usize),
}

pub struct Cluster {
    apps: Vec<App>,
    replicas: Vec<PodPair>,
    /// For each node: its marks and its version.
    marks: Vec<(Marks, u32)>,
    /// For each drained node: its number, and the numbers of its pods.
    pods_by_node: HashMap<NodeName, (usize, Vec<usize>)>,
    detach_annotations: HashMap<usize, DetachAnnotation>,
    due: BTreeSet<(Timestamp, Due)>,
    /// What the watches have not delivered yet.
    pub changes: Vec<Change>,
}

fn version(count: u32) -> Version {
    (100_000_000 + count).to_string().into()
}

impl Cluster {
    pub fn new(nodes: usize) -> Self {
        let pods = nodes * (PODS_ON_A_NODE - DAEMONS.len());
        let (mut apps, mut replicas) = (Vec::new(), Vec::with_capacity(pods));
        let mut pods_by_node: HashMap<_, _> =
            (0..nodes).map(|number| (objects::node_name(number), (number, Vec::new()))).collect();
        while replicas.len() < pods {
            let count = REPLICAS[apps.len() % REPLICAS.len()].min(pods - replicas.len());
            for number in replicas.len()..replicas.len() + count {
                let node = (stable_hash(Category::Pod, number) >> 20) as usize % nodes;
                pods_by_node.entry(objects::node_name(node)).or_default().1.push(number);
                replicas.push(PodPair {
                    app: apps.len(),
                    node,
                    old: PodStage::Serving,
                    new: PodStage::Absent,
                    version: 0,
                });
            }
            apps.push(App { replicas: count, healthy: count, version: 0 });
        }
        let marks = vec![(Marks::default(), 0); nodes + nodes.div_ceil(10)];
        Self {
            apps,
            replicas,
            marks,
            pods_by_node,
            detach_annotations: HashMap::new(),
            due: BTreeSet::new(),
            changes: Vec::new(),
        }
    }

    /// Lists every kind, as a watch does at its start and after it has broken.
    pub fn list(&self, mut deliver: impl FnMut(Change)) {
        let workloads = |which: usize| {
            let apps = self.apps.iter().enumerate();
            let both = apps.map(|(number, app)| objects::workloads(number, app.replicas));
            both.filter_map(move |both| both.into_iter().nth(which))
                .map(|workload| Object::Workload(Box::new(workload)))
        };
        for &kind in Kind::ALL {
            let all: Box<dyn Iterator<Item = Object>> = match kind {
                Kind::Node => Box::new((0..self.marks.len()).map(|number| Object::Node(Box::new(self.node(number))))),
                Kind::Pod => {
                    let apps = (0..self.replicas.len())
                        .flat_map(|number| [self.old(number), self.replacement(number)])
                        .flatten();
                    let daemons = (0..self.pods_by_node.len()).flat_map(daemons);
                    Box::new(apps.chain(daemons).map(|pod| Object::Pod(Box::new(pod))))
                }
                Kind::Budget => Box::new((0..self.apps.len()).filter_map(|number| self.budget(number))),
                Kind::Deployment => Box::new(workloads(0)),
                Kind::ReplicaSet => Box::new(workloads(1)),
                _ => Box::new(std::iter::empty()),
            };
            let mut present = HashSet::new();
            for object in all {
                present.insert(object.uid().clone());
                deliver(Change::Put(kind, object));
            }
            deliver(Change::Listed(kind, present));
            deliver(Change::Watching(kind));
        }
    }

    pub fn perform(&mut self, action: Action, now: Timestamp) -> CallResult {
        match action {
            Action::Inspect(name) => {
                let (node, pods_by_node) = &self.pods_by_node[&name];
                let pods = pods_by_node.iter().filter_map(|number| self.old(*number)).chain(daemons(*node)).collect();
                return CallResult::Inspected(Box::new(Inspection { node: Some(self.node(*node)), pods }));
            }
            Action::Change(Operation::Mark { node, marks }) => {
                let number = number_in(&node.uid);
                self.marks[number] = (marks, self.marks[number].1 + 1);
                self.changes.push(Change::Put(Kind::Node, Object::Node(Box::new(self.node(number)))));
            }
            Action::Change(Operation::Evict { pod, .. }) => return self.evict(number_in(&pod.uid), now),
            Action::Change(Operation::Detach { pod, annotation, .. }) => {
                let number = number_in(&pod.uid);
                self.detach_annotations.insert(number, annotation);
                self.replace(number, now);
            }
            other => panic!("a healthy drain does not ask for {other:?}"),
        }
        CallResult::Done
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.due.first().map(|(time, _)| *time)
    }

    pub fn advance(&mut self, now: Timestamp) {
        while self.next_due().is_some_and(|time| time <= now)
            && let Some((_, due)) = self.due.pop_first()
        {
            match due {
                Due::Started(number) => {
                    self.replicas[number].new = PodStage::Serving;
                    self.publish_pod(self.replacement(number));
                    self.recount(self.replicas[number].app, 1);
                }
                Due::Stopped(number) => {
                    self.replicas[number].old = PodStage::Absent;
                    self.detach_annotations.remove(&number);
                    self.changes.push(Change::Removed(objects::uid(Category::Pod, number)));
                }
            }
        }
    }

    pub fn is_drained(&self) -> bool {
        self.replicas.iter().all(|replica| replica.old == PodStage::Absent)
    }

    fn evict(&mut self, number: usize, now: Timestamp) -> CallResult {
        let PodPair { app, old: PodStage::Serving, .. } = self.replicas[number] else { return CallResult::Gone };
        if matches!(self.budget(app), Some(Object::Budget(budget)) if budget.allowed == 0) {
            return CallResult::NoAllowance("Cannot evict pod as it would violate the pod's disruption budget.".into());
        }
        self.replicas[number].old = PodStage::Stopping(now + SignedDuration::from_secs(30));
        self.due.insert((now + a_few_seconds(Category::Pod, number), Due::Stopped(number)));
        self.replace(number, now);
        self.recount(app, -1);
        CallResult::Done
    }

    /// The pod has left its ReplicaSet, so the ReplicaSet starts a replacement unless it has already started one.
    fn replace(&mut self, number: usize, now: Timestamp) {
        self.replicas[number].version += 1;
        self.publish_pod(self.old(number));
        if self.replicas[number].new == PodStage::Absent {
            self.replicas[number].new = PodStage::Starting;
            self.due
                .insert((now + a_few_seconds(Category::Replacement, number), Due::Started(number)));
            self.publish_pod(self.replacement(number));
        }
    }

    fn publish_pod(&mut self, pod: Option<Pod>) {
        self.changes.extend(pod.map(|pod| Change::Put(Kind::Pod, Object::Pod(Box::new(pod)))));
    }

    fn recount(&mut self, number: usize, change: isize) {
        let app = &mut self.apps[number];
        app.healthy = app.healthy.saturating_add_signed(change);
        app.version += 1;
        self.changes.extend(self.budget(number).map(|budget| Change::Put(Kind::Budget, budget)));
    }

    fn node(&self, number: usize) -> Node {
        let (marks, count) = self.marks[number].clone();
        Node { marks, version: version(count), ..objects::node(number) }
    }

    fn budget(&self, number: usize) -> Option<Object> {
        let app = &self.apps[number];
        let mut budget = objects::budget(number, app.replicas, app.healthy)?;
        budget.version = version(app.version);
        Some(Object::Budget(Box::new(budget)))
    }

    fn old(&self, number: usize) -> Option<Pod> {
        let replica = &self.replicas[number];
        let mut pod = pod_at(replica.old, || objects::pod(Category::Pod, number, replica.app, replica.node))?;
        pod.version = version(replica.version);
        if let Some(annotation) = self.detach_annotations.get(&number).cloned() {
            pod.labels = pod.labels.without(HASH_LABEL);
            pod.owner = Some(objects::deployment(replica.app));
            pod.detachment = Some(Box::new(Detachment { annotation, stage: DetachStage::Detached }));
        }
        Some(pod)
    }

    fn replacement(&self, number: usize) -> Option<Pod> {
        let (replica, drained) = (&self.replicas[number], self.pods_by_node.len());
        let spare = drained + number % (self.marks.len() - drained);
        let pod = pod_at(replica.new, || objects::pod(Category::Replacement, number, replica.app, spare))?;
        Some(Pod { version: version((replica.new == PodStage::Serving).into()), ..pod })
    }
}

fn pod_at(stage: PodStage, running: impl FnOnce() -> Pod) -> Option<Pod> {
    match stage {
        PodStage::Absent => None,
        PodStage::Starting => Some(Pod { phase: PodPhase::Pending, ready_since: None, ..running() }),
        PodStage::Serving => Some(running()),
        PodStage::Stopping(deadline) => Some(Pod { deletion_time: Some(deadline), ..running() }),
    }
}

fn daemons(node: usize) -> impl Iterator<Item = Pod> {
    (0..DAEMONS.len()).map(move |set| objects::daemon(set, node))
}

/// From 2 to 10 seconds, in steps of 10 ms.
fn a_few_seconds(category: Category, number: usize) -> SignedDuration {
    SignedDuration::from_millis(2000 + 10 * ((stable_hash(category, number) >> 40) % 800).cast_signed())
}
