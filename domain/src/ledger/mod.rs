//! When a pod may go.
//!
//! One ledger serves all drains of a cluster. It holds a debit for each pod that Ebbtide has asked to evict and that
//! the observation still shows as live, so an allowance is never spent twice while the watches catch up.

mod budget;
mod serving;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
pub use serving::{ReplacementStatus, unready_of};

use crate::{
    blocker::Cause,
    call::CallResult,
    drain::NodeIndex,
    duration::Duration,
    names::{DrainId, Uid},
    snapshot::{Pod, Snapshot, Version},
};

/// How long a request with no answer may still take effect.
const DOUBT: Duration = Duration::seconds(15);
/// What a further such request adds. A pod whose eviction fails for good must leave the others a turn.
const RENEWED_DOUBT: Duration = Duration::seconds(3);

/// A node's place in the line for allowances: the longest-cordoned comes first.
pub type Rank = (Option<Timestamp>, DrainId, NodeIndex);

#[derive(Clone, Debug, PartialEq)]
pub enum Clearance {
    Go,
    /// It may well go in a moment: a request under its budget is in flight, or the budget is being recounted.
    Busy(Cause),
    /// It may go once other pods are Ready again.
    Exhausted(Cause),
    /// Its budget allows nothing though all is healthy. To some operators, a request is the signal to move the pod.
    Withheld(Cause),
    Blocked(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum DebitState {
    InFlight,
    Accepted,
    InDoubtUntil(Timestamp),
}

#[derive(Debug, PartialEq)]
enum Purpose {
    Evict,
    /// It uses up its Deployment's surge, until the pod is seen at a later version.
    Detach(Version),
}

#[derive(Debug)]
struct Debit {
    purpose: Purpose,
    by: Option<Rank>,
    /// Until when the request before this one was in doubt.
    earlier_doubt: Option<Timestamp>,
    groups: Vec<Uid>,
    state: DebitState,
}

impl Debit {
    fn lapse(&self) -> Option<Timestamp> {
        match self.state {
            DebitState::InDoubtUntil(until) => Some(until),
            _ => None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    debits: BTreeMap<Uid, Debit>,
    by_group: HashMap<Uid, BTreeSet<Uid>>,
    last_uses: HashMap<Uid, (Rank, Timestamp)>,
}

/// The budgets and the workload that `pod` counts for.
pub fn groups_of(snapshot: &Snapshot, pod: &Pod) -> Vec<Uid> {
    let budgets = snapshot.budgets_of(pod).map(|budget| budget.uid.clone());
    budgets.chain(snapshot.workload_of(pod).map(|workload| workload.id.uid.clone())).collect()
}

impl Ledger {
    pub fn debit(&mut self, snapshot: &Snapshot, pod: &Pod, by: Rank) {
        self.enter(snapshot, pod, Purpose::Evict, Some(by), DebitState::InFlight);
    }

    pub fn debit_surge(&mut self, snapshot: &Snapshot, pod: &Pod, by: Rank) {
        self.enter(snapshot, pod, Purpose::Detach(pod.version.clone()), Some(by), DebitState::InFlight);
    }

    pub fn is_evicting(&self, pod: &Uid) -> bool {
        self.debits.get(pod).is_some_and(|debit| debit.purpose == Purpose::Evict)
    }

    pub fn has_debits(&self, group: &Uid) -> bool {
        self.by_group.contains_key(group)
    }

    /// Whether a patch may have changed the pod's owner since it was seen.
    fn is_changing_hands(&self, pod: &Pod) -> bool {
        self.debits
            .get(&pod.id.uid)
            .is_some_and(|debit| debit.purpose == Purpose::Detach(pod.version.clone()))
    }

    pub fn is_in_flight(&self, pod: &Uid) -> bool {
        self.debits.get(pod).is_some_and(|debit| debit.state == DebitState::InFlight)
    }

    /// For a request that an earlier leader may have sent.
    pub fn debit_in_doubt(&mut self, snapshot: &Snapshot, pod: &Pod, now: Timestamp) {
        if !self.debits.contains_key(&pod.id.uid) {
            self.enter(snapshot, pod, Purpose::Evict, None, DebitState::InDoubtUntil(now + DOUBT));
        }
    }

    fn enter(&mut self, snapshot: &Snapshot, pod: &Pod, purpose: Purpose, by: Option<Rank>, state: DebitState) {
        // A drain that takes a node over may ask again for a pod that is as good as gone, and be refused.
        if self
            .debits
            .get(&pod.id.uid)
            .is_some_and(|it| it.purpose == Purpose::Evict && it.state == DebitState::Accepted)
        {
            return;
        }
        let earlier_doubt = self.debits.get(&pod.id.uid).and_then(Debit::lapse);
        self.remove(&pod.id.uid);
        let groups = groups_of(snapshot, pod);
        for group in &groups {
            self.by_group.entry(group.clone()).or_default().insert(pod.id.uid.clone());
        }
        self.debits
            .insert(pod.id.uid.clone(), Debit { purpose, by, earlier_doubt, groups, state });
    }

    /// Books the answer to a call that was debited, and returns the groups in which that may let another pod go.
    pub fn record_result(&mut self, pod: &Uid, result: &CallResult, now: Timestamp) -> Vec<Uid> {
        let Some(debit) = self.debits.get_mut(pod).filter(|debit| debit.state == DebitState::InFlight) else {
            return Vec::new();
        };
        debit.state = match (result, debit.earlier_doubt) {
            (CallResult::Done, _) => DebitState::Accepted,
            (CallResult::Unknown(_), Some(until)) => DebitState::InDoubtUntil(until.max(now + RENEWED_DOUBT)),
            (CallResult::Gone | CallResult::Unknown(_), _) => DebitState::InDoubtUntil(now + DOUBT),
            // A refusal of this request says nothing of the one before it.
            (_, Some(until)) => DebitState::InDoubtUntil(until),
            (_, None) => return self.remove(pod),
        };
        if let (DebitState::Accepted, Some(rank)) = (debit.state, debit.by) {
            self.last_uses.extend(debit.groups.iter().map(|group| (group.clone(), (rank, now))));
        }
        debit.groups.clone()
    }

    /// Which node last moved a pod of `group`, and when.
    pub fn last_use(&self, group: &Uid) -> Option<(Rank, Timestamp)> {
        self.last_uses.get(group).copied()
    }

    pub fn forget_uses(&mut self) {
        self.last_uses = HashMap::new();
    }

    /// Drops the debits that the observation has caught up with or that have lapsed, and returns their groups.
    pub fn reconcile(&mut self, snapshot: &Snapshot, now: Timestamp) -> Vec<Uid> {
        let is_over = |pod: &Uid, debit: &Debit| match debit.state {
            DebitState::InFlight => false,
            DebitState::InDoubtUntil(until) if until <= now => true,
            _ => snapshot.pod(pod).filter(|pod| pod.is_live()).is_none_or(|pod| match &debit.purpose {
                Purpose::Evict => false,
                Purpose::Detach(version) => pod.version != *version,
            }),
        };
        let over: Vec<Uid> = self
            .debits
            .iter()
            .filter(|(pod, debit)| is_over(pod, debit))
            .map(|(pod, _)| pod.clone())
            .collect();
        over.iter().flat_map(|pod| self.remove(pod)).collect()
    }

    pub fn next_lapse(&self) -> Option<Timestamp> {
        self.debits.values().filter_map(Debit::lapse).min()
    }

    fn remove(&mut self, pod: &Uid) -> Vec<Uid> {
        let groups = self.debits.remove(pod).map(|debit| debit.groups).unwrap_or_default();
        for group in &groups {
            if self.by_group.get_mut(group).is_some_and(|pods| pods.remove(pod) && pods.is_empty()) {
                self.by_group.remove(group);
            }
        }
        groups
    }

    fn debited_in(&self, group: &Uid) -> impl Iterator<Item = &Uid> {
        self.by_group.get(group).into_iter().flatten()
    }

    /// How many serving pods of `group` are as good as gone. A pod's own debit never stands in its way.
    fn spent(&self, snapshot: &Snapshot, group: &Uid, but: Option<&Pod>) -> usize {
        let others = self.debited_in(group).filter(|uid| but.is_none_or(|pod| **uid != pod.id.uid));
        others
            .filter(|uid| self.is_evicting(uid) && snapshot.pod(uid).is_some_and(Pod::is_serving))
            .count()
    }

    fn has_request_in_flight(&self, group: &Uid) -> bool {
        self.debited_in(group).any(|uid| self.is_evicting(uid) && self.is_in_flight(uid))
    }
}

#[cfg(test)]
mod tests;
