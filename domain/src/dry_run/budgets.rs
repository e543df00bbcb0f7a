//! What each PodDisruptionBudget means for a plan.

use std::collections::BTreeMap;

use crate::{
    blocker::BudgetCounts,
    dry_run::report::{BudgetVerdict, PlannedPod},
    names::Uid,
    snapshot::Snapshot,
};

/// A budget, with those of its pods that have to move.
pub struct AffectedBudget {
    counts: BudgetCounts,
    members: Vec<Member>,
}

struct Member {
    /// The pod's position among the plan's pods.
    position: usize,
    needs_allowance: bool,
}

/// Sorted by namespace and name.
pub fn affected(snapshot: &Snapshot, pods: &[PlannedPod]) -> Vec<AffectedBudget> {
    let mut budgets = BTreeMap::<(String, Uid), AffectedBudget>::new();
    for (position, planned) in pods.iter().enumerate().filter(|(_, planned)| planned.must_move()) {
        let Some(pod) = snapshot.pod(&planned.pod.uid) else { continue };
        for budget in snapshot.budgets_of(pod) {
            let counts = BudgetCounts::from(budget);
            let key = (counts.to_string(), budget.uid.clone());
            let affected = budgets.entry(key).or_insert(AffectedBudget { counts, members: Vec::new() });
            affected.members.push(Member { position, needs_allowance: pod.is_serving() });
        }
    }
    budgets.into_values().collect()
}

impl AffectedBudget {
    /// `pods` are the same as for [`affected`], with the rounds that the dry run has found.
    pub fn verdict(self, pods: &[PlannedPod]) -> BudgetVerdict {
        let stuck = self.members.iter().map(|member| &pods[member.position]).find(|pod| pod.round.is_none());
        let spending = self.members.iter().filter(|member| member.needs_allowance);
        let mut spending: Vec<&PlannedPod> = spending.map(|member| &pods[member.position]).collect();
        spending.sort_by_key(|pod| (pod.round, pod.method));
        let blocking = stuck.or(spending.get(self.counts.allowed).copied());
        BudgetVerdict {
            budget: self.counts,
            pods: self.members.len(),
            can_go: stuck.is_none(),
            at_once: blocking.is_none(),
            blocking_pod: blocking.map(|pod| pod.pod.clone()),
        }
    }
}
