//! The latest known state of a cluster. Only watches and lists write to it, so it never goes back in time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::{
    Attachment, Budget, Group, Job, Kind, Lease, Node, Object, OwnerKind, Pod, Resources, TrafficSelector, Volume,
    VolumeClaim, Workload, access::Access, index::Index,
};
use crate::{
    duration::Duration,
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
    /// Ebbtide may not read this optional kind, and goes on as if there were no such object.
    Forbidden(Kind),
    /// How far the server's clock is ahead of the cluster's. Negative if it is behind.
    ClockLead(Duration),
    /// Ebbtide may not patch the pods of this namespace. Only a plan asks, because a drain finds out by trying.
    PodPatchDenied(Name),
}

/// What the changes since the last step may have affected.
#[derive(Debug, Default)]
pub struct Touched {
    pub nodes: BTreeSet<NodeName>,
    /// Budgets and workloads, whose own state or whose pods changed.
    pub groups: BTreeSet<Uid>,
    /// A Service, a NetworkPolicy, storage, a leader or the clock changed, which any draining node may depend on.
    pub affects_all_nodes: bool,
}

static NO_PODS: Group = Group::EMPTY;

#[derive(Debug, Default)]
pub struct Snapshot {
    pub(super) objects: HashMap<Uid, (Kind, Object)>,
    pub(super) access: Access,
    pub(super) nodes: BTreeMap<NodeName, Uid>,
    /// Claims by namespace and name; volumes by name alone.
    pub(super) storage: BTreeMap<(Name, Name), Uid>,
    pub(super) on_node: Index<NodeName>,
    pub(super) with_anti_affinity: Index<NodeName>,
    /// What the pods on each node request together, except those that yield to other pods.
    pub(super) requested: HashMap<NodeName, Resources>,
    pub(super) requested_by_yielding: HashMap<NodeName, Resources>,
    /// The Pending pods that have no node.
    pub(super) unbound: Index<()>,
    pub(super) pods_in: Index<Name>,
    pub(super) budgets_in: Index<Name>,
    pub(super) budgets_of: Index<Uid>,
    pub(super) replica_sets: Index<Uid>,
    /// ReplicaSets, by namespace and `pod-template-hash`.
    pub(super) by_hash: BTreeMap<(Name, Name), Uid>,
    /// By the name of their holder.
    pub(super) leases: Index<Name>,
    /// The terminating pods of each Job and custom controller.
    pub(super) terminating: Index<Uid>,
    /// The pods that have Ebbtide's annotation.
    pub(super) detached: Index<()>,
    pub(super) marked: Index<DrainId>,
    /// The pods that are on their way back to a ReplicaSet, by namespace.
    pub(super) returning: Index<Name>,
    pub(super) attachments: Index<NodeName>,
    pub(super) local_services: Index<Name>,
    /// Not by namespace, because a NetworkPolicy also selects its peers in other namespaces.
    pub(super) selecting_by_hash: Index<()>,
    /// By the pod that they keep room for. Placeholders are in no other index, so no list or count includes them.
    pub(super) placeholders: BTreeMap<Uid, Uid>,
    pub(super) groups: HashMap<Uid, Group>,
    pub(super) touched: Touched,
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
            Change::Listed(kind, present) => self.keep_only(kind, &present),
            Change::Watching(kind) => self.access.set_watching(kind),
            Change::Broken(kind, message) => self.access.set_broken(kind, message),
            Change::Forbidden(kind) => {
                self.keep_only(kind, &HashSet::new());
                self.access.set_forbidden(kind);
            }
            Change::ClockLead(lead) => {
                self.touched.affects_all_nodes |= self.access.clock_lead != lead;
                self.access.clock_lead = lead;
            }
            Change::PodPatchDenied(namespace) => {
                self.access.unpatchable.insert(namespace);
            }
        }
    }

    fn keep_only(&mut self, kind: Kind, present: &HashSet<Uid>) {
        let known = self.objects.iter().filter(|(uid, (of, _))| *of == kind && !present.contains(*uid));
        let vanished: BTreeSet<Uid> = known.map(|(uid, _)| uid.clone()).collect();
        for uid in &vanished {
            self.remove(uid);
        }
    }

    pub fn take_touched(&mut self) -> Touched {
        std::mem::take(&mut self.touched)
    }

    /// Whether every kind is being watched. Until then, what is absent here may still exist.
    pub fn is_current(&self) -> bool {
        self.access.is_current()
    }

    pub fn problem(&self) -> Option<&str> {
        self.access.problem()
    }

    pub fn is_forbidden(&self, kind: Kind) -> bool {
        self.access.forbidden.contains(&kind)
    }

    pub fn may_patch_pods_in(&self, namespace: &Name) -> bool {
        !self.access.unpatchable.contains(namespace)
    }

    /// What the server's clock shows when the cluster's clock shows `time`. A timestamp from the cluster has to pass
    /// through here before it is compared with `now`.
    pub fn local_time(&self, time: Timestamp) -> Timestamp {
        if time == Timestamp::MAX { time } else { time + self.access.clock_lead }
    }

    getter!(node, Node, Node);
    getter!(pod, Pod, Pod);
    getter!(budget, Budget, Budget);
    getter!(workload, Workload, Workload);
    getter!(job, Job, Job);
    getter!(lease, Lease, Lease);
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

    /// Every other node, starting with the next by name. That is likely to be a node of the same kind.
    pub fn nodes_besides<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        let (later, earlier) =
            (self.nodes.range::<NodeName, _>(&node.name..), self.nodes.range::<NodeName, _>(..&node.name));
        later
            .chain(earlier)
            .filter_map(|(_, uid)| self.node(uid))
            .filter(|other| other.name != node.name)
    }

    pub fn pods_on(&self, node: &NodeName) -> impl Iterator<Item = &Pod> + use<'_> {
        self.on_node.get(node).filter_map(|uid| self.pod(uid))
    }

    pub fn pods_of_deleted_nodes(&self) -> impl Iterator<Item = &Pod> {
        self.on_node
            .keys()
            .filter(|name| self.node_named(name).is_none())
            .flat_map(|name| self.pods_on(name))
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

    /// The pods that are not Ready, of the workload or the custom controller that `pod` belongs to.
    pub fn unready_peers<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Pod> {
        let of_workload = self.workload_of(pod).into_iter().flat_map(|workload| self.groups_of(workload));
        let groups = of_workload.chain(pod.custom_controller().map(|controller| self.group(&controller.uid)));
        groups.flat_map(|group| &group.unready).filter_map(|uid| self.pod(uid))
    }

    /// For a Job or a custom controller.
    pub fn terminating_under(&self, controller: &Uid) -> impl Iterator<Item = &Pod> + use<'_> {
        self.terminating.get(controller).filter_map(|uid| self.pod(uid))
    }

    /// The live pods of a custom controller, and those that are shutting down and have no successor yet.
    pub fn member_count(&self, controller: &Uid) -> usize {
        let members = self.group(controller);
        let ends = || self.terminating_under(controller).filter_map(Pod::terminating_since);
        let Some(first_end) = ends().min() else { return members.live_count() };
        let successors = members.live().filter_map(|uid| self.pod(uid)).filter(|pod| pod.started_at >= first_end);
        members.live_count() + ends().count().saturating_sub(successors.count())
    }

    pub fn replica_sets(&self, deployment: &Uid) -> impl Iterator<Item = &Workload> + use<'_> {
        self.replica_sets.get(deployment).filter_map(|uid| self.workload(uid))
    }

    /// The ReplicaSet that a detached pod came from, and that would adopt it again. It may have lost its Deployment.
    pub fn former_replica_set(&self, pod: &Pod) -> Option<&Workload> {
        let hash = pod.detachment.as_ref()?.annotation.hash.clone();
        self.workload(self.by_hash.get(&(pod.id.namespace.clone(), hash))?)
    }

    /// The Leases that name `pod` as their holder. Controllers keep theirs in their own namespace, or in `kube-system`.
    pub fn leases_naming<'a>(&'a self, pod: &Pod) -> impl Iterator<Item = &'a Lease> + use<'a> {
        let namespace = pod.id.namespace.clone();
        let leases = self.leases.get(&pod.id.name).filter_map(|uid| self.lease(uid));
        leases.filter(move |lease| lease.namespace == namespace || &*lease.namespace == "kube-system")
    }

    /// A Lease that `pod` holds, and that has not expired.
    pub fn lease_of(&self, pod: &Pod, now: Timestamp) -> Option<&Lease> {
        self.leases_naming(pod)
            .find(|lease| lease.expires_at.is_none_or(|time| now < self.local_time(time)))
    }

    /// The pods that have Ebbtide's annotation: detached, or on their way back.
    pub fn detached_pods(&self) -> impl Iterator<Item = &Pod> {
        self.detached.get(&()).filter_map(|uid| self.pod(uid))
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
}
