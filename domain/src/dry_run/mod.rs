//! What a drain would do, found by letting the real planner drain a model of the cluster.

mod fit;
mod ideal_cluster;
mod report;
mod rounds;

use std::collections::BTreeMap;

use jiff::Timestamp;
pub use report::*;
use rounds::DryRun;

use crate::{
    blocker::{Blocker, Blockers, BudgetCounts, Cause},
    duration::Duration,
    names::{DrainId, NodeName, Uid},
    reconcile::Policy,
    request::{DrainRequest, Mode, PodAction},
    rules::{
        Rules, replace_first,
        validation::{Refusal, check_choice, chosen_nodes, refused_pods, targets},
    },
    snapshot::{Node, Snapshot},
};

pub fn plan(request: &DrainRequest, policy: &Policy, snapshot: Snapshot, now: Timestamp) -> Result<Plan, Refusal> {
    let rules = Rules { request, scratch_volumes: &policy.scratch_volumes, snapshot: &snapshot, now };
    let nodes = chosen_nodes(request, &snapshot)?;
    check_choice(request, &snapshot, &nodes)?;
    let refused = refused_pods(&rules, &nodes);
    let mut blockers = foreseen_delays(&rules, &nodes);
    let targets = targets(&rules, nodes);
    let nodes: Vec<&Node> = targets.iter().filter_map(|target| snapshot.node(&target.uid)).collect();
    let mut pods: Vec<PlannedPod> = nodes.iter().flat_map(|node| judged_pods(&rules, node)).collect();
    // In a rolling drain the other nodes take pods, so only those that are out together have to find room.
    let out_at_once =
        if request.mode == Mode::Rolling { request.parallel().of(nodes.len()).min(nodes.len()) } else { nodes.len() };
    let capacity = fit::estimate(&snapshot, &nodes[..out_at_once], &pods);
    let budgets = budgets_over(&snapshot, &pods);

    let outcome = DryRun::new(request, policy, snapshot, targets.clone(), now).run();
    for pod in &mut pods {
        if let Some((method, round)) = outcome.moves.get(&pod.pod.uid) {
            (pod.method, pod.round) = (Some(*method), Some(*round));
        }
    }
    let can_finish = outcome.stuck.is_empty();
    blockers.splice(0..0, outcome.stuck);
    Ok(Plan {
        nodes: targets.into_iter().map(|target| target.name).collect(),
        accepted: refused.is_empty(),
        can_finish,
        rounds: outcome.moves.values().map(|(_, round)| *round).max().unwrap_or_default(),
        budgets: budgets.into_values().map(|(budget, members)| verdict(budget, &members, &pods)).collect(),
        refused,
        pods,
        blockers,
        downtime: outcome.downtime,
        capacity,
    })
}

impl Plan {
    /// Shows that the request would be refused, if other drains hold any of its nodes.
    pub fn with_held(mut self, held: &[(NodeName, DrainId)], now: Timestamp) -> Self {
        let mut by_drain = BTreeMap::<DrainId, Vec<NodeName>>::new();
        held.iter()
            .for_each(|(node, drain)| by_drain.entry(*drain).or_default().push(node.clone()));
        let waits: Vec<_> = by_drain
            .into_iter()
            .map(|(drain, nodes)| (Cause::NodesHeld { drain, nodes }, None))
            .collect();
        self.blockers.splice(0..0, Blockers::default().updated(&waits, None, now).iter().cloned());
        self.accepted &= held.is_empty();
        self
    }
}

fn judged_pods(rules: &Rules<'_>, node: &Node) -> Vec<PlannedPod> {
    let pods = rules.snapshot.pods_on(&node.name).map(|pod| {
        let verdict = rules.judge(pod, node);
        let obstacle = replace_first::replacer(rules.snapshot, pod, node, rules.request.replace_first).err();
        PlannedPod {
            pod: pod.id.clone(),
            node: node.name.clone(),
            verdict,
            message: verdict.reason.explain().into(),
            critical: pod.critical,
            method: None,
            round: None,
            not_replaced_first: obstacle.filter(|_| verdict.action == PodAction::Evict),
        }
    });
    let mut pods: Vec<PlannedPod> = pods.collect();
    pods.sort_by(|a, b| a.pod.cmp(&b.pod));
    pods
}

/// The waits whose length nobody can know. The rehearsal takes them to be over at once.
fn foreseen_delays(rules: &Rules<'_>, nodes: &[&Node]) -> Vec<Blocker> {
    let of_node = |node: &&Node| {
        let delayed = !node.delays.is_empty() && rules.request.delay_timeout != Duration::ZERO;
        let delay = delayed.then(|| (Cause::DelayAnnotation { annotations: node.delays.clone() }, None));
        let awaited = rules.snapshot.pods_on(&node.name).filter(|pod| pod.is_live()).filter_map(|pod| {
            let verdict = rules.judge(pod, node);
            (verdict.action == PodAction::Wait)
                .then(|| (Cause::WaitingForPod { reason: verdict.reason }, Some(pod.id.clone())))
        });
        let waits: Vec<_> = delay.into_iter().chain(awaited).collect();
        Blockers::default()
            .updated(&waits, Some(&node.name), rules.now)
            .iter()
            .cloned()
            .collect::<Vec<_>>()
    };
    nodes.iter().flat_map(of_node).collect()
}

/// A budget's pods among those to evict: each one's place in the plan, and whether it needs an allowance.
type Members = Vec<(usize, bool)>;

fn budgets_over(snapshot: &Snapshot, pods: &[PlannedPod]) -> BTreeMap<(String, Uid), (BudgetCounts, Members)> {
    let mut budgets = BTreeMap::<_, (BudgetCounts, Members)>::new();
    for (place, planned) in pods.iter().enumerate().filter(|(_, planned)| planned.must_move()) {
        let Some(pod) = snapshot.pod(&planned.pod.uid) else { continue };
        for budget in snapshot.budgets_of(pod) {
            let counts = BudgetCounts::from(budget);
            let entry = budgets.entry((counts.to_string(), budget.uid.clone())).or_insert((counts, Vec::new()));
            entry.1.push((place, pod.is_serving()));
        }
    }
    budgets
}

fn verdict(budget: BudgetCounts, members: &Members, pods: &[PlannedPod]) -> BudgetVerdict {
    let stuck = members.iter().map(|(place, _)| &pods[*place]).find(|pod| pod.round.is_none());
    let mut spending: Vec<&PlannedPod> =
        members.iter().filter(|(_, serving)| *serving).map(|(place, _)| &pods[*place]).collect();
    spending.sort_by_key(|pod| (pod.round, pod.method));
    let blocking = stuck.or(spending.get(budget.allowed).copied());
    BudgetVerdict {
        budget,
        pods: members.len(),
        can_go: stuck.is_none(),
        at_once: blocking.is_none(),
        blocking_pod: blocking.map(|pod| pod.pod.clone()),
    }
}

#[cfg(test)]
mod tests;
