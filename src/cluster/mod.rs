//! A real cluster, through kube. Objects are trimmed to the domain's types as they arrive.

mod answer;
mod connect;
mod convert;
mod operations;
mod placeholder;
mod watch;

use std::time::Duration;

use async_trait::async_trait;
pub use connect::{Access, ConnectError};
use convert::Trim;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use k8s_openapi::api::{
    apps::v1 as apps, core::v1 as core, networking::v1 as networking, policy::v1 as policy, storage::v1 as storage,
};
use kube::{Api, Client};
pub use placeholder::PlaceholderSettings;

use crate::{
    domain::{
        bulletin::Bulletin,
        call::{Answer, Operation},
        cluster::{Change, Kind, Node, Object},
        names::{NodeName, Uid},
    },
    engine::ports::{Cluster, ClusterError},
};

/// kube sets no limit of its own on how long an answer may take.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Kubernetes {
    client: Client,
    placeholders: PlaceholderSettings,
}

/// Calls a function that is generic over the Kubernetes type of `kind`.
macro_rules! for_kind {
    ($kind:expr, $function:ident($($argument:expr),*)) => {
        match $kind {
            Kind::Node => watch::$function::<core::Node>($($argument),*).boxed(),
            Kind::Pod => watch::$function::<core::Pod>($($argument),*).boxed(),
            Kind::Budget => watch::$function::<policy::PodDisruptionBudget>($($argument),*).boxed(),
            Kind::Deployment => watch::$function::<apps::Deployment>($($argument),*).boxed(),
            Kind::ReplicaSet => watch::$function::<apps::ReplicaSet>($($argument),*).boxed(),
            Kind::StatefulSet => watch::$function::<apps::StatefulSet>($($argument),*).boxed(),
            Kind::ReplicationController => watch::$function::<core::ReplicationController>($($argument),*).boxed(),
            Kind::Claim => watch::$function::<core::PersistentVolumeClaim>($($argument),*).boxed(),
            Kind::Attachment => watch::$function::<storage::VolumeAttachment>($($argument),*).boxed(),
            Kind::Service => watch::$function::<core::Service>($($argument),*).boxed(),
            Kind::NetworkPolicy => watch::$function::<networking::NetworkPolicy>($($argument),*).boxed(),
            Kind::Volume => watch::$function::<core::PersistentVolume>($($argument),*).boxed(),
        }
    };
}

#[async_trait]
impl Cluster for Kubernetes {
    async fn identity(&self) -> Result<Uid, ClusterError> {
        let namespaces = Api::<core::Namespace>::all(self.client.clone());
        Ok(convert::uid(&answer::within(READ_TIMEOUT, namespaces.get("kube-system")).await?.metadata))
    }

    fn watch(&self) -> BoxStream<'static, Change> {
        let placeholders = self.placeholders.clone();
        let kinds = Kind::ALL.iter().map(|kind| for_kind!(kind, follow(self.client.clone(), *kind)));
        let screen = move |change| match change {
            Change::Put(kind, object) => Change::Put(kind, placeholders.screen(object)),
            other => other,
        };
        futures::stream::select_all(kinds).map(screen).boxed()
    }

    async fn list(&self, kind: Kind, on: Option<&NodeName>) -> Result<Vec<Object>, ClusterError> {
        let fields = on.map(|node| format!("spec.nodeName={node}"));
        let objects =
            for_kind!(kind, pages(self.client.clone(), fields)).map_ok(|page| page.objects).try_concat().await?;
        Ok(objects.into_iter().map(|object| self.placeholders.screen(object)).collect())
    }

    async fn node(&self, name: &NodeName) -> Result<Option<Node>, ClusterError> {
        let nodes = Api::<core::Node>::all(self.client.clone());
        match answer::within(READ_TIMEOUT, nodes.get_opt(name)).await?.map(Trim::trim) {
            Some(Object::Node(node)) => Ok(Some(*node)),
            _ => Ok(None),
        }
    }

    async fn perform(&self, operation: &Operation) -> Answer {
        operations::perform(self, operation).await
    }

    async fn announce(&self, bulletin: &Bulletin) -> Answer {
        operations::announce(self, bulletin).await
    }
}
