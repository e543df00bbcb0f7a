//! Foresees what the Eviction API will answer, so that a budget is not discovered by being refused.

use std::collections::BTreeMap;

use super::{Clearance, Ledger, serving::excess};
use crate::{
    amount::Percent,
    blocker::{Cause, Unready},
    snapshot::{Budget, Pod, PodPhase, Snapshot, Workload},
};

impl Ledger {
    pub fn clearance(&self, snapshot: &Snapshot, pod: &Pod, keep_serving: Percent) -> Clearance {
        if pod.phase != PodPhase::Running {
            return Clearance::Go;
        }
        // Its ReplicaSet is about to have one pod too many, and to delete the replacement.
        if pod.detached().is_some() && self.is_changing_hands(pod) {
            return Clearance::Busy(Cause::HandingBack {});
        }
        let mut budgets: Vec<&Budget> = snapshot.budgets_of(pod).collect();
        match budgets[..] {
            [] if pod.is_serving() => self.without_budget(snapshot, pod, keep_serving),
            [] => Clearance::Go,
            [budget] => self.under_budget(snapshot, pod, budget),
            _ => {
                budgets.sort_by_key(|budget| &budget.name);
                Clearance::Blocked(Cause::OverlappingBudgets { budgets: budgets.into_iter().map(Into::into).collect() })
            }
        }
    }

    fn under_budget(&self, snapshot: &Snapshot, pod: &Pod, budget: &Budget) -> Clearance {
        let members = snapshot.group(&budget.uid);
        let exhausted = || Cause::BudgetExhausted {
            budget: budget.into(),
            unready: Unready::among(members.unready.iter().filter_map(|uid| snapshot.pod(uid))),
        };
        // Requests under one budget conflict in the API server, which then sleeps for half a second.
        let in_turn = |clearance: Clearance| {
            if budget.stale || self.has_request_in_flight(&budget.uid) {
                Clearance::Busy(exhausted())
            } else {
                clearance
            }
        };
        if !pod.is_serving() {
            return if budget.frees_unready || (budget.healthy >= budget.desired && budget.desired > 0) {
                Clearance::Go
            } else if budget.allowed > 0 {
                in_turn(Clearance::Go)
            } else {
                Clearance::Blocked(Cause::BudgetUnhealthyPods { budget: budget.into() })
            };
        }
        // The status trails the pods and Ebbtide's own requests, so the count from the pods has to agree with it.
        let healthy = members.ready.len().saturating_sub(self.spent(snapshot, &budget.uid, Some(pod)));
        let promised = || {
            if pod.detached().is_some() {
                0
            } else {
                self.surplus_under(snapshot, &budget.uid) + excess_under(snapshot, budget, pod)
            }
        };
        let pods_allow = healthy > budget.desired && healthy > budget.desired + promised();
        if budget.allowed > 0 && pods_allow {
            return in_turn(Clearance::Go);
        }
        let at_rest = budget.allowed == 0 && budget.granted == 0 && members.unready.is_empty();
        let all_healthy = budget.healthy >= budget.expected && budget.healthy == members.ready.len();
        // With a whole number as minAvailable, a pod that is not there yet is not expected either.
        let is_whole = |workload: &Workload| self.others_serving(snapshot, workload, pod) + 1 >= workload.replicas;
        if budget.failure.is_some() || (at_rest && all_healthy && snapshot.workload_of(pod).is_none_or(is_whole)) {
            let cause = Cause::BudgetNeverAllows { budget: budget.into(), failure: budget.failure.clone() };
            return if self.has_request_in_flight(&budget.uid) {
                Clearance::Busy(cause)
            } else {
                Clearance::Withheld(cause)
            };
        }
        if budget.stale || pods_allow { Clearance::Busy(exhausted()) } else { Clearance::Exhausted(exhausted()) }
    }
}

/// The pods of `budget` that a ReplicaSet is about to delete: in `pod`'s workload, and in any that is taking one back.
fn excess_under(snapshot: &Snapshot, budget: &Budget, pod: &Pod) -> usize {
    let members = &snapshot.group(&budget.uid).ready;
    let returning = snapshot
        .returning_in(&budget.namespace)
        .filter(|it| members.contains(&it.id.uid) && it.id != pod.id);
    // A pod that no ReplicaSet will adopt is itself the one too many.
    let pods = returning.chain(Some(pod).filter(|pod| pod.detachment.is_none()));
    let workloads: BTreeMap<_, _> = pods.filter_map(|it| snapshot.workload_of(it)).map(|it| (&it.id.uid, it)).collect();
    workloads.into_values().map(|workload| excess(snapshot, workload)).sum()
}
