//! A drain must not strand Ebbtide's own Postgres. While that is down, Ebbtide cannot lift the cordon that keeps it down.

use core::net::IpAddr;
use std::collections::HashSet;

use crate::{
    names::{InstallationId, NodeName, PodRef},
    request::{OnTimeout, PodAction},
    rules::{classes::Rules, empty_cluster::out_at_once},
    snapshot::{Node, Pod, Snapshot},
};

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "Ebbtide's own Postgres runs in {pod} on {node}, and Ebbtide cannot lift a cordon while its database is down. \
     {cause}, or drain this node with kubectl. To move only the other pods, run: \
     kubectl -n {} label pod {} cluster.x-k8s.io/drain=skip",
    pod.namespace,
    pod.name
)]
pub struct StrandedDatabase {
    pub pod: PodRef,
    pub node: NodeName,
    pub cause: Stranding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stranding {
    #[error("Nothing would recreate that pod. Move the database to another node first")]
    NoController,
    #[error(
        "No node that stays in service has a Ready standby, or can take that pod. Switch over to a standby on such a \
         node, or add a node that has room for the pod and can mount its volumes"
    )]
    NowhereToGo,
}

/// `nodes`, and those of this installation's other drains, which may count on one of `nodes` to take Postgres.
pub fn nodes_at_risk<'a>(
    own: InstallationId,
    nodes: &[&Node],
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Node> + use<'a> {
    let chosen: HashSet<NodeName> = nodes.iter().map(|node| node.name.clone()).collect();
    snapshot.nodes().filter(move |node| {
        chosen.contains(&node.name) || (node.marks.marked_by().is_some() && node.marks.foreign_drain(own).is_none())
    })
}

/// The pod at risk that has `address`, with its node. A finished pod still shows an address that it no longer has.
pub fn pod_at<'a>(
    address: IpAddr,
    own: InstallationId,
    nodes: &[&Node],
    snapshot: &'a Snapshot,
) -> Option<(&'a Pod, &'a Node)> {
    nodes_at_risk(own, nodes, snapshot)
        .flat_map(|node| snapshot.pods_on(&node.name).map(move |pod| (pod, node)))
        .find(|(pod, _)| pod.ip == Some(address) && pod.is_live())
}

/// `address` is the one that Postgres reports. If [`pod_at`] finds it, the snapshot needs the pods of all nodes.
pub fn check(rules: &Rules<'_>, own: InstallationId, nodes: &[&Node], address: IpAddr) -> Result<(), StrandedDatabase> {
    let Some((pod, node)) = pod_at(address, own, nodes, rules.snapshot) else { return Ok(()) };
    let is_moved = match rules.judge(pod, node).action {
        PodAction::Evict => true,
        PodAction::Wait => rules.request.on_timeout == OnTimeout::Force,
        PodAction::Leave | PodAction::Refuse => false,
    };
    match stranding(rules, nodes, pod, node) {
        Some(cause) if is_moved => Err(StrandedDatabase { pod: pod.id.clone(), node: node.name.clone(), cause }),
        _ => Ok(()),
    }
}

fn stranding(rules: &Rules<'_>, nodes: &[&Node], pod: &Pod, home: &Node) -> Option<Stranding> {
    let snapshot = rules.snapshot;
    let drained: HashSet<&NodeName> = nodes.iter().map(|node| &node.name).collect();
    let has_home = drained.contains(&home.name);
    let Some(owner) = pod.replica_of() else { return has_home.then_some(Stranding::NoController) };
    // The cordon does not keep its successor away.
    if pod.tolerates_cordon() || pod.skipped_scheduler {
        return None;
    }
    let standbys = snapshot.group(&owner.uid).ready.iter().filter_map(|uid| snapshot.pod(uid));
    let with_standby: HashSet<&NodeName> = standbys.filter_map(|standby| standby.node.as_ref()).collect();
    let can_serve = |node: &&Node| {
        node.name != home.name
            && ((node.ready && with_standby.contains(&node.name))
                || (node.takes_pods() && snapshot.has_room(node, pod)))
    };
    let (inside, outside): (Vec<&Node>, Vec<&Node>) =
        snapshot.nodes().filter(can_serve).partition(|node| drained.contains(&node.name));
    // A node with another drain's mark is about to lose its pods too.
    let has_node_outside = outside.iter().any(|node| node.marks.marked_by().is_none());
    // Any of the drain's nodes may be out together with the pod's own.
    let has_node_inside = inside.len() + usize::from(has_home) > out_at_once(rules.request, nodes.len());
    let makes_a_difference = has_home || !inside.is_empty();
    (makes_a_difference && !has_node_outside && !has_node_inside).then_some(Stranding::NowhereToGo)
}
