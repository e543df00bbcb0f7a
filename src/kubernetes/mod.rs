//! A real cluster, through kube. Objects are trimmed to the domain's types as they arrive.

mod call_result;
mod connect;
mod convert;
mod node_pods;
mod operations;
mod placeholder;
mod read;
mod watch;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
pub use connect::{Access, ConnectError};
use convert::Resource;
use futures::{
    StreamExt, TryStreamExt,
    stream::{BoxStream, select_all},
};
use kube::Client;
use node_pods::Scans;
pub use placeholder::PlaceholderSettings;
use serde::de::IgnoredAny;

use crate::{
    domain::{
        call::{CallResult, Operation},
        kube_event::KubeEvent,
        names::{NodeName, Uid},
        snapshot::{Change, Kind, Node, Object},
    },
    engine::ports::{Cluster, ClusterError},
};

/// kube sets no limit of its own on how long an answer may take.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Kubernetes {
    client: Client,
    placeholders: PlaceholderSettings,
    scans: Arc<Scans>,
}

#[async_trait]
impl Cluster for Kubernetes {
    async fn identity(&self) -> Result<Uid, ClusterError> {
        let namespace = self.get::<Resource<IgnoredAny>>("/api/v1/namespaces/kube-system").await?;
        let missing = || ClusterError("the cluster has no namespace kube-system".into());
        namespace.map(|it| it.metadata.uid).ok_or_else(missing)
    }

    fn watch(&self) -> BoxStream<'static, Change> {
        select_all(Kind::ALL.iter().map(|kind| watch::follow(self.clone(), *kind).boxed())).boxed()
    }

    fn list(&self, kind: Kind) -> BoxStream<'_, Result<Vec<Object>, ClusterError>> {
        self.pages(kind, "").map_ok(|page| page.objects).boxed()
    }

    async fn pods_on(&self, node: &NodeName) -> Result<Vec<Object>, ClusterError> {
        node_pods::list(self, node).await
    }

    async fn node(&self, name: &NodeName) -> Result<Option<Node>, ClusterError> {
        Ok(self.get(&format!("{}/{name}", convert::path(Kind::Node))).await?.map(convert::node))
    }

    async fn perform(&self, operation: &Operation) -> CallResult {
        operations::perform(self, operation).await
    }

    async fn publish_event(&self, kube_event: &KubeEvent) -> CallResult {
        operations::publish_event(self, kube_event).await
    }
}
