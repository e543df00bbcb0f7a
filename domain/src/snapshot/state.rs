//! The latest known state of a cluster. Only watches and lists write to it, so it never goes back in time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    Attachment, Budget, Group, Kind, Node, Object, OwnerKind, Pod, TrafficSelector, Volume, VolumeClaim, Workload,
    group::set_member, index::Index,
};
use crate::{
    marks::HASH_LABEL,
    names::{DrainId, Name, NodeName, Uid},
    selector::Selector,
};

#[derive(Clone, Debug)]
pub enum Change {
    Put(Kind, Object),
    Removed(Uid),
    /// A list has ended: whatever it did not hold is gone.
    Listed(Kind, HashSet<Uid>),
    /// The watch is open, and nothing has been missed.
    Watching(Kind),
    Broken(Kind, String),
}

/// What the changes since the last step may have affected.
#[derive(Debug, Default)]
pub struct Touched {
    pub nodes: BTreeSet<NodeName>,
    /// Budgets and workloads, whose own state or whose pods changed.
    pub groups: BTreeSet<Uid>,
    /// A Service, a NetworkPolicy or storage changed, which any draining node may depend on.
    pub affects_all_nodes: bool,
}

static NO_PODS: Group = Group::EMPTY;

#[derive(Debug, Default)]
pub struct Snapshot {
    objects: HashMap<Uid, (Kind, Object)>,
    watching: BTreeSet<Kind>,
    broken: BTreeMap<Kind, String>,
    nodes: BTreeMap<NodeName, Uid>,
    /// Claims by namespace and name; volumes by name alone.
    storage: BTreeMap<(Name, Name), Uid>,
    on_node: Index<NodeName>,
    pods_in: Index<Name>,
    budgets_in: Index<Name>,
    budgets_of: Index<Uid>,
    replica_sets: Index<Uid>,
    marked: Index<DrainId>,
    /// The pods that are on their way back to a ReplicaSet, by namespace.
    returning: Index<Name>,
    attachments: Index<NodeName>,
    local_services: Index<Name>,
    /// Not by namespace, because a NetworkPolicy also selects its peers in other namespaces.
    selecting_by_hash: Index<()>,
    /// By the pod that they keep room for. Placeholders are in no other index, so no list or count includes them.
    placeholders: BTreeMap<Uid, Uid>,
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

impl Snapshot {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Put(kind, object) => self.put(kind, object),
            Change::Removed(uid) => self.remove(&uid),
            Change::Listed(kind, present) => {
                let known = self.objects.iter().filter(|(uid, (of, _))| *of == kind && !present.contains(*uid));
                let vanished: BTreeSet<Uid> = known.map(|(uid, _)| uid.clone()).collect();
                for uid in &vanished {
                    self.remove(uid);
                }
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
    getter!(attachment, Attachment, Attachment);
    getter!(traffic_selector, TrafficSelector, TrafficSelector);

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

    /// The workload's own pods, and those of its ReplicaSets.
    pub fn groups_of<'a>(&'a self, workload: &'a Workload) -> impl Iterator<Item = &'a Group> {
        self.replica_sets
            .get(&workload.id.uid)
            .chain([&workload.id.uid])
            .filter_map(|uid| self.groups.get(uid))
    }

    pub fn replica_sets(&self, deployment: &Uid) -> impl Iterator<Item = &Workload> + use<'_> {
        self.replica_sets.get(deployment).filter_map(|uid| self.workload(uid))
    }

    /// The workload that keeps `pod` replicated: its controller, or that controller's Deployment.
    pub fn workload_of(&self, pod: &Pod) -> Option<&Workload> {
        let controller = self.workload(&pod.replica_of()?.uid)?;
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

    /// The names of all volumes that the pod's claims are bound to.
    pub fn volume_names(&self, pod: &Pod) -> Vec<Name> {
        pod.claims
            .iter()
            .chain(&pod.ephemeral_claims)
            .filter_map(|name| self.claim(pod, name)?.volume.clone())
            .collect()
    }

    pub fn attached_volumes(&self, node: &NodeName) -> impl Iterator<Item = &Name> + use<'_> {
        self.attachments
            .get(node)
            .filter_map(|uid| self.attachment(uid))
            .map(|attachment| &attachment.volume)
    }

    /// Whether a load balancer reaches `pod` only through the pod's own node.
    pub fn is_local_backend(&self, pod: &Pod) -> bool {
        let services = self.local_services.get(&pod.id.namespace).filter_map(|uid| self.traffic_selector(uid));
        pod.is_serving()
            && services
                .filter_map(|service| service.local_backends.as_ref())
                .any(|backends| backends.matches(&pod.labels))
    }

    /// Whether a Service, budget or NetworkPolicy would see `pod` differently without its `pod-template-hash`.
    pub fn depends_on_hash(&self, pod: &Pod) -> bool {
        let selectors = self
            .selecting_by_hash
            .get(&())
            .filter_map(|uid| self.traffic_selector(uid))
            .flat_map(|traffic_selector| &traffic_selector.by_hash);
        let budgets = self
            .budgets_in
            .get(&pod.id.namespace)
            .filter_map(|uid| self.budget(uid)?.selector.as_ref());
        let differs =
            |selector: &Selector| selector.matches(&pod.labels) != selector.matches(&pod.labels.without(HASH_LABEL));
        selectors.chain(budgets.filter(|selector| selector.mentions(HASH_LABEL))).any(differs)
    }

    pub fn returning_in(&self, namespace: &Name) -> impl Iterator<Item = &Pod> + use<'_> {
        self.returning.get(namespace).filter_map(|uid| self.pod(uid))
    }

    pub fn placeholder_for(&self, pod: &Uid) -> Option<&Pod> {
        self.pod(self.placeholders.get(pod)?).filter(|placeholder| placeholder.is_live())
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Pod> {
        self.placeholders.values().filter_map(|uid| self.pod(uid))
    }

    /// The drains whose marks are somewhere in the cluster.
    pub fn marking_drains(&self) -> impl Iterator<Item = DrainId> {
        self.marked.keys().copied()
    }

    pub fn has_marks_of(&self, drain: DrainId) -> bool {
        self.marked.get(&drain).next().is_some()
    }

    fn put(&mut self, kind: Kind, mut object: Object) {
        if let Object::Pod(pod) = &mut object {
            let sibling = || self.pod(self.group(&pod.owner.as_ref()?.uid).ready.first()?);
            if let Some(known) = self.pod(&pod.id.uid).or_else(sibling) {
                pod.share_with(known);
            }
            if let Some(node) = pod.node.as_ref().and_then(|name| self.node_named(name)) {
                pod.node = Some(node.name.clone());
            }
        }
        let uid = object.uid().clone();
        let old = self.objects.remove(&uid).map(|(_, old)| old);
        // Matching pods against budgets is the costly part, and most changes leave the matches alone.
        let rematch = match (&old, &object) {
            (Some(Object::Pod(old)), Object::Pod(new)) => {
                old.labels != new.labels || old.placeholder != new.placeholder
            }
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

    /// Adds `object` to the indexes or removes it, and notes which nodes and groups that concerns.
    fn index(&mut self, object: &Object, present: bool, rematch: bool) {
        let uid = object.uid();
        match object {
            Object::Node(node) => {
                set_name(&mut self.nodes, node.name.clone(), uid, present);
                // An earlier drain stays loaded, so that it can release the node as soon as the node returns.
                for drain in node.marks.named_drains() {
                    self.marked.set(&drain, uid, present);
                }
                self.touched.nodes.insert(node.name.clone());
            }
            Object::Pod(pod) => match &pod.placeholder {
                Some(placeholder) => {
                    set_name(&mut self.placeholders, placeholder.pod.clone(), uid, present);
                    self.touched.nodes.extend(self.pod(&placeholder.pod).and_then(|pod| pod.node.clone()));
                }
                None => self.index_pod(pod, present, rematch),
            },
            Object::Attachment(attachment) => {
                self.attachments.set(&attachment.node, uid, present);
                self.touched.nodes.insert(attachment.node.clone());
            }
            Object::TrafficSelector(traffic_selector) => {
                let (is_local, by_hash) =
                    (traffic_selector.local_backends.is_some(), !traffic_selector.by_hash.is_empty());
                self.local_services.set(&traffic_selector.namespace, uid, present && is_local);
                self.selecting_by_hash.set(&(), uid, present && by_hash);
                self.touched.affects_all_nodes |= is_local || by_hash;
            }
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
        set_name(&mut self.storage, key, uid, present);
        self.touched.affects_all_nodes = true;
    }

    fn index_pod(&mut self, pod: &Pod, present: bool, rematch: bool) {
        let uid = &pod.id.uid;
        if let Some(node) = &pod.node {
            self.on_node.set(node, uid, present);
            self.touched.nodes.insert(node.clone());
        }
        if let Some(detachment) = &pod.detachment {
            self.marked.set(&detachment.annotation.drain, uid, present);
            self.returning.set(&pod.id.namespace, uid, present && pod.detached().is_none());
        }
        let mut groups: Vec<Uid> = if rematch && present {
            let budgets = self.budgets_in.get(&pod.id.namespace).filter_map(|uid| self.budget(uid));
            budgets.filter(|budget| selects(budget, pod)).map(|budget| budget.uid.clone()).collect()
        } else {
            self.budgets_of.get(uid).cloned().collect()
        };
        if rematch {
            self.pods_in.set(&pod.id.namespace, uid, present);
            for budget in &groups {
                self.budgets_of.set(uid, budget, present);
            }
        }
        if let Some(owner) = pod.replica_of() {
            groups.push(owner.uid.clone());
            let deployment = self.workload(&owner.uid).and_then(|controller| controller.owner.as_ref());
            self.touched.groups.extend(deployment.map(|deployment| deployment.uid.clone()));
        }
        for group in groups {
            set_member(&mut self.groups, &group, pod, present);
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
                set_member(&mut self.groups, &budget.uid, pod, present);
                self.touched.nodes.extend(pod.node.clone());
            }
        }
    }
}

/// In a relist, a new object arrives before the old one of the same name is known to be gone. Removing the old one must
/// not remove the name.
fn set_name<K: Ord>(names: &mut BTreeMap<K, Uid>, name: K, uid: &Uid, present: bool) {
    if present {
        names.insert(name, uid.clone());
    } else if names.get(&name) == Some(uid) {
        names.remove(&name);
    }
}

fn selects(budget: &Budget, pod: &Pod) -> bool {
    budget.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
}
