//! A plan in words: the verdict, then what needs a decision, then the details.

use super::{
    blockers,
    words::{counted, sections},
};
use crate::{
    cli::{exit::refused_pods, terminal::output::Table},
    wire::{BlockerCode, BlockerGroup, BudgetVerdict, Downtime, Fit, Loss, Method, Open, Plan, PlannedPod, PodAction},
};

pub fn report(plan: &Plan) -> Vec<String> {
    let refused = if plan.refused.is_empty() { Vec::new() } else { refused_pods(&plan.refused) };
    let details = sections([
        ("Held by other drains", groups(plan, is_held_by_drain)),
        ("Can never finish", groups(plan, |group| group.hopeless)),
        ("Refused pods (the rest of this plan has them evicted)", refused),
        ("Downtime", plan.downtime.iter().map(|entry| downtime(entry, plan)).collect()),
        ("Waits of unknown length", groups(plan, |group| !group.hopeless && !is_held_by_drain(group))),
        ("Good to know", plan.warnings.iter().map(|warning| format!("  {}", warning.message)).collect()),
        ("Budgets", table(plan.budgets.iter().map(budget).collect())),
        ("Rounds", vec![format!("  {}, each as long as a pod takes to start", plan.rounds)]),
        ("Fit (an estimate)", fit(&plan.capacity)),
        ("Pods", table(plan.pods.iter().map(pod).collect())),
    ]);
    [vec![verdict(plan)], details].concat()
}

fn verdict(plan: &Plan) -> String {
    let outcome = match (plan.accepted, plan.can_finish) {
        (true, true) => "can finish",
        (true, false) => "cannot finish",
        (false, true) => "would be refused",
        (false, false) => "would be refused, and could not finish",
    };
    let moving = plan.pods.iter().filter(|pod| pod.must_move()).count();
    let downtime = match plan.downtime.len() {
        0 => "no downtime".into(),
        count => format!("downtime for {}", counted(count, "workload")),
    };
    let room = if plan.capacity.fits { "" } else { ", too little room" };
    let nodes = counted(plan.nodes.len(), "node");
    let pods = counted(moving, "pod");
    format!("The drain of {nodes} {outcome}: {pods} to move, {downtime}{room}.")
}

fn is_held_by_drain(group: &BlockerGroup) -> bool {
    group.code == BlockerCode::NodesHeld
}

fn groups(plan: &Plan, is_meant: fn(&BlockerGroup) -> bool) -> Vec<String> {
    plan.blocker_groups
        .iter()
        .filter(|group| is_meant(group))
        .flat_map(|group| blockers::group(group, ""))
        .collect()
}

fn downtime(Downtime { namespace, workload, pod, loses, .. }: &Downtime, plan: &Plan) -> String {
    let Some(workload) = workload else { return format!("  {pod}: nothing would recreate it") };
    if *loses == Loss::Majority {
        return format!(
            "  {} {namespace}/{}: its members lose their majority when {} goes",
            workload.kind, workload.name, pod.name
        );
    }
    let obstacle = plan
        .pods
        .iter()
        .find(|planned| planned.pod == *pod)
        .and_then(|planned| planned.not_replaced_first.as_ref());
    let why = obstacle
        .map(|obstacle| format!(", and is not replaced first: {}", obstacle.explain()))
        .unwrap_or_default();
    format!("  {} {namespace}/{}: {} is its last Ready pod{why}", workload.kind, workload.name, pod.name)
}

fn budget(verdict: &BudgetVerdict) -> [String; 4] {
    let words = match &verdict.blocking_pod {
        None => "all can go at once".into(),
        Some(pod) if verdict.can_go => format!("all can go, but {} not at once", pod.name),
        Some(pod) => format!("{} can never go", pod.name),
    };
    let budget = &verdict.budget;
    let pods = counted(verdict.pods, "pod");
    [budget.to_string(), format!("allows {}", budget.allowed), format!("{pods} to move"), words]
}

fn fit(fit: &Fit) -> Vec<String> {
    let nodes = counted(fit.remaining_nodes, "remaining node");
    if fit.fits {
        return vec![format!("  The pods fit on the {nodes}.")];
    }
    let advice = "Add nodes first, or use --reserve-capacity with a node autoscaler.";
    let heading = format!("  No room on the {nodes} for these pods. {advice}");
    [heading].into_iter().chain(fit.homeless.iter().map(|pod| format!("    {pod}"))).collect()
}

fn pod(planned: &PlannedPod) -> [String; 5] {
    let action = match (&planned.verdict.action, &planned.method) {
        (Open::Known(PodAction::Leave), _) => "leave",
        (Open::Known(PodAction::Wait), _) => "wait",
        (Open::Known(PodAction::Refuse), _) => "refuse",
        (Open::Known(PodAction::Evict), None) => "blocked",
        (Open::Known(PodAction::Evict), Some(Open::Known(Method::Evict))) => "evict",
        (Open::Known(PodAction::Evict), Some(Open::Known(Method::ReplaceFirst))) => "replace first",
        (Open::Unknown(code), _) | (_, Some(Open::Unknown(code))) => code,
    };
    let round = planned.round.map(|round| format!("round {round}")).unwrap_or_default();
    [planned.node.to_string(), planned.pod.to_string(), action.into(), round, planned.message.clone()]
}

fn table<const COLUMNS: usize>(rows: Vec<[String; COLUMNS]>) -> Vec<String> {
    Table::new().lines(&rows).iter().map(|line| format!("  {line}")).collect()
}
