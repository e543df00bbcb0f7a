//! Whether a request can be accepted, judged on fresh reads before anything is touched.

use crate::{
    names::{DrainId, InstallationId, NodeName, PodRef, some_of},
    request::{DrainRequest, InvalidField, MOST_NODES, OnConflict, PodAction},
    rules::{
        classes::Rules,
        empty_cluster::Workers,
        order::{Target, targets},
        own_database::StrandedDatabase,
    },
    snapshot::{Node, Snapshot},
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

impl RefusedPod {
    fn with_fields(&self) -> String {
        format!("{} ({})", self.pod, self.fields.join(", "))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Invalid(#[from] InvalidField),
    #[error("the cluster has no node named {}", some_of(.0))]
    UnknownNodes(Vec<NodeName>),
    #[error("no node matches the selector {0}")]
    NoMatch(String),
    #[error("say what to do with {}", some_of(.0.iter().map(RefusedPod::with_fields)))]
    Pods(Vec<RefusedPod>),
    #[error("no schedulable node would be left; set allow_empty_cluster if that is what you want")]
    EmptyCluster,
    #[error(
        "no schedulable node would be left, because other drains are taking the rest ({}); wait until their nodes are \
         back, or set allow_empty_cluster if that is what you want",
        some_of(.0)
    )]
    EmptyWithOthers(Vec<DrainId>),
    #[error(
        "drain {drain} of another installation of Ebbtide holds {}; cancel or release it there, or set on_conflict to \
         take_over",
        some_of(nodes)
    )]
    HeldElsewhere { drain: DrainId, nodes: Vec<NodeName> },
    #[error(transparent)]
    StrandsDatabase(#[from] StrandedDatabase),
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

/// Whether the pods' controllers could change `outcome`, which was reached without them. A controller's template can
/// make a refused pod stay, and can put a pod into the class `tolerating`.
pub fn depends_on_controllers(request: &DrainRequest, outcome: &Result<Vec<Target>, Refusal>) -> bool {
    match outcome {
        Ok(_) => request.pods.tolerating == PodAction::Refuse,
        Err(refusal) => matches!(refusal, Refusal::Pods(_)),
    }
}

pub fn check_choice(request: &DrainRequest, snapshot: &Snapshot, nodes: &[&Node]) -> Result<(), Refusal> {
    // A misspelt key would otherwise put all zones out at once.
    if let Some(key) = request
        .one_at_a_time_by
        .as_ref()
        .filter(|key| nodes.iter().all(|node| node.labels.get(key).is_none()))
    {
        return Err(InvalidField::new("one_at_a_time_by", format!("none of the nodes has the label {key}")).into());
    }
    let empties = Workers::beside(request, nodes, snapshot).none_left();
    if empties && !request.allow_empty_cluster { Err(Refusal::EmptyCluster) } else { Ok(()) }
}

/// Refuses nodes that another installation has marked. Only the marks show that, since it has its own database.
pub fn check_installation(request: &DrainRequest, own: InstallationId, nodes: &[&Node]) -> Result<(), Refusal> {
    match nodes.iter().find_map(|node| node.marks.foreign_drain(own)) {
        Some(drain) if request.on_conflict != OnConflict::TakeOver => {
            let held = nodes.iter().filter(|node| node.marks.is_marked_by(drain));
            Err(Refusal::HeldElsewhere { drain, nodes: held.map(|node| node.name.clone()).collect() })
        }
        _ => Ok(()),
    }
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
