//! Whether a request can be accepted, judged on fresh reads before anything is touched.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    cluster::{Node, Observation, OwnerKind},
    event::Target,
    names::{NodeName, PodRef, some_of},
    request::{DrainRequest, InvalidField, MOST_NODES, PodAction},
    rules::Rules,
};

/// A pod that the request does not allow Ebbtide to evict or to leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RefusedPod {
    #[serde(flatten)]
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
}

pub fn chosen_nodes<'a>(request: &DrainRequest, seen: &'a Observation) -> Result<Vec<&'a Node>, Refusal> {
    if let Some(selector) = &request.selector {
        let nodes: Vec<&Node> = seen.nodes().filter(|node| selector.matches(&node.labels)).collect();
        return match nodes.len() {
            0 => Err(Refusal::NoMatch(selector.to_string())),
            1..=MOST_NODES => Ok(nodes),
            _ => Err(InvalidField::new("selector", format!("matches more than {MOST_NODES} nodes")).into()),
        };
    }
    let unknown: Vec<NodeName> = request.nodes.iter().filter(|name| seen.node_named(name).is_none()).cloned().collect();
    if !unknown.is_empty() {
        return Err(Refusal::UnknownNodes(unknown));
    }
    Ok(request.nodes.iter().filter_map(|name| seen.node_named(name)).collect())
}

/// The nodes of an acceptable request, in the order in which they start.
pub fn admit(rules: &Rules<'_>) -> Result<Vec<Target>, Refusal> {
    let nodes = chosen_nodes(rules.request, rules.seen)?;
    let refused = refused_pods(rules, &nodes);
    if !refused.is_empty() {
        return Err(Refusal::Pods(refused));
    }
    Ok(targets(rules, nodes))
}

pub fn targets(rules: &Rules<'_>, mut nodes: Vec<&Node>) -> Vec<Target> {
    if rules.request.selector.is_some() {
        // The slowest first, so that the quick ones fill the gaps at the end.
        nodes.sort_by_cached_key(|node| Reverse(work_on(rules, node)));
    }
    nodes.into_iter().map(|node| Target { name: node.name.clone(), uid: node.uid.clone() }).collect()
}

/// Pods that are waited for or go one at a time, then all pods that have to go.
fn work_on(rules: &Rules<'_>, node: &Node) -> (usize, usize) {
    rules.seen.pods_on(&node.name).fold((0, 0), |(slow, all), pod| {
        let stateful = pod.owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::StatefulSet);
        match rules.judge(pod, node).action {
            PodAction::Evict => (slow + usize::from(stateful), all + 1),
            PodAction::Wait => (slow + 1, all + 1),
            PodAction::Leave | PodAction::Refuse => (slow, all),
        }
    })
}

pub fn refused_pods(rules: &Rules<'_>, nodes: &[&Node]) -> Vec<RefusedPod> {
    let pods = nodes.iter().flat_map(|node| rules.seen.pods_on(&node.name).map(move |pod| (pod, *node)));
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
