//! A cluster with just enough of Kubernetes to carry a drain. The end-to-end tests show what the real one does.

mod api;
mod controllers;

use std::collections::BTreeMap;

pub use api::CallKind;
use jiff::Timestamp;

use super::{App, Disk, NAMESPACE, Pdb, START, at, label_in};
use crate::{
    duration::Duration,
    marks::HASH_LABEL,
    names::{Name, NodeName, PodRef, Uid},
    snapshot::{
        HOSTNAME_LABEL, Job, Kind, Node, NodeAffinity, Object, Owner, OwnerKind, Pod, PodPhase, Resources, Version,
        Volume, VolumeClaim, Workload,
    },
};

pub type Objects = BTreeMap<Uid, (Kind, Object)>;

/// What a kubelet leaves undone for an app's pods, until the test lifts the hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Start,
    Stop,
}

pub struct AppPod {
    /// None for a placeholder.
    pub app: Option<Name>,
    pub pod: Pod,
    /// When its kubelet will have started or stopped it.
    pub due: Option<Timestamp>,
}

pub struct Cluster {
    pub now: Timestamp,
    pub nodes: BTreeMap<NodeName, Node>,
    pub apps: BTreeMap<Name, App>,
    /// With the name of their app, oldest first.
    pub workloads: Vec<(Name, Workload)>,
    pub pods: Vec<AppPod>,
    pub budgets: BTreeMap<Name, Pdb>,
    /// Objects that no controller here acts on.
    pub others: Objects,
    /// A quota: no controller creates a pod past this many.
    pub pod_limit: usize,
    /// Admission refuses every new pod with this message.
    pub pod_refusal: Option<&'static str>,
    pub fewest_serving: BTreeMap<Name, usize>,
    pods_created: BTreeMap<Name, usize>,
    serial: u64,
}

impl Cluster {
    pub fn new() -> Self {
        Self {
            now: START,
            nodes: BTreeMap::new(),
            apps: BTreeMap::new(),
            workloads: Vec::new(),
            pods: Vec::new(),
            budgets: BTreeMap::new(),
            others: Objects::new(),
            pod_limit: usize::MAX,
            pod_refusal: None,
            fewest_serving: BTreeMap::new(),
            pods_created: BTreeMap::new(),
            serial: 0,
        }
    }

    /// What a list of every kind returns.
    pub fn objects(&self) -> Objects {
        let nodes = self.nodes.values().map(|node| (Kind::Node, Object::Node(node.clone().into())));
        let pods = self.pods.iter().map(|entry| (Kind::Pod, Object::Pod(entry.pod.clone().into())));
        let budgets = self.budgets.values().map(|pdb| (Kind::Budget, Object::Budget(pdb.budget.clone().into())));
        let watched = self.workloads.iter().filter(|(_, workload)| workload.id.kind.is_workload());
        let workloads = watched.map(|(_, workload)| {
            let kind = match workload.id.kind {
                OwnerKind::Deployment => Kind::Deployment,
                OwnerKind::StatefulSet => Kind::StatefulSet,
                OwnerKind::ReplicationController => Kind::ReplicationController,
                _ => Kind::ReplicaSet,
            };
            (kind, Object::Workload(workload.clone().into()))
        });
        let all = nodes.chain(pods).chain(budgets).chain(workloads).chain(self.others.values().cloned());
        all.map(|(kind, object)| (object.uid().clone(), (kind, object))).collect()
    }

    pub fn put(&mut self, kind: Kind, object: Object) {
        self.others.insert(object.uid().clone(), (kind, object));
    }

    pub fn add_node(&mut self, name: &str) {
        let version = self.next_version();
        let node = Node {
            name: name.into(),
            uid: format!("Node/{name}/{version}").into(),
            version,
            labels: [(HOSTNAME_LABEL, name)].into_iter().collect(),
            ready: true,
            allocatable: Resources { millicores: 32_000, ..Resources::default() },
            ..Node::default()
        };
        self.nodes.insert(name.into(), node);
    }

    /// Adds the app with all its pods running.
    pub fn add_app(&mut self, app: App) {
        let name = app.name.clone();
        self.apps.insert(name.clone(), app.clone());
        for node in &app.nodes {
            if !self.nodes.contains_key(node) {
                self.add_node(node);
            }
        }
        if let Some(disk) = app.disk {
            self.add_volume(app.volume_name(), disk);
        }
        if let Some(retries) = app.retries {
            let job = Job { uid: app.controller.id.uid.clone(), node: app.controller.node.clone(), retries };
            self.put(Kind::Job, Object::Job(job.into()));
        }
        if app.is_recreated {
            self.workloads.push((name.clone(), app.controller.clone()));
        }
        let controller = match app.controller.id.kind {
            OwnerKind::Deployment => self.add_replica_set(&name),
            _ => app.controller.clone(),
        };
        for node in app.nodes.iter().cycle().take(controller.replicas) {
            let pod = self.create_pod(&name, &controller);
            pod.node = Some(node.clone());
            pod.phase = PodPhase::Running;
            pod.ready_since = app.starts_ready.then(|| at(-3600));
            pod.started_at = at(-3600) + Duration::seconds(-app.starts_in.as_seconds());
            pod.running_since = Some(pod.started_at);
        }
    }

    /// Adds a ReplicaSet for a new template of the Deployment `app`. Its hash is its number, from 1.
    pub fn add_replica_set(&mut self, app: &Name) -> Workload {
        let workloads: Vec<Workload> = self.workloads_of(app).map(|workload| workload.clone()).collect();
        let deployment = &workloads[0];
        let hash = workloads.len().to_string();
        let name = format!("{app}-set-{hash}");
        let set = Workload {
            id: Owner { kind: OwnerKind::ReplicaSet, uid: format!("ReplicaSet/{name}").into(), name: name.into() },
            owner: Some(deployment.id.clone()),
            hash: Some(hash.into()),
            max_surge: 0,
            ..deployment.clone()
        };
        self.workloads.push((app.clone(), set.clone()));
        set
    }

    /// The app's controller, and then a Deployment's ReplicaSets.
    pub fn workloads_of(&mut self, app: &str) -> impl Iterator<Item = &mut Workload> {
        self.workloads
            .iter_mut()
            .filter(move |(name, _)| **name == *app)
            .map(|(_, workload)| workload)
    }

    fn add_volume(&mut self, name: Name, disk: Disk) {
        let claim = VolumeClaim {
            namespace: NAMESPACE.into(),
            name: name.clone(),
            uid: format!("Claim/{name}").into(),
            volume: Some(name.clone()),
            exclusive: disk != Disk::ReadWriteMany,
        };
        let affinity = match disk {
            Disk::BoundTo(label, value) => NodeAffinity(vec![label_in(label, &[value])]),
            _ => NodeAffinity::default(),
        };
        let volume = Volume { uid: format!("Volume/{name}").into(), name, host_path: disk == Disk::HostPath, affinity };
        self.put(Kind::Claim, Object::Claim(claim.into()));
        self.put(Kind::Volume, Object::Volume(volume.into()));
    }

    fn create_pod(&mut self, app: &Name, controller: &Workload) -> &mut Pod {
        let version = self.next_version();
        let name = self.next_pod_name(app);
        let spec = &self.apps[app];
        let mut pod = Pod {
            id: PodRef { namespace: NAMESPACE.into(), uid: format!("Pod/{name}/{version}").into(), name: name.into() },
            version,
            started_at: self.now,
            owner: (!spec.is_bare).then(|| controller.id.clone()),
            ..spec.template.clone()
        };
        if let Some(hash) = &controller.hash {
            pod.labels = pod.labels.with(HASH_LABEL, hash.clone());
        }
        &mut self.pods.push_mut(AppPod { app: Some(app.clone()), pod, due: None }).pod
    }

    fn next_pod_name(&mut self, app: &Name) -> String {
        let kind = self.apps[app].controller.id.kind;
        if !kind.is_workload() && self.apps[app].controller.replicas == 1 {
            return app.to_string();
        }
        let created = self.pods_created.entry(app.clone()).or_default();
        let first = if kind == OwnerKind::StatefulSet { 0 } else { *created };
        *created += 1;
        (first..)
            .map(|number| format!("{app}-{number}"))
            .find(|name| self.find_pod(name).is_none())
            .unwrap()
    }

    pub fn find_pod(&self, name: &str) -> Option<&Pod> {
        self.all_pods().find(|pod| *pod.id.name == *name)
    }

    pub fn all_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().map(|entry| &entry.pod)
    }

    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.all_pods().filter(move |pod| pod.node.as_deref() == Some(node))
    }

    pub fn pods_of(&self, app: &str) -> impl Iterator<Item = &Pod> {
        self.pods
            .iter()
            .filter(move |entry| entry.app.as_deref() == Some(app))
            .map(|entry| &entry.pod)
    }

    #[track_caller]
    pub fn edit_pod(&mut self, name: &str, change: impl FnOnce(&mut Pod)) {
        let version = self.next_version();
        let pod = &mut self.entry(name).pod;
        change(pod);
        pod.version = version;
    }

    #[track_caller]
    pub fn edit_node(&mut self, name: &str, change: impl FnOnce(&mut Node)) {
        let version = self.next_version();
        let node = self.nodes.get_mut(name).expect("the cluster has no such node");
        change(node);
        node.version = version;
    }

    #[track_caller]
    fn entry(&mut self, name: &str) -> &mut AppPod {
        self.pods
            .iter_mut()
            .find(|entry| *entry.pod.id.name == *name)
            .expect("the cluster has no such pod")
    }

    /// Padded, so that UIDs sort in the order of creation.
    fn next_version(&mut self) -> Version {
        self.serial += 1;
        format!("{:05}", self.serial).into()
    }
}
