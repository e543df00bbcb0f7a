//! Counts a workload's serving pods, for the rules that no API server enforces.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Clearance, DebitState, Ledger, Purpose};
use crate::{
    amount::Percent,
    blocker::{Cause, Unready},
    detachment::DetachAnnotation,
    duration::Duration,
    names::Uid,
    snapshot::{Group, OwnerKind, Pod, Snapshot, Workload},
};

/// Whether a detached pod has been replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplacementStatus {
    Replaced,
    /// A replacement is Ready, and will be Available then.
    Maturing(Timestamp),
    Lacking,
}

/// A workload's pod that is not Ready, for a blocker to point at.
pub fn unready_of(snapshot: &Snapshot, workload: &Workload) -> Option<Unready> {
    Unready::among(
        snapshot
            .groups_of(workload)
            .flat_map(|group| &group.unready)
            .filter_map(|uid| snapshot.pod(uid)),
    )
}

impl Ledger {
    /// For a serving pod that no PodDisruptionBudget covers.
    pub(super) fn without_budget(&self, snapshot: &Snapshot, pod: &Pod, keep_serving: Percent) -> Clearance {
        let Some(workload) = snapshot
            .workload_of(pod)
            .filter(|_| keep_serving != Percent::NONE && pod.detached().is_none())
        else {
            return Clearance::Go;
        };
        let needed = match workload.id.kind {
            OwnerKind::StatefulSet => workload.replicas.saturating_sub(1),
            _ => keep_serving.of(workload.replicas),
        };
        let spoken_for =
            self.surplus(snapshot, workload) + if pod.detachment.is_none() { excess(snapshot, workload) } else { 0 };
        let others = self.others_serving(snapshot, workload, pod).saturating_sub(spoken_for);
        if others >= needed {
            return Clearance::Go;
        }
        Clearance::Exhausted(Cause::KeepServing {
            workload: workload.into(),
            serving: others + 1,
            needed,
            unready: unready_of(snapshot, workload),
        })
    }

    /// The workload's Ready pods, but for `pod` and those that are as good as gone.
    pub fn others_serving(&self, snapshot: &Snapshot, workload: &Workload, pod: &Pod) -> usize {
        let ready: usize = snapshot.groups_of(workload).map(|group| group.ready.len()).sum();
        ready.saturating_sub(usize::from(pod.is_serving()) + self.spent(snapshot, &workload.id.uid, Some(pod)))
    }

    /// The detached pods of `group` that nobody has asked to evict yet.
    fn waiting<'a>(&'a self, snapshot: &'a Snapshot, group: &Uid) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let detached = snapshot.group(group).detached.iter().filter(|uid| !self.is_evicting(uid));
        detached.filter_map(|uid| snapshot.pod(uid)).filter(|pod| pod.is_serving())
    }

    /// How many of a Deployment's Ready pods stand in for detached ones. No other pod may go on their account.
    fn surplus(&self, snapshot: &Snapshot, deployment: &Workload) -> usize {
        let floors = self
            .waiting(snapshot, &deployment.id.uid)
            .filter_map(|pod| Some(floor(deployment, pod.detached()?)));
        let (count, lowest) = floors.fold((0, usize::MAX), |(count, lowest), floor| (count + 1, lowest.min(floor)));
        if count == 0 {
            return 0;
        }
        let ready: usize = snapshot.groups_of(deployment).map(|group| group.ready.len()).sum();
        ready
            .saturating_sub(self.spent(snapshot, &deployment.id.uid, None))
            .saturating_sub(lowest)
            .min(count)
    }

    /// The surplus of all Deployments under one budget.
    pub(super) fn surplus_under(&self, snapshot: &Snapshot, budget: &Uid) -> usize {
        let owners: BTreeSet<&Uid> =
            self.waiting(snapshot, budget).filter_map(|pod| Some(&pod.owner.as_ref()?.uid)).collect();
        owners
            .into_iter()
            .filter_map(|uid| snapshot.workload(uid))
            .map(|deployment| self.surplus(snapshot, deployment))
            .sum()
    }

    fn detaching(&self, snapshot: &Snapshot, deployment: &Workload, but: &Pod) -> usize {
        let unseen = |uid: &&Uid| snapshot.pod(uid).is_some_and(|pod| self.is_changing_hands(pod));
        self.debited_in(&deployment.id.uid)
            .filter(|uid| **uid != but.id.uid)
            .filter(unseen)
            .count()
    }

    /// Whether a detached pod still lacks its replacement. The next Ready pod is then that one's, and evicting
    /// another pod now could starve it for good.
    pub fn awaits_replacement(&self, snapshot: &Snapshot, workload: &Workload, pod: &Pod) -> bool {
        self.detaching(snapshot, workload, pod) + self.waiting(snapshot, &workload.id.uid).count()
            > self.surplus(snapshot, workload)
    }

    /// If `pod` may be detached now, how many pods serve: the number that its replacement has to restore.
    pub fn room_to_surge(&self, snapshot: &Snapshot, deployment: &Workload, pod: &Pod) -> Option<usize> {
        let in_use = snapshot.group(&deployment.id.uid).detached.len() + self.detaching(snapshot, deployment, pod);
        // An eviction that may yet be refused would make the count too low.
        let is_open = |uid: &Uid| {
            self.debits
                .get(uid)
                .is_some_and(|it| it.purpose == Purpose::Evict && it.state != DebitState::Accepted)
        };
        let undecided = self.debited_in(&deployment.id.uid).any(|uid| *uid != pod.id.uid && is_open(uid));
        let serving =
            (self.others_serving(snapshot, deployment, pod) + 1).saturating_sub(self.surplus(snapshot, deployment));
        // A ReplicaSet that deletes a pod just as it is detached misses the deletion, and creates none for minutes.
        let attached = snapshot
            .groups_of(deployment)
            .map(|it| it.ready.len() + it.unready.len() - it.detached.len());
        let is_shrinking = attached.sum::<usize>() > deployment.replicas;
        (in_use < deployment.max_surge && !undecided && !is_shrinking)
            .then_some(serving.clamp(1, deployment.replicas.max(1)))
    }

    pub fn cover(
        &self,
        snapshot: &Snapshot,
        deployment: &Workload,
        pod: &Pod,
        note: &DetachAnnotation,
        now: Timestamp,
    ) -> ReplacementStatus {
        let Some(spare) = self.others_serving(snapshot, deployment, pod).checked_sub(floor(deployment, note)) else {
            return ReplacementStatus::Lacking;
        };
        if deployment.min_ready == Duration::ZERO {
            return ReplacementStatus::Replaced;
        }
        let others = snapshot
            .groups_of(deployment)
            .flat_map(|group| &group.ready)
            .filter(|uid| **uid != pod.id.uid && !self.is_evicting(uid));
        let available_at = others
            .filter_map(|uid| snapshot.pod(uid)?.ready_since)
            .map(|since| since + deployment.min_ready);
        let young: Vec<Timestamp> = available_at.filter(|time| *time > now).collect();
        young
            .iter()
            .min()
            .filter(|_| young.len() > spare)
            .map_or(ReplacementStatus::Replaced, |time| ReplacementStatus::Maturing(*time))
    }
}

/// How many Ready pods of a Deployment its ReplicaSets are about to delete, as they do after a hand-back.
pub(super) fn excess(snapshot: &Snapshot, workload: &Workload) -> usize {
    if workload.id.kind != OwnerKind::Deployment {
        return 0;
    }
    let attached = |group: &Group| group.ready.len() - group.detached.intersection(&group.ready).count();
    let wanted = snapshot.replica_sets(&workload.id.uid).map(|set| set.replicas).sum();
    snapshot.groups_of(workload).map(attached).sum::<usize>().saturating_sub(wanted)
}

fn floor(deployment: &Workload, note: &DetachAnnotation) -> usize {
    note.serving.min(deployment.replicas)
}
