//! A fresh list of one node's pods, at a cost that does not grow with the cluster.
//!
//! Before Kubernetes 1.31, or on an old etcd, the API server answers such a list by reading every pod from etcd. Only
//! its cache has an index by node. So in a large cluster etcd is asked just for its current version, and the cache for
//! a list that is no older.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use futures::{FutureExt, TryStreamExt, future::select_ok};
use tokio::{sync::Semaphore, time::sleep};

use super::{Kubernetes, call_result, convert::path, read::PAGE_TIMEOUT};
use crate::{
    domain::{
        names::NodeName,
        snapshot::{Kind, Object},
    },
    engine::ports::ClusterError,
};

/// Up to this many nodes, a read of every pod is accepted, to spare a further request and the wait for the cache.
const SMALL_CLUSTER: usize = 50;
/// The cache learns of a version only when some pod changes, which in a quiet cluster may be never.
const CACHE_PATIENCE: Duration = Duration::from_millis(250);

pub struct Scans {
    nodes: AtomicUsize,
    /// A busy API server is slow to answer from its cache too, and must not get a scan for each node on top.
    turn: Semaphore,
}

impl Scans {
    pub fn new() -> Self {
        Self { nodes: AtomicUsize::new(0), turn: Semaphore::new(1) }
    }

    pub fn note_nodes(&self, count: usize) {
        self.nodes.store(count, Ordering::Relaxed);
    }
}

pub async fn list(cluster: &Kubernetes, node: &NodeName) -> Result<Vec<Object>, ClusterError> {
    let fields = format!("spec.nodeName={node}");
    let scan = cluster.pages(Kind::Pod, &fields).map_ok(|page| page.objects).try_concat();
    if cluster.scans.nodes.load(Ordering::Relaxed) <= SMALL_CLUSTER {
        return scan.await;
    }
    let late_scan = async {
        sleep(CACHE_PATIENCE).await;
        let _turn = cluster.scans.turn.acquire().await;
        scan.await
    };
    // The wait for a turn counts too: a drain cannot pause or end while this call is under way.
    let first = select_ok([cached(cluster, &fields).boxed(), late_scan.boxed()]);
    Ok(call_result::within(PAGE_TIMEOUT, first.map(Ok)).await??.0)
}

async fn cached(cluster: &Kubernetes, fields: &str) -> Result<Vec<Object>, ClusterError> {
    // A list of one name reads one key.
    let nobody = [("fieldSelector", "metadata.name=ebbtide-version-probe")];
    let version = cluster.page(Kind::Pod, "/api/v1/namespaces/kube-system/pods", &nobody).await?.version;
    // With a limit, the list would go to etcd after all.
    let query = [("fieldSelector", fields), ("resourceVersion", &version), ("resourceVersionMatch", "NotOlderThan")];
    Ok(cluster.page(Kind::Pod, path(Kind::Pod), &query).await?.objects)
}
