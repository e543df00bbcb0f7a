//! Fresh reads of a cluster.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream, try_join};

use super::{
    Site,
    ports::{ClusterError, StoreError},
};
use crate::domain::{
    call::Inspection,
    names::NodeName,
    snapshot::{Change, Kind, Object, Snapshot},
};

/// Past this many nodes, or this share of the cluster's, listing all pods is cheaper than asking for each node's.
const FEW_NODES: usize = 32;
const FEW_IS_ONE_IN: usize = 4;
const READS_AT_ONCE: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Site {
    /// Fails unless the cluster is the one that its name has always meant.
    pub async fn verify(&self) -> Result<(), ReadError> {
        let found = self.cluster.identity().await?;
        let bound = self.engine.store.bind(&self.name, &found).await?;
        if bound == found {
            return Ok(());
        }
        Err(ReadError::Cluster(ClusterError(format!(
            "the name {} belongs to the cluster whose kube-system namespace has the UID {bound}, but the kubeconfig \
             leads to {found}; restore the context, or give this cluster another name",
            self.name
        ))))
    }

    pub async fn inspect(&self, name: &NodeName) -> Result<Inspection, ReadError> {
        // The node last: it then was still cordoned after its pods were seen.
        let objects = self.cluster.pods_on(name).await?;
        let node = self.cluster.node(name).await?;
        if node.is_none() {
            self.verify().await?;
        }
        let pods = objects.into_iter().filter_map(|object| match object {
            Object::Pod(pod) => Some(*pod),
            _ => None,
        });
        Ok(Inspection { node, pods: pods.collect() })
    }

    pub async fn survey(&self, kinds: &[Kind], snapshot: &mut Snapshot) -> Result<(), ReadError> {
        let lists: Vec<_> = kinds
            .iter()
            .map(|&kind| self.cluster.list(kind).map_ok(move |page| (kind, page)))
            .collect();
        let mut pages = stream::iter(lists).flatten_unordered(READS_AT_ONCE);
        while let Some((kind, page)) = pages.try_next().await? {
            page.into_iter().for_each(|object| snapshot.apply(Change::Put(kind, object)));
        }
        kinds.iter().for_each(|kind| snapshot.apply(Change::Watching(*kind)));
        Ok(())
    }

    pub async fn survey_nodes(&self) -> Result<Snapshot, ReadError> {
        let mut snapshot = Snapshot::default();
        try_join!(self.verify(), self.survey(&[Kind::Node], &mut snapshot))?;
        Ok(snapshot)
    }

    /// Adds what the pod rules need to know about `nodes`.
    pub async fn survey_pods(&self, nodes: &[NodeName], snapshot: &mut Snapshot) -> Result<(), ReadError> {
        let mut pages = if nodes.len() > FEW_NODES.min(snapshot.nodes().count() / FEW_IS_ONE_IN).max(1) {
            self.cluster.list(Kind::Pod)
        } else {
            let lists: Vec<_> = nodes.iter().map(|node| self.cluster.pods_on(node)).collect();
            stream::iter(lists).buffered(READS_AT_ONCE).boxed()
        };
        let nodes: HashSet<&NodeName> = nodes.iter().collect();
        let is_wanted =
            |it: &Object| matches!(it, Object::Pod(pod) if pod.node.as_ref().is_some_and(|on| nodes.contains(on)));
        while let Some(page) = pages.try_next().await? {
            page.into_iter()
                .filter(is_wanted)
                .for_each(|pod| snapshot.apply(Change::Put(Kind::Pod, pod)));
        }
        if nodes.iter().flat_map(|node| snapshot.pods_on(node)).any(|pod| !pod.claims.is_empty()) {
            self.survey(&[Kind::Claim, Kind::Volume], snapshot).await?;
        }
        Ok(())
    }
}
