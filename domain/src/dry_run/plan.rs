//! Puts a plan together from the rules, an estimate of the room, and the dry run.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use crate::{
    blocker::{Blocker, Blockers, Cause, Holdup},
    dry_run::{
        budgets, downtime, fit,
        report::{Plan, PlannedPod},
        rounds::DryRun,
        warnings,
    },
    names::{DrainId, NodeName},
    reconcile::Policy,
    request::{DrainRequest, Mode, PodAction},
    rules::{
        Rules, never_finishes,
        order::targets,
        replace_first::{self, Obstacle},
        validation::{Refusal, check_choice, chosen_nodes, refused_pods},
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
    let (capacity, mut placements) = fit::estimate(&snapshot, &nodes[..out_at_once], &pods);
    // A pod that lands on a queued node would move again, and a plan counts each pod once.
    let drained: HashSet<&NodeName> = nodes.iter().map(|node| &node.name).collect();
    placements.retain(|_, host| !drained.contains(host));
    let warnings = warnings::of_plan(&rules, &nodes, &pods);
    let budgets = budgets::affected(&snapshot, &pods);

    let outcome = DryRun::new(request, policy, snapshot, targets.clone(), placements, now).run();
    for pod in &mut pods {
        if let Some((method, round)) = outcome.moves.get(&pod.pod.uid) {
            pod.method = Some(*method);
            pod.round = Some(*round);
        }
        if outcome.without_other_node.contains(&pod.pod.uid) {
            pod.not_replaced_first.get_or_insert(Obstacle::NoOtherNode);
        }
    }
    let can_finish = outcome.stuck.is_empty();
    blockers.splice(0..0, outcome.stuck.into_iter().chain(outcome.open_waits));
    Ok(Plan {
        nodes: targets.into_iter().map(|target| target.name).collect(),
        accepted: refused.is_empty(),
        can_finish,
        rounds: outcome.moves.values().map(|(_, round)| *round).max().unwrap_or_default(),
        budgets: budgets.into_iter().map(|budget| budget.verdict(&pods)).collect(),
        refused,
        pods,
        blockers,
        downtime: downtime::worst_of_each(outcome.downtime),
        warnings,
        capacity,
    })
}

impl Plan {
    /// Shows that the request would be refused, if other drains hold any of its nodes.
    pub fn with_held(mut self, held: &[(NodeName, DrainId)], now: Timestamp) -> Self {
        let mut by_drain = BTreeMap::<DrainId, Vec<NodeName>>::new();
        for (node, drain) in held {
            by_drain.entry(*drain).or_default().push(node.clone());
        }
        let waits: Vec<Holdup> = by_drain
            .into_iter()
            .map(|(drain, nodes)| Holdup::new(Cause::NodesHeld { drain, nodes }, None))
            .collect();
        self.blockers.splice(0..0, Blockers::default().updated(&waits, None, now).iter().cloned());
        self.accepted &= held.is_empty();
        self
    }
}

fn judged_pods(rules: &Rules<'_>, node: &Node) -> Vec<PlannedPod> {
    let pods = rules.snapshot.pods_on(&node.name).map(|pod| {
        let verdict = rules.judge(pod, node);
        let obstacle = replace_first::deployment_for(rules.snapshot, pod, node, rules.request.replace_first).err();
        PlannedPod {
            pod: pod.id.clone(),
            node: node.name.clone(),
            verdict,
            message: verdict.reason.explain().into(),
            critical: pod.critical,
            method: None,
            round: None,
            not_replaced_first: if verdict.action == PodAction::Evict { obstacle } else { None },
        }
    });
    let mut pods: Vec<PlannedPod> = pods.collect();
    pods.sort_by(|a, b| a.pod.cmp(&b.pod));
    pods
}

/// The waits whose length nobody can know. The dry run treats them as over at once.
fn foreseen_delays(rules: &Rules<'_>, nodes: &[&Node]) -> Vec<Blocker> {
    let of_node = |node: &&Node| {
        let annotations = rules.delay_annotations(node).to_vec();
        let delay = (!annotations.is_empty()).then(|| Holdup::new(Cause::DelayAnnotation { annotations }, None));
        let down = (!node.ready).then(|| Holdup::new(Cause::NodeDown { node: node.name.clone() }, None));
        let awaited = rules.snapshot.pods_on(&node.name).filter(|pod| pod.is_live()).filter_map(|pod| {
            let verdict = rules.judge(pod, node);
            (verdict.action == PodAction::Wait && !never_finishes(rules.snapshot, pod, verdict.reason))
                .then(|| Holdup::new(Cause::WaitingForPod { reason: verdict.reason }, Some(pod.id.clone())))
        });
        let waits: Vec<Holdup> = down.into_iter().chain(delay).chain(awaited).collect();
        Blockers::default()
            .updated(&waits, Some(&node.name), rules.now)
            .iter()
            .cloned()
            .collect::<Vec<_>>()
    };
    nodes.iter().flat_map(of_node).collect()
}
