//! Keeps a snapshot's indexes true as its objects change, and notes what each change concerns.

use std::collections::BTreeMap;

use super::{Budget, Kind, Object, OwnerKind, Pod, PodPhase, Preemption, Resources, Snapshot, group::set_member};
use crate::names::{Name, NodeName, Uid};

impl Snapshot {
    pub(super) fn put(&mut self, kind: Kind, mut object: Object) {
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
            // A leader renews its Lease every few seconds.
            (Some(Object::Lease(old)), Object::Lease(new)) => old.holder != new.holder,
            _ => true,
        };
        if let (Some(Object::Node(old)), Object::Node(new)) = (&old, &object)
            && old.ready != new.ready
        {
            self.touch_groups_on(&new.name);
        }
        if old.as_ref() != Some(&object) {
            if let Some(old) = &old {
                self.index(old, false, rematch);
            }
            self.index(&object, true, rematch);
        }
        self.objects.insert(uid, (kind, object));
    }

    pub(super) fn remove(&mut self, uid: &Uid) {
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
                if let Some(hash) = &workload.hash {
                    set_name(&mut self.by_hash, (workload.namespace.clone(), hash.clone()), uid, present);
                }
            }
            Object::Job(_) => {
                self.touched.groups.insert(uid.clone());
            }
            Object::Lease(lease) => {
                if let Some(holder) = lease.holder.as_ref().filter(|_| rematch) {
                    self.leases.set(holder, uid, present);
                    self.touched.affects_all_nodes = true;
                }
            }
            Object::Claim(claim) => self.index_storage((claim.namespace.clone(), claim.name.clone()), uid, present),
            Object::Volume(volume) => self.index_storage((Name::default(), volume.name.clone()), uid, present),
        }
    }

    /// A blocker on another node may say that one of these pods cannot start because `node` is not Ready.
    fn touch_groups_on(&mut self, node: &NodeName) {
        let mut groups = Vec::new();
        for pod in self.pods_on(node) {
            groups.extend(self.budgets_of.get(&pod.id.uid).cloned());
            let controller = self.workload_of(pod).map(|workload| &workload.id).or(pod.replica_of());
            groups.extend(controller.map(|controller| controller.uid.clone()));
        }
        self.touched.groups.extend(groups);
    }

    fn index_storage(&mut self, key: (Name, Name), uid: &Uid, present: bool) {
        set_name(&mut self.storage, key, uid, present);
        self.touched.affects_all_nodes = true;
    }

    fn index_pod(&mut self, pod: &Pod, present: bool, rematch: bool) {
        let uid = &pod.id.uid;
        self.unbound
            .set(&(), uid, present && pod.node.is_none() && pod.phase == PodPhase::Pending);
        if let Some(node) = &pod.node {
            self.on_node.set(node, uid, present);
            self.with_anti_affinity.set(node, uid, present && !pod.anti_affinity().is_empty());
            self.touched.nodes.insert(node.clone());
            self.count_requests(node, pod, present);
        }
        if let Some(detachment) = &pod.detachment {
            self.marked.set(&detachment.annotation.drain, uid, present);
            self.detached.set(&(), uid, present);
            self.returning.set(&pod.id.namespace, uid, present && pod.detached().is_none());
        }
        if let Some(controller) = pod
            .owner
            .as_ref()
            .filter(|owner| matches!(owner.kind, OwnerKind::Job | OwnerKind::Custom))
        {
            self.terminating.set(&controller.uid, uid, present && pod.is_terminating());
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

    fn count_requests(&mut self, node: &NodeName, pod: &Pod, present: bool) {
        if !pod.holds_resources() {
            return;
        }
        let totals =
            if pod.preemption == Preemption::Yields { &mut self.requested_by_yielding } else { &mut self.requested };
        let total = totals.entry(node.clone()).or_default();
        *total = if present { total.with(pod.requests) } else { total.without(pod.requests) };
        if *total == Resources::default() {
            totals.remove(node);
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
