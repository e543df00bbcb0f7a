//! How many Ready pods a budget or a workload can rely on.
//!
//! ```text
//! reliable = ready - being removed - stand-ins - to be scaled down
//! ```
//!
//! - *ready*: the Ready pods in the snapshot.
//! - *being removed*: those that have a debit for an eviction or a deletion, and successors on other drained nodes.
//! - *stand-ins*: replacements that are Ready while the detached pod that they replace still serves. Each pays for
//!   that pod's eviction, so no other pod may go on its account.
//! - *to be scaled down*: what a ReplicaSet has beyond its replicas, as it does after a hand-back.
//!
//! A Ready pod may go if `reliable - 1` is at least what its budget or `keep_serving` requires.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::{
    duration::Duration,
    ledger::debits::Ledger,
    marks::DetachAnnotation,
    names::{NodeName, Uid},
    snapshot::{Budget, Group, OwnerKind, Pod, Snapshot, Workload},
};

/// How far a detached pod's replacement is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplacementStatus {
    NotReady,
    /// The replacement is Ready, and has been so for `minReadySeconds` at this time.
    AvailableAt(Timestamp),
    Available,
}

/// The snapshot's counts, corrected by the ledger's debits. A pod's own debit never counts against that pod.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub snapshot: &'a Snapshot,
    pub ledger: &'a Ledger,
    /// The node whose pods are being decided on.
    pub node: &'a NodeName,
}

impl<'a> Counts<'a> {
    /// Whether `budget` keeps as many reliable pods as it wants, if the Ready `pod` goes.
    pub fn budget_can_spare(self, budget: &Budget, pod: &Pod) -> bool {
        let ready = self.snapshot.group(&budget.uid).ready.len();
        let serving = ready.saturating_sub(self.being_removed(&budget.uid, Some(pod)));
        let kept =
            || self.stand_ins_under(budget) + self.orphans_under(budget, pod) + self.scale_down_under(budget, pod);
        // A detached pod is what the stand-ins are kept for.
        serving > budget.desired && (pod.detached().is_some() || serving > budget.desired + kept())
    }

    /// The reliable pods that `workload` keeps if `pod` goes.
    pub fn reliable_without(self, workload: &Workload, pod: &Pod) -> usize {
        // A pod that no ReplicaSet will adopt is itself the one too many.
        let scale_down = if pod.detachment.is_none() { self.to_be_scaled_down(workload) } else { 0 };
        self.others_serving(workload, pod).saturating_sub(self.stand_ins(workload) + scale_down)
    }

    /// The workload's Ready pods, without `pod` and without those that are being removed.
    pub fn others_serving(self, workload: &Workload, pod: &Pod) -> usize {
        let not_counted = usize::from(pod.is_serving()) + self.being_removed(&workload.id.uid, Some(pod));
        self.ready(workload).saturating_sub(not_counted)
    }

    /// As [`Self::others_serving`], for the pods that `controller` owns directly.
    pub fn others_serving_under(self, controller: &Uid, pod: &Pod) -> usize {
        let ready = &self.snapshot.group(controller).ready;
        let not_counted = usize::from(ready.contains(&pod.id.uid)) + self.being_removed(controller, Some(pod));
        ready.len().saturating_sub(not_counted)
    }

    /// Whether `pod` is the last serving pod of a workload or of a custom controller.
    pub fn is_last(self, pod: &Pod) -> bool {
        pod.is_serving()
            && match (self.snapshot.workload_of(pod), pod.custom_controller()) {
                (Some(workload), _) => self.others_serving(workload, pod) == 0,
                (None, controller) => controller.is_some_and(|owner| self.others_serving_under(&owner.uid, pod) == 0),
            }
    }

    /// Whether another pod of `workload` is detached and has no Ready replacement yet.
    pub fn owes_replacement(self, workload: &Workload, pod: &Pod) -> bool {
        self.changing_owner(workload, pod) + self.detached(&workload.id.uid).count() > self.stand_ins(workload)
    }

    /// Whether `deployment` may run one more pod than it does, as the replacement of `pod`.
    pub fn can_surge(self, deployment: &Workload, pod: &Pod) -> bool {
        let uid = &deployment.id.uid;
        let in_use = self.snapshot.group(uid).detached.len() + self.changing_owner(deployment, pod);
        // An eviction that may still be refused would make `serving_before_detach` too low.
        let is_undecided = self
            .ledger
            .debited_in(uid)
            .any(|other| *other != pod.id.uid && self.ledger.is_removal_undecided(other));
        // A ReplicaSet that deletes a pod just as it is detached misses the deletion, and creates no pod for minutes.
        let attached = |group: &Group| group.ready.len() + group.unready.len() - group.detached.len();
        let is_shrinking = self.snapshot.groups_of(deployment).map(attached).sum::<usize>() > deployment.replicas;
        in_use < deployment.max_surge && !is_undecided && !is_shrinking
    }

    /// How many pods serve, `pod` included. Once that many others are Available, `pod` has been replaced.
    pub fn serving_before_detach(self, deployment: &Workload, pod: &Pod) -> usize {
        let serving = (self.others_serving(deployment, pod) + 1).saturating_sub(self.stand_ins(deployment));
        serving.clamp(1, deployment.replicas.max(1))
    }

    pub fn replacement_status(
        self,
        deployment: &'a Workload,
        pod: &'a Pod,
        annotation: &DetachAnnotation,
        now: Timestamp,
    ) -> ReplacementStatus {
        let Some(spare) = self.others_serving(deployment, pod).checked_sub(serving_target(deployment, annotation))
        else {
            return ReplacementStatus::NotReady;
        };
        if deployment.min_ready == Duration::ZERO {
            return ReplacementStatus::Available;
        }
        let not_available: Vec<Timestamp> = self.not_yet_available(deployment, pod, now).collect();
        match not_available.iter().min() {
            Some(time) if not_available.len() > spare => ReplacementStatus::AvailableAt(*time),
            _ => ReplacementStatus::Available,
        }
    }

    /// When each other Ready pod of `workload` that is still within its `minReadySeconds` will be Available.
    pub fn not_yet_available(
        self,
        workload: &'a Workload,
        pod: &'a Pod,
        now: Timestamp,
    ) -> impl Iterator<Item = Timestamp> {
        let ready = self.snapshot.groups_of(workload).flat_map(|group| &group.ready);
        ready
            .filter(move |uid| **uid != pod.id.uid && !self.ledger.is_removing(uid))
            .filter_map(move |uid| {
                Some(self.snapshot.local_time(self.snapshot.pod(uid)?.ready_since?) + workload.min_ready)
            })
            .filter(move |available_at| *available_at > now)
    }

    fn ready(self, workload: &Workload) -> usize {
        self.snapshot.groups_of(workload).map(|group| group.ready.len()).sum()
    }

    fn being_removed(self, group: &Uid, except: Option<&Pod>) -> usize {
        let others = self.ledger.debited_in(group).filter(|uid| except.is_none_or(|pod| **uid != pod.id.uid));
        let removed =
            others.filter(|uid| self.ledger.is_removing(uid) && self.snapshot.pod(uid).is_some_and(Pod::is_serving));
        let successors = self.ledger.successors.besides(self.node, group);
        removed.count() + successors.filter(|(_, successor)| !self.ledger.is_removing(&successor.pod.uid)).count()
    }

    /// The pods of `deployment` that a patch in flight, or not yet seen, is detaching or handing back.
    fn changing_owner(self, deployment: &Workload, except: &Pod) -> usize {
        let others = self.ledger.debited_in(&deployment.id.uid).filter(|uid| **uid != except.id.uid);
        others
            .filter_map(|uid| self.snapshot.pod(uid))
            .filter(|pod| self.ledger.is_changing_owner(pod))
            .count()
    }

    /// The detached pods of `group` that still serve, and that nobody has asked to evict.
    fn detached(self, group: &Uid) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let staying = self
            .snapshot
            .group(group)
            .detached
            .iter()
            .filter(move |uid| !self.ledger.is_removing(uid));
        staying.filter_map(move |uid| self.snapshot.pod(uid)).filter(|pod| pod.is_serving())
    }

    fn stand_ins(self, deployment: &Workload) -> usize {
        let uid = &deployment.id.uid;
        let targets = self.detached(uid).filter_map(|pod| Some(serving_target(deployment, pod.detached()?)));
        let Some(lowest_target) = targets.min() else { return 0 };
        let serving = self.ready(deployment).saturating_sub(self.being_removed(uid, None));
        serving.saturating_sub(lowest_target).min(self.detached(uid).count())
    }

    fn stand_ins_under(self, budget: &Budget) -> usize {
        let owners: BTreeSet<&Uid> =
            self.detached(&budget.uid).filter_map(|pod| Some(&pod.owner.as_ref()?.uid)).collect();
        owners
            .into_iter()
            .filter_map(|uid| self.snapshot.workload(uid))
            .map(|owner| self.stand_ins(owner))
            .sum()
    }

    /// The pods that were detached from a Deployment that has been deleted since. Each will go, or its replacement will.
    fn orphans_under(self, budget: &Budget, except: &Pod) -> usize {
        let members = &self.snapshot.group(&budget.uid).ready;
        let orphans = self.snapshot.detached_pods().filter(|pod| pod.owner.is_none() && pod.id != except.id);
        orphans
            .filter(|pod| members.contains(&pod.id.uid) && !self.ledger.is_removing(&pod.id.uid))
            .count()
    }

    fn to_be_scaled_down(self, workload: &Workload) -> usize {
        let wanted = match workload.id.kind {
            OwnerKind::Deployment => self.snapshot.replica_sets(&workload.id.uid).map(|set| set.replicas).sum(),
            OwnerKind::ReplicaSet => workload.replicas,
            _ => return 0,
        };
        let attached = |group: &Group| group.ready.len() - group.detached.intersection(&group.ready).count();
        self.snapshot.groups_of(workload).map(attached).sum::<usize>().saturating_sub(wanted)
    }

    /// What is to be scaled down in `pod`'s own workload, and in any workload of `budget` that is taking a pod back.
    fn scale_down_under(self, budget: &Budget, pod: &Pod) -> usize {
        let members = &self.snapshot.group(&budget.uid).ready;
        let returning = self.snapshot.returning_in(&budget.namespace);
        let others = returning.filter(|other| members.contains(&other.id.uid) && other.id != pod.id);
        // A pod that no ReplicaSet will adopt is itself the one too many.
        let pods = others.chain(pod.detachment.is_none().then_some(pod));
        let workloads: BTreeMap<&Uid, &Workload> = pods
            .filter_map(|pod| self.snapshot.workload_of(pod))
            .map(|workload| (&workload.id.uid, workload))
            .collect();
        workloads.into_values().map(|workload| self.to_be_scaled_down(workload)).sum()
    }
}

/// How many other pods have to serve before a detached pod counts as replaced.
fn serving_target(deployment: &Workload, annotation: &DetachAnnotation) -> usize {
    annotation.serving.min(deployment.replicas)
}
