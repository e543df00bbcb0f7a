//! One cluster as the engine uses it, and the reads that must not come from the watches.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream, try_join};
use tracing::warn;

use super::{
    clock_lead,
    ports::{Cluster, ClusterError, StoreError},
    replica::Engine,
};
use crate::domain::{
    call::Inspection,
    duration::Duration,
    names::{ClusterName, Name, NodeName},
    snapshot::{Change, Kind, Object, OwnerKind, Pod, Snapshot},
};

const READS_AT_ONCE: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone)]
pub struct ClusterHandle {
    pub engine: Engine,
    pub name: ClusterName,
    pub api: Arc<dyn Cluster>,
}

impl ClusterHandle {
    pub fn new(engine: &Engine, name: &ClusterName, api: &Arc<dyn Cluster>) -> Self {
        Self { engine: engine.clone(), name: name.clone(), api: api.clone() }
    }

    /// Fails if the name is bound to another cluster. The first call binds the name to this cluster.
    pub async fn verify_identity(&self) -> Result<(), ReadError> {
        let found = self.api.identity().await?;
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

    /// How far the server's clock is ahead of the cluster's. It stays at `known` unless that is clearly wrong.
    pub fn clock_lead(&self, known: Duration) -> Duration {
        self.api
            .time()
            .map_or(known, |time| clock_lead::revised(known, (self.engine.clock)(), &time))
    }

    pub async fn inspect(&self, name: &NodeName) -> Result<Inspection, ReadError> {
        // The node is read last, which proves that it was still cordoned after its pods were listed.
        let objects = self.api.pods_on(name).await?;
        let node = self.api.node(name).await?;
        if node.is_none() {
            self.verify_identity().await?;
        }
        let pods = objects.into_iter().filter_map(|object| match object {
            Object::Pod(pod) => Some(*pod),
            _ => None,
        });
        Ok(Inspection { node, pods: pods.collect() })
    }

    pub async fn list_fresh(&self, kinds: &[Kind], snapshot: &mut Snapshot) -> Result<(), ReadError> {
        let lists: Vec<_> = kinds.iter().map(|&kind| self.api.list(kind).map(move |page| (kind, page))).collect();
        let mut pages = stream::iter(lists).flatten_unordered(READS_AT_ONCE);
        let mut forbidden = Vec::new();
        while let Some((kind, page)) = pages.next().await {
            match page {
                Err(error) if error.switches_off(kind) => forbidden.push(kind),
                page => {
                    for object in page.map_err(ClusterError::from)? {
                        snapshot.apply(Change::Put(kind, object));
                    }
                }
            }
        }
        for &kind in kinds {
            snapshot.apply(if forbidden.contains(&kind) { Change::Forbidden(kind) } else { Change::Watching(kind) });
        }
        snapshot.apply(Change::ClockLead(self.clock_lead(Duration::ZERO)));
        Ok(())
    }

    pub async fn list_nodes(&self) -> Result<Snapshot, ReadError> {
        let mut snapshot = Snapshot::default();
        try_join!(self.verify_identity(), self.list_fresh(&[Kind::Node], &mut snapshot))?;
        Ok(snapshot)
    }

    /// Adds the pods of `nodes` to `snapshot`, and the volumes that the pod rules need.
    pub async fn list_pods_on(&self, nodes: &[NodeName], snapshot: &mut Snapshot) -> Result<(), ReadError> {
        let mut pages = if is_one_list_cheaper(nodes.len(), snapshot.nodes().count()) {
            self.api.list(Kind::Pod).err_into().boxed()
        } else {
            let lists: Vec<_> = nodes.iter().map(|node| self.api.pods_on(node)).collect();
            stream::iter(lists).buffered(READS_AT_ONCE).boxed()
        };
        let nodes: HashSet<&NodeName> = nodes.iter().collect();
        let is_wanted = |object: &Object| matches!(object, Object::Pod(pod) if pod.node.as_ref().is_some_and(|on| nodes.contains(on)));
        while let Some(page) = pages.try_next().await? {
            for pod in page.into_iter().filter(is_wanted) {
                snapshot.apply(Change::Put(Kind::Pod, pod));
            }
        }
        if nodes.iter().flat_map(|node| snapshot.pods_on(node)).any(|pod| !pod.claims.is_empty()) {
            self.list_fresh(&[Kind::Claim, Kind::Volume], snapshot).await?;
        }
        Ok(())
    }

    /// Notes in `snapshot` where Ebbtide may not patch the pods that it would replace first. If the API server does not
    /// say, the right is assumed.
    pub async fn review_pod_patches(&self, nodes: &[NodeName], snapshot: &mut Snapshot) {
        let has_deployment = |pod: &&Pod| {
            snapshot
                .workload_of(pod)
                .is_some_and(|workload| workload.id.kind == OwnerKind::Deployment)
        };
        let pods = nodes.iter().flat_map(|node| snapshot.pods_on(node)).filter(has_deployment);
        let namespaces: BTreeSet<Name> = pods.map(|pod| pod.id.namespace.clone()).collect();
        if let Err(error) = self.note_denials(&namespaces, snapshot).await {
            warn!(%error, "the right to patch pods cannot be checked, so the plan assumes it");
        }
    }

    async fn note_denials(&self, namespaces: &BTreeSet<Name>, snapshot: &mut Snapshot) -> Result<(), ClusterError> {
        if namespaces.is_empty() || self.api.may_patch_pods(None).await? {
            return Ok(());
        }
        let reviews: Vec<_> = namespaces.iter().map(|namespace| self.api.may_patch_pods(Some(namespace))).collect();
        let mut answers = stream::iter(reviews).buffered(READS_AT_ONCE);
        for namespace in namespaces {
            if answers.try_next().await? == Some(false) {
                snapshot.apply(Change::PodPatchDenied(namespace.clone()));
            }
        }
        Ok(())
    }
}

/// Whether one list of all pods costs less than a list for each chosen node.
fn is_one_list_cheaper(chosen_nodes: usize, all_nodes: usize) -> bool {
    chosen_nodes > (all_nodes / 4).clamp(1, 32)
}
