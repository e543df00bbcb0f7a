//! Checks, on fresh reads, whether a drain's nodes can be switched off. Any replica can do that, without the lease.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream, try_join};

use super::{
    cluster::{ClusterHandle, ReadError},
    ports::ClusterError,
    replica::Engine,
};
use crate::domain::{
    names::{ClusterName, NodeName},
    request::DrainRequest,
    rules::Rules,
    selector::SelectorText,
    snapshot::{Change, Kind, Object, Snapshot},
    switch_off::{self, DrainedNode, Hazard, Scope},
};

/// Up to this many nodes are read one by one. For more, one list of all pods and one of all nodes cost less.
const FEW_NODES: usize = 32;
const READS_AT_ONCE: usize = 8;

impl Engine {
    /// The nodes that cannot be switched off now, each with the reason.
    pub async fn check(
        &self,
        cluster: &ClusterName,
        request: &DrainRequest,
        scope: Scope,
        nodes: &[DrainedNode],
    ) -> Result<Vec<(NodeName, Hazard)>, ReadError> {
        let nodes: Vec<_> = nodes.iter().filter(|node| switch_off::needs_check(request, scope, node)).collect();
        if nodes.is_empty() {
            return Ok(Vec::new());
        }
        let unknown = || ClusterError(format!("this replica does not manage the cluster {cluster}"));
        let cluster = ClusterHandle::new(self, cluster, self.clusters.get(cluster).ok_or_else(unknown)?);
        // In another cluster every node would look deleted, and pass.
        let ((), mut snapshot) = try_join!(cluster.verify_identity(), read(&cluster, &nodes))?;
        let late = match request.retired_pool().filter(|_| scope == Scope::Drain) {
            Some(pool) => read_late_nodes(&cluster, pool, &nodes, &mut snapshot).await?,
            None => Vec::new(),
        };

        let judge = |snapshot: &Snapshot| -> Vec<(NodeName, Hazard)> {
            let rules = Rules { request, scratch_volumes: &self.policy.scratch_volumes, snapshot, now: (self.clock)() };
            let drained = nodes.iter().map(|node| (&node.facts.name, switch_off::check(&rules, scope, node)));
            let late = late.iter().filter_map(|name| snapshot.node_named(name));
            let late = late.map(|node| (&node.name, switch_off::check_late_node(&rules, node)));
            drained
                .chain(late)
                .filter_map(|(name, result)| Some((name.clone(), result.err()?)))
                .collect()
        };
        let hazards = judge(&snapshot);
        // The rules leave a pod whose controller names the node. A large cluster has many controllers, so they are
        // listed only when a pod fails the check.
        if !hazards
            .iter()
            .any(|(_, hazard)| matches!(hazard, Hazard::PodsOnNode(_) | Hazard::JoinedPool(_)))
        {
            return Ok(hazards);
        }
        cluster.list_fresh(Kind::CONTROLLERS, &mut snapshot).await?;
        Ok(judge(&snapshot))
    }
}

/// The nodes of `pool` that the drain does not have. Adds them and their pods to `snapshot`.
async fn read_late_nodes(
    cluster: &ClusterHandle,
    pool: &SelectorText,
    drained: &[&DrainedNode],
    snapshot: &mut Snapshot,
) -> Result<Vec<NodeName>, ReadError> {
    if drained.len() <= FEW_NODES {
        cluster.list_fresh(&[Kind::Node], snapshot).await?;
    }
    let known: HashSet<&NodeName> = drained.iter().map(|node| &node.facts.name).collect();
    let late = snapshot.nodes().filter(|node| pool.matches(&node.labels) && !known.contains(&node.name));
    let late: Vec<NodeName> = late.map(|node| node.name.clone()).collect();
    cluster.list_pods_on(&late, snapshot).await?;
    Ok(late)
}

/// A node is read after its pods, which proves that it was still cordoned when they had been listed.
async fn read(cluster: &ClusterHandle, nodes: &[&DrainedNode]) -> Result<Snapshot, ReadError> {
    if nodes.len() <= FEW_NODES {
        return read_one_by_one(cluster, nodes).await;
    }
    let names: Vec<NodeName> = nodes.iter().map(|node| node.facts.name.clone()).collect();
    let mut snapshot = Snapshot::default();
    cluster.list_pods_on(&names, &mut snapshot).await?;
    cluster.list_fresh(&[Kind::Node], &mut snapshot).await?;
    Ok(snapshot)
}

async fn read_one_by_one(cluster: &ClusterHandle, nodes: &[&DrainedNode]) -> Result<Snapshot, ReadError> {
    let reads: Vec<_> = nodes.iter().map(|node| cluster.inspect(&node.facts.name)).collect();
    let inspections: Vec<_> = stream::iter(reads).buffered(READS_AT_ONCE).try_collect().await?;
    let mut snapshot = Snapshot::default();
    let mut needs_volumes = false;
    for (drained, inspection) in nodes.iter().zip(inspections) {
        let Some(node) = inspection.node else { continue };
        snapshot.apply(Change::Put(Kind::Node, Object::Node(node.into())));
        for pod in inspection.pods {
            needs_volumes |= !pod.claims.is_empty() && !drained.named_pods.contains(&pod.id.uid);
            snapshot.apply(Change::Put(Kind::Pod, Object::Pod(pod.into())));
        }
    }
    if needs_volumes {
        cluster.list_fresh(&[Kind::Claim, Kind::Volume], &mut snapshot).await?;
    }
    Ok(snapshot)
}
