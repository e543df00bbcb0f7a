//! The engine's `Cluster` port, on a real cluster.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use futures::{
    StreamExt, TryStreamExt,
    stream::{BoxStream, select_all},
};
use jiff::Timestamp;
use serde::de::IgnoredAny;

use super::{
    connection::Kubernetes,
    convert::{self, Resource},
    node_pods, operations,
    read::wanted_fields,
    rights, watch,
};
use crate::{
    domain::{
        call::{CallResult, Operation},
        kube_event::KubeEvent,
        names::{Name, NodeName, Uid},
        snapshot::{Change, Kind, Node, Object},
    },
    engine::ports::{Cluster, ClusterError, ListError},
};

#[async_trait]
impl Cluster for Kubernetes {
    async fn identity(&self) -> Result<Uid, ClusterError> {
        let namespace = self.get::<Resource<IgnoredAny>>("/api/v1/namespaces/kube-system").await?;
        let missing = || ClusterError("the cluster has no namespace kube-system".into());
        namespace.map(|namespace| namespace.metadata.uid).ok_or_else(missing)
    }

    fn time(&self) -> Option<RangeInclusive<Timestamp>> {
        self.clock.now()
    }

    fn watch(&self) -> BoxStream<'static, Change> {
        select_all(Kind::ALL.iter().map(|kind| watch::follow(self.clone(), *kind).boxed())).boxed()
    }

    fn list(&self, kind: Kind) -> BoxStream<'_, Result<Vec<Object>, ListError>> {
        self.pages(kind, wanted_fields(kind)).map_ok(|page| page.objects).boxed()
    }

    async fn pods_on(&self, node: &NodeName) -> Result<Vec<Object>, ClusterError> {
        node_pods::list(self, node).await
    }

    async fn node(&self, name: &NodeName) -> Result<Option<Node>, ClusterError> {
        Ok(self.get(&format!("{}/{name}", convert::path(Kind::Node))).await?.map(convert::node))
    }

    async fn may_patch_pods(&self, namespace: Option<&Name>) -> Result<bool, ClusterError> {
        rights::may_patch_pods(self, namespace).await
    }

    async fn perform(&self, operation: &Operation) -> CallResult {
        operations::perform(self, operation).await
    }

    async fn publish_event(&self, kube_event: &KubeEvent) -> CallResult {
        operations::publish_event(self, kube_event).await
    }
}
