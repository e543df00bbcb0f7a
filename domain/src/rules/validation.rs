//! Whether a request can be accepted, judged on fresh reads before anything is touched.

use std::{cmp::Reverse, collections::HashSet};

use crate::{
    drain::{DesiredState, command::DrainFacts, event::Target},
    names::{NodeName, PodRef, some_of},
    request::{DrainRequest, InvalidField, MOST_NODES, Mode, PodAction},
    rules::Rules,
    snapshot::{Node, OwnerKind, Snapshot},
};

/// A pod that the request does not allow Ebbtide to evict or to leave.
#[derive(Clone, Debug, PartialEq)]
pub struct RefusedPod {
    pub pod: PodRef,
    pub node: NodeName,
    /// The fields to set to `evict`, `wait` or `leave`, such as `pods.local_storage`.
    pub fields: Vec<String>,
    pub message: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Invalid(#[from] InvalidField),
    #[error("the cluster has no node named {}", some_of(.0))]
    UnknownNodes(Vec<NodeName>),
    #[error("no node matches the selector {0}")]
    NoMatch(String),
    #[error("say what to do with {}", some_of(.0.iter().map(|it| format!("{} ({})", it.pod, it.fields.join(", ")))))]
    Pods(Vec<RefusedPod>),
    #[error("no schedulable node would be left; set allow_empty_cluster if that is what you want")]
    EmptyCluster,
}

pub fn chosen_nodes<'a>(request: &DrainRequest, snapshot: &'a Snapshot) -> Result<Vec<&'a Node>, Refusal> {
    if let Some(selector) = &request.selector {
        let nodes: Vec<&Node> = snapshot.nodes().filter(|node| selector.matches(&node.labels)).collect();
        return match nodes.len() {
            0 => Err(Refusal::NoMatch(selector.to_string())),
            1..=MOST_NODES => Ok(nodes),
            _ => Err(InvalidField::new("selector", format!("matches more than {MOST_NODES} nodes")).into()),
        };
    }
    let unknown: Vec<NodeName> =
        request.nodes.iter().filter(|name| snapshot.node_named(name).is_none()).cloned().collect();
    if !unknown.is_empty() {
        return Err(Refusal::UnknownNodes(unknown));
    }
    Ok(request.nodes.iter().filter_map(|name| snapshot.node_named(name)).collect())
}

/// The nodes of an acceptable request, in the order in which they start.
pub fn validate(rules: &Rules<'_>) -> Result<Vec<Target>, Refusal> {
    let nodes = chosen_nodes(rules.request, rules.snapshot)?;
    check_choice(rules.request, rules.snapshot, &nodes)?;
    let refused = refused_pods(rules, &nodes);
    if !refused.is_empty() {
        return Err(Refusal::Pods(refused));
    }
    Ok(targets(rules, nodes))
}

pub fn check_choice(request: &DrainRequest, snapshot: &Snapshot, nodes: &[&Node]) -> Result<(), Refusal> {
    // A misspelt key would otherwise put all zones out at once.
    if let Some(key) = request
        .one_at_a_time_by
        .as_ref()
        .filter(|key| nodes.iter().all(|it| it.labels.get(key).is_none()))
    {
        return Err(InvalidField::new("one_at_a_time_by", format!("none of the nodes has the label {key}")).into());
    }
    let is_worker = |node: &&Node| node.takes_pods() && !node.is_control_plane();
    let chosen = nodes.iter().copied().filter(is_worker).count();
    let out_at_once = match request.mode {
        Mode::Retire => chosen,
        Mode::Rolling => chosen.min(request.parallel().of(nodes.len())),
    };
    let empties = snapshot.nodes().filter(is_worker).count() <= out_at_once;
    if empties && !request.allow_empty_cluster { Err(Refusal::EmptyCluster) } else { Ok(()) }
}

/// Whether `request`, for the nodes `names`, is a re-run of the active drain that has the nodes `theirs`.
pub fn attaches(request: &DrainRequest, names: &[NodeName], active: &DrainFacts, theirs: &[NodeName]) -> bool {
    let (ours, theirs): (HashSet<&NodeName>, HashSet<&NodeName>) = (names.iter().collect(), theirs.iter().collect());
    // A selector finds fewer nodes once some of them have been retired.
    let same_selector =
        request.selector.is_some() && active.request.as_ref().is_some_and(|active| active.selector == request.selector);
    active.desired_state != DesiredState::Cancel && (ours == theirs || (same_selector && ours.is_subset(&theirs)))
}

pub fn targets(rules: &Rules<'_>, mut nodes: Vec<&Node>) -> Vec<Target> {
    let domain = |node: &Node| node.labels.get(rules.request.one_at_a_time_by.as_ref()?).cloned();
    if rules.request.selector.is_some() {
        // The slowest first, so that the quick ones fill the gaps at the end.
        nodes.sort_by_cached_key(|node| (domain(node), Reverse(work_on(rules, node))));
    }
    nodes
        .into_iter()
        .map(|node| Target { name: node.name.clone(), uid: node.uid.clone(), domain: domain(node) })
        .collect()
}

/// Pods that are waited for or go one at a time, then all pods that have to go.
fn work_on(rules: &Rules<'_>, node: &Node) -> (usize, usize) {
    rules.snapshot.pods_on(&node.name).fold((0, 0), |(slow, all), pod| {
        let stateful = pod.owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::StatefulSet);
        match rules.judge(pod, node).action {
            PodAction::Evict => (slow + usize::from(stateful), all + 1),
            PodAction::Wait => (slow + 1, all + 1),
            PodAction::Leave | PodAction::Refuse => (slow, all),
        }
    })
}

pub fn refused_pods(rules: &Rules<'_>, nodes: &[&Node]) -> Vec<RefusedPod> {
    let pods = nodes
        .iter()
        .flat_map(|node| rules.snapshot.pods_on(&node.name).map(move |pod| (pod, *node)));
    let mut refused: Vec<RefusedPod> = pods
        .filter(|(pod, node)| rules.judge(pod, node).action == PodAction::Refuse)
        .map(|(pod, node)| {
            let classes = rules.classes(pod, node).filter(|class| class.action == PodAction::Refuse);
            let (fields, reasons): (Vec<String>, Vec<&str>) =
                classes.map(|class| (format!("pods.{}", class.reason), class.reason.explain())).unzip();
            RefusedPod { pod: pod.id.clone(), node: node.name.clone(), fields, message: reasons.join("; ") }
        })
        .collect();
    refused.sort_by(|a, b| a.pod.cmp(&b.pod));
    refused
}
