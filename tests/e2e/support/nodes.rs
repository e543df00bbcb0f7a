//! Pools of nodes, and the marks that a drain puts on them.

use ebbtide_sandbox::{Hold, Node, text, wait};
use serde_json::json;

use super::{Stage, movable};

pub const OWNER: &str = "ebbtide/drain";
pub const NO_BALANCER: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
pub const CORDON: &str = r#""unschedulable":true"#;
pub const DELAY: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/test";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// A node in each of `zones`. Each node has one pod with the node's name, which does not stop until [`let_go`].
pub fn fleet<const SIZE: usize>(stage: &Stage, zones: [&str; SIZE]) -> [Node; SIZE] {
    let nodes: [Node; SIZE] = std::array::from_fn(|number| {
        let labels = json!({"pool": "old", ZONE: zones[number]});
        stage.add_node_with(&format!("old-{number}"), json!({"metadata": {"labels": labels}}))
    });
    stage.run(nodes.iter().map(|node| movable(node.name()).on(node)));
    for node in &nodes {
        stage.hold(Hold::Stop, node.name());
    }
    nodes
}

pub fn let_go(stage: &Stage, nodes: &[Node]) {
    for node in nodes {
        stage.remove_hold(Hold::Stop, node.name());
    }
}

pub fn names(nodes: &[Node]) -> Vec<&str> {
    nodes.iter().map(Node::name).collect()
}

/// The effect of the taint that marks a queued node.
pub fn queued_effect(node: &Node) -> Option<String> {
    let node = node.read();
    node["spec"]["taints"]
        .as_array()?
        .iter()
        .find(|taint| taint["key"] == "ebbtide/queued")
        .map(|taint| text(&taint["effect"]))
}

/// Waits until the node shows no trace of a drain. The cordon's taint is lifted by Kubernetes, a moment later.
#[track_caller]
pub fn wait_until_unmarked(node: &Node) {
    wait::until(&format!("{} has no marks", node.name()), || {
        !node.is_cordoned()
            && node.taints().is_empty()
            && node.label(NO_BALANCER).is_none()
            && node.annotation(OWNER).is_none()
    });
}
