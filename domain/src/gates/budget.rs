//! PodDisruptionBudgets. The gate foresees what the Eviction API would answer, so no budget is found by being refused.

use crate::{
    blocker::{Cause, Unready},
    decision::{NodeContext, Until, Wait},
    gates::allowance,
    names::Name,
    snapshot::{Budget, Node, OwnerKind, Pod, PodPhase},
};

pub fn allows_eviction(ctx: &NodeContext<'_>, _: &Node, pod: &Pod) -> Result<(), Wait> {
    if pod.phase != PodPhase::Running {
        return Ok(());
    }
    let mut budgets: Vec<&Budget> = ctx.snapshot.budgets_of(pod).collect();
    match budgets[..] {
        [] => Ok(()),
        [budget] if pod.is_serving() => for_ready_pod(ctx, budget, pod),
        [budget] => for_unready_pod(ctx, budget, pod),
        _ => {
            budgets.sort_by_key(|budget| &budget.name);
            let cause = Cause::OverlappingBudgets { budgets: budgets.into_iter().map(Into::into).collect() };
            Err(blocked(ctx, pod, cause, Until::WorkloadChanges))
        }
    }
}

fn for_unready_pod(ctx: &NodeContext<'_>, budget: &Budget, pod: &Pod) -> Result<(), Wait> {
    if budget.frees_unready || (budget.healthy >= budget.desired && budget.desired > 0) {
        Ok(())
    } else if budget.allowed > 0 {
        take_turns(ctx, budget, pod)
    } else {
        Err(blocked(ctx, pod, Cause::BudgetUnhealthyPods { budget: budget.into() }, Until::WorkloadChanges))
    }
}

fn for_ready_pod(ctx: &NodeContext<'_>, budget: &Budget, pod: &Pod) -> Result<(), Wait> {
    // The budget's status trails its pods and Ebbtide's own calls, so the ledger's count has to agree with it.
    let can_spare = ctx.counts().budget_can_spare(budget, pod);
    if budget.allowed > 0 && can_spare {
        return take_turns(ctx, budget, pod);
    }
    if never_allows(ctx, budget, pod) {
        let cause = Cause::BudgetNeverAllows {
            budget: budget.into(),
            failure: budget.failure.clone(),
            operator: operator(budget, pod),
        };
        return Err(if ctx.ledger.has_removal_in_flight(&budget.uid) {
            blocked(ctx, pod, cause, Until::BudgetCatchesUp)
        } else {
            Wait::new(cause, Until::MorePodsReady)
        });
    }
    let until = if budget.stale || can_spare { Until::BudgetCatchesUp } else { Until::MorePodsReady };
    Err(exhausted(ctx, budget, pod, until))
}

/// Two evictions at once under one budget conflict in the API server, which then sleeps for half a second.
fn take_turns(ctx: &NodeContext<'_>, budget: &Budget, pod: &Pod) -> Result<(), Wait> {
    if budget.stale || ctx.ledger.has_removal_in_flight(&budget.uid) {
        return Err(exhausted(ctx, budget, pod, Until::BudgetCatchesUp));
    }
    Ok(())
}

/// Whether the budget cannot count its pods, or allows nothing although all of them are there and Ready.
fn never_allows(ctx: &NodeContext<'_>, budget: &Budget, pod: &Pod) -> bool {
    let members = ctx.snapshot.group(&budget.uid);
    let is_at_rest = budget.allowed == 0 && budget.granted == 0 && members.unready.is_empty();
    // With a whole number as minAvailable, the budget also expects its finished pods to be healthy.
    let all_healthy =
        budget.healthy + members.finished.len() >= budget.expected && budget.healthy == members.ready.len();
    // With a whole number as minAvailable, the budget does not expect a pod that has not been created yet.
    let has_all_replicas = || {
        let workload = ctx.snapshot.workload_of(pod);
        workload.is_none_or(|workload| ctx.counts().others_serving(workload, pod) + 1 >= workload.replicas)
    };
    budget.failure.is_some() || (is_at_rest && all_healthy && has_all_replicas())
}

/// Whether the budget of `pod` allows nothing, and an operator is expected to change that.
pub(super) fn waits_for_operator(ctx: &NodeContext<'_>, pod: &Pod) -> bool {
    ctx.snapshot
        .budgets_of(pod)
        .any(|budget| budget.allowed == 0 && operator(budget, pod).is_some())
}

/// No operator can lift a budget that cannot count its pods.
fn operator(budget: &Budget, pod: &Pod) -> Option<Name> {
    let controller = pod
        .owner
        .as_ref()
        .filter(|owner| owner.kind == OwnerKind::Custom)
        .map(|owner| &owner.name);
    if budget.failure.is_some() { None } else { budget.owner.as_ref().or(controller).cloned() }
}

fn exhausted(ctx: &NodeContext<'_>, budget: &Budget, pod: &Pod, until: Until) -> Wait {
    let unready = || ctx.snapshot.group(&budget.uid).unready.iter().filter_map(|uid| ctx.snapshot.pod(uid));
    let cause = Cause::BudgetExhausted { budget: budget.into(), unready: Unready::among(ctx.snapshot, unready()) };
    allowance::wait(ctx, pod, cause, until, unready()).with_refusal(allowance::last_refusal(ctx, pod))
}

fn blocked(ctx: &NodeContext<'_>, pod: &Pod, cause: Cause, until: Until) -> Wait {
    Wait::new(cause, until).with_refusal(allowance::last_refusal(ctx, pod))
}
