//! A debit for each pod that Ebbtide has asked to remove or to detach, until the snapshot shows the effect.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use crate::{
    call::{CallResult, EVICTION_DOUBT},
    drain::{Drain, NodeIndex},
    duration::Duration,
    ledger::{
        successors::Successors,
        vacancies::{SUCCESSOR_PATIENCE, Vacancies},
    },
    names::{DrainId, Uid},
    snapshot::{OwnerKind, Pod, Snapshot, Version},
};

/// What a second call with no result adds to the doubt. It is short, so that a pod whose eviction always fails
/// leaves the other pods of its budget a turn.
const RENEWED_DOUBT: Duration = Duration::seconds(3);

/// A node's place in the queue for allowances. The node that started first comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    pub started_at: Option<Timestamp>,
    pub drain: DrainId,
    pub index: NodeIndex,
}

impl Rank {
    pub fn of(drain: &Drain, index: NodeIndex) -> Self {
        Self { started_at: drain.node(index).started_at, drain: drain.id, index }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum DebitState {
    InFlight,
    Accepted,
    /// The call had no result, and may still take effect.
    InDoubtUntil(Timestamp),
}

#[derive(Debug, PartialEq)]
enum Purpose {
    /// An eviction or a deletion. The pod no longer counts as serving.
    Remove,
    /// A detach or a hand-back. It uses up the Deployment's surge until the pod is seen at a later version than this.
    ChangeOwner(Version),
}

#[derive(Debug)]
struct Debit {
    purpose: Purpose,
    /// None for a call of an earlier leader.
    by: Option<Rank>,
    /// Until when the call before this one is in doubt.
    earlier_doubt: Option<Timestamp>,
    groups: Vec<Uid>,
    state: DebitState,
}

impl Debit {
    fn is_removal(&self) -> bool {
        self.purpose == Purpose::Remove
    }

    fn expiry(&self) -> Option<Timestamp> {
        match self.state {
            DebitState::InDoubtUntil(until) => Some(until),
            DebitState::InFlight | DebitState::Accepted => None,
        }
    }

    /// `pod` is the debited pod as the snapshot shows it.
    fn is_obsolete(&self, pod: Option<&Pod>, now: Timestamp) -> bool {
        let live = pod.filter(|pod| pod.is_live());
        let shows_effect = live.is_none_or(|pod| match &self.purpose {
            Purpose::Remove => false,
            Purpose::ChangeOwner(version) => pod.version != *version,
        });
        self.state != DebitState::InFlight && (shows_effect || self.expiry().is_some_and(|until| until <= now))
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    debits: BTreeMap<Uid, Debit>,
    by_group: HashMap<Uid, BTreeSet<Uid>>,
    last_uses: HashMap<Uid, (Rank, Timestamp)>,
    pub successors: Successors,
    pub vacancies: Vacancies,
}

/// The UIDs of the budgets, and of the workload or the custom controller, that `pod` counts for.
pub fn groups_of(snapshot: &Snapshot, pod: &Pod) -> Vec<Uid> {
    let budgets = snapshot.budgets_of(pod).map(|budget| budget.uid.clone());
    let controller = snapshot.workload_of(pod).map(|workload| &workload.id).or(pod.custom_controller());
    // A ReplicaSet becomes the workload if its Deployment is deleted with `--cascade=orphan`.
    let set = pod
        .owner
        .as_ref()
        .filter(|owner| owner.kind == OwnerKind::ReplicaSet && Some(*owner) != controller);
    budgets
        .chain(controller.into_iter().chain(set).map(|controller| controller.uid.clone()))
        .collect()
}

impl Ledger {
    pub fn debit_removal(&mut self, snapshot: &Snapshot, pod: &Pod, by: Rank) {
        self.vacancies.open(snapshot, pod);
        self.insert(snapshot, pod, Purpose::Remove, Some(by), DebitState::InFlight);
    }

    pub fn debit_owner_change(&mut self, snapshot: &Snapshot, pod: &Pod, by: Rank) {
        self.insert(snapshot, pod, Purpose::ChangeOwner(pod.version.clone()), Some(by), DebitState::InFlight);
    }

    /// Takes over what an earlier leader knew of the evictions that it may have sent for `drain`.
    pub fn inherit(&mut self, snapshot: &Snapshot, drain: &Drain, now: Timestamp) {
        for node in drain.indexes().map(|index| drain.node(index)) {
            for record in node.records().filter(|record| record.was_asked()) {
                let custom = record.found.owner.as_ref().filter(|owner| owner.kind == OwnerKind::Custom);
                match (snapshot.pod(&record.pod.uid).filter(|pod| pod.is_live()), custom) {
                    // Under a budget the API server keeps count, so only `keep_serving` needs this.
                    (Some(pod), _) if node.phase.is_draining() && snapshot.budgets_of(pod).next().is_none() => {
                        self.debit_in_doubt(snapshot, pod, now);
                    }
                    (None, Some(controller))
                        if record.gone_at.map_or(node.phase.is_draining(), |time| now < time + SUCCESSOR_PATIENCE) =>
                    {
                        self.vacancies.inherit(snapshot, &controller.uid, &record.pod.uid, record.gone_at);
                    }
                    _ => {}
                }
            }
        }
    }

    pub(super) fn debit_in_doubt(&mut self, snapshot: &Snapshot, pod: &Pod, now: Timestamp) {
        if !self.debits.contains_key(&pod.id.uid) {
            self.vacancies.open(snapshot, pod);
            self.insert(snapshot, pod, Purpose::Remove, None, DebitState::InDoubtUntil(now + EVICTION_DOUBT));
        }
    }

    /// Books the result of a debited call. Returns the groups in which another pod may now be able to go.
    pub fn record_result(&mut self, pod: &Uid, result: &CallResult, now: Timestamp) -> Vec<Uid> {
        let Some(debit) = self.debits.get_mut(pod).filter(|debit| debit.state == DebitState::InFlight) else {
            return Vec::new();
        };
        debit.state = match (result, debit.earlier_doubt) {
            (CallResult::Done, _) => DebitState::Accepted,
            (CallResult::Unknown(_), Some(until)) => DebitState::InDoubtUntil(until.max(now + RENEWED_DOUBT)),
            (CallResult::Gone | CallResult::Unknown(_), _) => DebitState::InDoubtUntil(now + EVICTION_DOUBT),
            // The refusal of this call says nothing about the call before it.
            (_, Some(until)) => DebitState::InDoubtUntil(until),
            (_, None) => return self.remove(pod),
        };
        if let (DebitState::Accepted, Some(rank)) = (debit.state, debit.by) {
            self.last_uses.extend(debit.groups.iter().map(|group| (group.clone(), (rank, now))));
        }
        debit.groups.clone()
    }

    /// Removes the debits that have expired, or whose effect the snapshot shows. Returns their groups.
    pub fn remove_obsolete(&mut self, snapshot: &Snapshot, now: Timestamp) -> Vec<Uid> {
        let obsolete = self.debits.iter().filter(|(pod, debit)| debit.is_obsolete(snapshot.pod(pod), now));
        let pods: Vec<Uid> = obsolete.map(|(pod, _)| pod.clone()).collect();
        let mut groups: Vec<Uid> = pods.iter().flat_map(|pod| self.remove(pod)).collect();
        let is_removing = |pod: &Uid| self.debits.get(pod).is_some_and(Debit::is_removal);
        groups.extend(self.vacancies.update(snapshot, is_removing, now));
        groups
    }

    pub fn forget_uses(&mut self) {
        self.last_uses = HashMap::new();
        self.vacancies.forget_outlooks();
    }

    /// Whether Ebbtide has asked to evict or to delete the pod, and that may have succeeded.
    pub fn is_removing(&self, pod: &Uid) -> bool {
        self.debits.get(pod).is_some_and(Debit::is_removal)
    }

    /// Whether a removal of the pod may still be refused.
    pub(super) fn is_removal_undecided(&self, pod: &Uid) -> bool {
        self.debits
            .get(pod)
            .is_some_and(|debit| debit.purpose == Purpose::Remove && debit.state != DebitState::Accepted)
    }

    /// Whether a patch may have changed the pod's owner since this version of it.
    pub fn is_changing_owner(&self, pod: &Pod) -> bool {
        self.debits
            .get(&pod.id.uid)
            .is_some_and(|debit| debit.purpose == Purpose::ChangeOwner(pod.version.clone()))
    }

    pub fn is_in_flight(&self, pod: &Uid) -> bool {
        self.debits.get(pod).is_some_and(|debit| debit.state == DebitState::InFlight)
    }

    pub fn has_debits(&self, group: &Uid) -> bool {
        self.by_group.contains_key(group)
    }

    pub fn has_removal_in_flight(&self, group: &Uid) -> bool {
        self.debited_in(group).any(|pod| self.is_removing(pod) && self.is_in_flight(pod))
    }

    pub fn groups_with_calls_in_flight(&self) -> impl Iterator<Item = &Uid> {
        self.debits
            .values()
            .filter(|debit| debit.state == DebitState::InFlight)
            .flat_map(|debit| &debit.groups)
    }

    /// Which node last moved a pod of `group`, and when.
    pub fn last_use(&self, group: &Uid) -> Option<(Rank, Timestamp)> {
        self.last_uses.get(group).copied()
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.debits.values().filter_map(Debit::expiry).chain(self.vacancies.next_expiry()).min()
    }

    pub(super) fn debited_in(&self, group: &Uid) -> impl Iterator<Item = &Uid> + use<'_> {
        self.by_group.get(group).into_iter().flatten()
    }

    fn insert(&mut self, snapshot: &Snapshot, pod: &Pod, purpose: Purpose, by: Option<Rank>, state: DebitState) {
        let uid = &pod.id.uid;
        // A drain that takes a node over may ask again for a pod whose eviction was accepted. If that second call is
        // refused, the pod must not count as serving again.
        if self.is_removing(uid) && !self.is_removal_undecided(uid) {
            return;
        }
        let earlier_doubt = self.debits.get(uid).and_then(Debit::expiry);
        self.remove(uid);
        let groups = groups_of(snapshot, pod);
        for group in &groups {
            self.by_group.entry(group.clone()).or_default().insert(uid.clone());
        }
        self.debits.insert(uid.clone(), Debit { purpose, by, earlier_doubt, groups, state });
    }

    /// Returns the groups that the pod's debit counted in.
    fn remove(&mut self, pod: &Uid) -> Vec<Uid> {
        let groups = self.debits.remove(pod).map(|debit| debit.groups).unwrap_or_default();
        for group in &groups {
            let Some(pods) = self.by_group.get_mut(group) else { continue };
            pods.remove(pod);
            if pods.is_empty() {
                self.by_group.remove(group);
            }
        }
        groups
    }
}
