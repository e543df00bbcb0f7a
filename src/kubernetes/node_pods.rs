//! A fresh list of one node's pods, at a cost that does not grow with the cluster.
//!
//! Before Kubernetes 1.31, or on an old etcd, the API server answers such a list by reading every pod from etcd. Only
//! the API server's cache has an index by node. So in a large cluster we ask etcd only for its current version, and
//! then ask the cache for a list that is at least that new.

use std::{sync::atomic::Ordering, time::Duration};

use futures::{FutureExt, TryStreamExt, future::select_ok};
use tokio::time::sleep;

use super::{call_result, connection::Kubernetes, convert::path, read::PAGE_TIMEOUT};
use crate::{
    domain::{
        names::NodeName,
        snapshot::{Kind, Object},
    },
    engine::ports::{ClusterError, ListError},
};

/// Up to this many nodes, a scan of all pods costs less than an extra request and the wait for the cache.
const SMALL_CLUSTER: usize = 50;
/// The cache reaches a new version only when some pod changes. In a quiet cluster that may never happen.
const CACHE_TIMEOUT: Duration = Duration::from_millis(250);

pub async fn list(cluster: &Kubernetes, node: &NodeName) -> Result<Vec<Object>, ClusterError> {
    let fields = format!("spec.nodeName={node}");
    let scan = cluster.pages(Kind::Pod, &fields).map_ok(|page| page.objects).try_concat();
    if cluster.node_count.load(Ordering::Relaxed) <= SMALL_CLUSTER {
        return Ok(scan.await?);
    }
    let late_scan = async {
        sleep(CACHE_TIMEOUT).await;
        // A busy API server is also slow to answer from its cache. It must not get a scan for every node on top of that.
        let _permit = cluster.scan_permit.acquire().await;
        scan.await
    };
    // The timeout includes the wait for the permit, because a drain cannot pause or end while this call is in flight.
    let first = select_ok([cached(cluster, &fields).boxed(), late_scan.boxed()]);
    Ok(call_result::with_timeout(PAGE_TIMEOUT, first.map(Ok)).await??.0)
}

async fn cached(cluster: &Kubernetes, fields: &str) -> Result<Vec<Object>, ListError> {
    // A list of one name reads only one key from etcd, and returns the current version.
    let no_pod = [("fieldSelector", "metadata.name=ebbtide-version-probe")];
    let version = cluster.page(Kind::Pod, "/api/v1/namespaces/kube-system/pods", &no_pod).await?.version;
    // With a limit, the list would go to etcd after all.
    let query = [("fieldSelector", fields), ("resourceVersion", &version), ("resourceVersionMatch", "NotOlderThan")];
    Ok(cluster.page(Kind::Pod, path(Kind::Pod), &query).await?.objects)
}
