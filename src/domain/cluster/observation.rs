//! The latest known state of a cluster. Only watches and lists write to it, so it never goes back in time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Budget, Kind, Node, Object, OwnerKind, Pod, Volume, VolumeClaim, Workload};
use crate::domain::names::{DrainId, Name, NodeName, Uid};

#[derive(Clone, Debug)]
pub enum Change {
    Put(Kind, Object),
    Removed(Kind, Uid),
    /// A list has ended: whatever it did not hold is gone.
    Listed(Kind, HashSet<Uid>),
    /// The watch is open, and nothing has been missed.
    Watching(Kind),
    Broken(Kind, String),
}

/// What a run of changes may have affected.
#[derive(Debug, Default)]
pub struct Touched {
    pub nodes: BTreeSet<NodeName>,
    /// Budgets and workloads, whose own state or whose pods changed.
    pub groups: BTreeSet<Uid>,
    /// Something changed that any node being drained may depend on.
    pub surroundings: bool,
}

/// The live pods of one controller or one budget.
#[derive(Debug, Default)]
pub struct Group {
    pub ready: BTreeSet<Uid>,
    pub unready: BTreeSet<Uid>,
}

static NO_PODS: Group = Group { ready: BTreeSet::new(), unready: BTreeSet::new() };

/// Sets of UIDs by key, which forgets the keys whose set is empty.
#[derive(Debug)]
struct Index<K>(HashMap<K, BTreeSet<Uid>>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Clone + Eq + std::hash::Hash> Index<K> {
    fn set(&mut self, key: &K, uid: &Uid, present: bool) {
        if present {
            self.0.entry(key.clone()).or_default().insert(uid.clone());
        } else if self.0.get_mut(key).is_some_and(|uids| uids.remove(uid) && uids.is_empty()) {
            self.0.remove(key);
        }
    }

    fn get(&self, key: &K) -> impl Iterator<Item = &Uid> + use<'_, K> {
        self.0.get(key).into_iter().flatten()
    }
}

#[derive(Debug, Default)]
pub struct Observation {
    objects: HashMap<Uid, (Kind, Object)>,
    watching: BTreeSet<Kind>,
    broken: BTreeMap<Kind, String>,
    nodes: BTreeMap<NodeName, Uid>,
    /// Claims by namespace and name; volumes by name alone.
    storage: HashMap<(Name, Name), Uid>,
    on_node: Index<NodeName>,
    pods_in: Index<Name>,
    budgets_in: Index<Name>,
    budgets_of: Index<Uid>,
    replica_sets: Index<Uid>,
    marked: Index<DrainId>,
    groups: HashMap<Uid, Group>,
    touched: Touched,
}

macro_rules! getter {
    ($name:ident, $variant:ident, $type:ty) => {
        pub fn $name(&self, uid: &Uid) -> Option<&$type> {
            match self.objects.get(uid) {
                Some((_, Object::$variant(found))) => Some(found),
                _ => None,
            }
        }
    };
}

impl Observation {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Put(kind, object) => self.put(kind, object),
            Change::Removed(_, uid) => self.remove(&uid),
            Change::Listed(kind, present) => {
                let known = self.objects.iter().filter(|(uid, (of, _))| *of == kind && !present.contains(*uid));
                let vanished: BTreeSet<Uid> = known.map(|(uid, _)| uid.clone()).collect();
                vanished.iter().for_each(|uid| self.remove(uid));
            }
            Change::Watching(kind) => {
                self.broken.remove(&kind);
                self.watching.insert(kind);
            }
            Change::Broken(kind, message) => {
                self.watching.remove(&kind);
                self.broken.insert(kind, message);
            }
        }
    }

    pub fn take_touched(&mut self) -> Touched {
        std::mem::take(&mut self.touched)
    }

    /// Whether every kind is being watched. Until then, what is absent here may still exist.
    pub fn is_current(&self) -> bool {
        self.watching.len() == Kind::ALL.len()
    }

    pub fn problem(&self) -> Option<&str> {
        self.broken.values().next().map(String::as_str)
    }

    getter!(node, Node, Node);
    getter!(pod, Pod, Pod);
    getter!(budget, Budget, Budget);
    getter!(workload, Workload, Workload);
    getter!(claim_by_uid, Claim, VolumeClaim);
    getter!(volume_by_uid, Volume, Volume);

    pub fn node_named(&self, name: &str) -> Option<&Node> {
        self.node(self.nodes.get(name)?)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter_map(|uid| self.node(uid))
    }

    pub fn pods_on(&self, node: &NodeName) -> impl Iterator<Item = &Pod> + use<'_> {
        self.on_node.get(node).filter_map(|uid| self.pod(uid))
    }

    pub fn budgets_of(&self, pod: &Pod) -> impl Iterator<Item = &Budget> + use<'_> {
        self.budgets_of.get(&pod.id.uid).filter_map(|uid| self.budget(uid))
    }

    pub fn group(&self, uid: &Uid) -> &Group {
        self.groups.get(uid).unwrap_or(&NO_PODS)
    }

    pub fn replica_sets(&self, deployment: &Uid) -> impl Iterator<Item = &Workload> + use<'_> {
        self.replica_sets.get(deployment).filter_map(|uid| self.workload(uid))
    }

    /// The workload that keeps `pod` replicated: its controller, or that controller's Deployment.
    pub fn workload_of(&self, pod: &Pod) -> Option<&Workload> {
        let controller = self.workload(&pod.owner.as_ref()?.uid)?;
        match &controller.owner {
            Some(owner) if owner.kind == OwnerKind::Deployment => self.workload(&owner.uid),
            _ => Some(controller),
        }
    }

    pub fn claim(&self, pod: &Pod, name: &Name) -> Option<&VolumeClaim> {
        self.claim_by_uid(self.storage.get(&(pod.id.namespace.clone(), name.clone()))?)
    }

    pub fn volumes_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Volume> {
        let names = pod.claims.iter().filter_map(|name| self.claim(pod, name)?.volume.clone());
        names.filter_map(|name| self.volume_by_uid(self.storage.get(&(Name::default(), name))?))
    }

    /// The drains whose marks are somewhere in the cluster.
    pub fn marking_drains(&self) -> impl Iterator<Item = DrainId> {
        self.marked.0.keys().copied()
    }

    pub fn bears_marks_of(&self, drain: DrainId) -> bool {
        self.marked.0.contains_key(&drain)
    }

    fn put(&mut self, kind: Kind, object: Object) {
        let uid = object.uid().clone();
        let old = self.objects.remove(&uid).map(|(_, old)| old);
        // Matching pods against budgets is the costly part, and most changes leave the matches alone.
        let rematch = match (&old, &object) {
            (Some(Object::Pod(old)), Object::Pod(new)) => old.labels != new.labels,
            (Some(Object::Budget(old)), Object::Budget(new)) => old.selector != new.selector,
            _ => true,
        };
        if old.as_ref() != Some(&object) {
            if let Some(old) = &old {
                self.index(old, false, rematch);
            }
            self.index(&object, true, rematch);
        }
        self.objects.insert(uid, (kind, object));
    }

    fn remove(&mut self, uid: &Uid) {
        if let Some((_, old)) = self.objects.remove(uid) {
            self.index(&old, false, true);
        }
    }

    /// Enters `object` into the indexes or takes it out, and notes what that touches.
    fn index(&mut self, object: &Object, present: bool, rematch: bool) {
        let uid = object.uid();
        match object {
            Object::Node(node) => {
                // On a relist, a namesake arrives before its predecessor is known to be gone.
                if present {
                    self.nodes.insert(node.name.clone(), uid.clone());
                } else if self.nodes.get(&node.name) == Some(uid) {
                    self.nodes.remove(&node.name);
                }
                if let Some(drain) = node.marks.claimed_by() {
                    self.marked.set(&drain, uid, present);
                }
                self.touched.nodes.insert(node.name.clone());
            }
            Object::Pod(pod) => self.index_pod(pod, present, rematch),
            Object::Budget(budget) => {
                self.touched.groups.insert(uid.clone());
                if rematch {
                    self.match_budget(budget, present);
                }
            }
            Object::Workload(workload) => {
                self.touched.groups.insert(uid.clone());
                if let Some(owner) = &workload.owner {
                    self.replica_sets.set(&owner.uid, uid, present);
                    self.touched.groups.insert(owner.uid.clone());
                }
            }
            Object::Claim(claim) => self.index_storage((claim.namespace.clone(), claim.name.clone()), uid, present),
            Object::Volume(volume) => self.index_storage((Name::default(), volume.name.clone()), uid, present),
        }
    }

    fn index_storage(&mut self, key: (Name, Name), uid: &Uid, present: bool) {
        if present {
            self.storage.insert(key, uid.clone());
        } else if self.storage.get(&key) == Some(uid) {
            self.storage.remove(&key);
        }
        self.touched.surroundings = true;
    }

    fn index_pod(&mut self, pod: &Pod, present: bool, rematch: bool) {
        let uid = &pod.id.uid;
        if let Some(node) = &pod.node {
            self.on_node.set(node, uid, present);
            self.touched.nodes.insert(node.clone());
        }
        let mut groups: Vec<Uid> = if rematch && present {
            let budgets = self.budgets_in.get(&pod.id.namespace).filter_map(|uid| self.budget(uid));
            budgets.filter(|budget| selects(budget, pod)).map(|budget| budget.uid.clone()).collect()
        } else {
            self.budgets_of.get(uid).cloned().collect()
        };
        if rematch {
            self.pods_in.set(&pod.id.namespace, uid, present);
            groups.iter().for_each(|budget| self.budgets_of.set(uid, budget, present));
        }
        if let Some(owner) = &pod.owner {
            groups.push(owner.uid.clone());
            let deployment = self.workload(&owner.uid).and_then(|controller| controller.owner.as_ref());
            self.touched.groups.extend(deployment.map(|deployment| deployment.uid.clone()));
        }
        for group in groups {
            enrol(&mut self.groups, &group, pod, present);
            self.touched.groups.insert(group);
        }
    }

    fn match_budget(&mut self, budget: &Budget, present: bool) {
        self.budgets_in.set(&budget.namespace, &budget.uid, present);
        for uid in self.pods_in.get(&budget.namespace) {
            if let Some((_, Object::Pod(pod))) = self.objects.get(uid)
                && selects(budget, pod)
            {
                self.budgets_of.set(uid, &budget.uid, present);
                enrol(&mut self.groups, &budget.uid, pod, present);
                self.touched.nodes.extend(pod.node.clone());
            }
        }
    }
}

fn selects(budget: &Budget, pod: &Pod) -> bool {
    budget.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
}

fn enrol(groups: &mut HashMap<Uid, Group>, key: &Uid, pod: &Pod, present: bool) {
    if !pod.is_live() {
        return;
    }
    let group = groups.entry(key.clone()).or_default();
    let members = if pod.is_serving() { &mut group.ready } else { &mut group.unready };
    if present {
        members.insert(pod.id.uid.clone());
    } else if members.remove(&pod.id.uid) && group.ready.is_empty() && group.unready.is_empty() {
        groups.remove(key);
    }
}
