//! A builder for a workload's manifest.

use serde_json::{Value, json};

use super::node::{Node, POOL_LABEL};
use crate::{
    cluster::kubelets::{FAILS_WHEN_STOPPED, NEVER_READY, START_TIME, STOP_TIME},
    json::merge,
};

#[derive(Clone, Copy)]
enum Kind {
    Deployment(usize),
    ReplicaSet(usize),
    ReplicationController(usize),
    StatefulSet(usize),
    DaemonSet,
    Job,
    Pod,
}

/// A workload to run in a [`TestNamespace`](crate::TestNamespace). Its pods have the label `app`. By default they start
/// and stop with no delay.
#[derive(Clone)]
#[must_use]
pub struct App {
    pub(crate) name: String,
    kind: Kind,
    template: Value,
    spec: Value,
}

impl App {
    fn new(name: &str, kind: Kind) -> Self {
        let app = Self { name: name.to_owned(), kind, template: json!({}), spec: json!({}) };
        app.label("app", name).cpu("100m")
    }

    pub fn deployment(name: &str, replicas: usize) -> Self {
        Self::new(name, Kind::Deployment(replicas)).spec(json!({"replicas": replicas}))
    }

    pub fn replica_set(name: &str, replicas: usize) -> Self {
        Self::new(name, Kind::ReplicaSet(replicas)).spec(json!({"replicas": replicas}))
    }

    pub fn replication_controller(name: &str, replicas: usize) -> Self {
        Self::new(name, Kind::ReplicationController(replicas)).spec(json!({"replicas": replicas}))
    }

    pub fn stateful_set(name: &str, replicas: usize) -> Self {
        Self::new(name, Kind::StatefulSet(replicas))
            .spec(json!({"replicas": replicas, "podManagementPolicy": "Parallel"}))
    }

    pub fn daemon_set(name: &str) -> Self {
        Self::new(name, Kind::DaemonSet)
    }

    pub fn job(name: &str) -> Self {
        Self::new(name, Kind::Job).pod_spec(json!({"restartPolicy": "Never"}))
    }

    /// One pod with no controller.
    pub fn pod(name: &str) -> Self {
        Self::new(name, Kind::Pod)
    }

    /// Merges `fields` into the workload's own spec.
    pub fn spec(mut self, fields: Value) -> Self {
        merge(&mut self.spec, fields);
        self
    }

    pub fn pod_spec(mut self, fields: Value) -> Self {
        merge(&mut self.template["spec"], fields);
        self
    }

    pub fn pod_metadata(mut self, fields: Value) -> Self {
        merge(&mut self.template["metadata"], fields);
        self
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.pod_metadata(json!({"labels": {key: value}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.pod_metadata(json!({"annotations": {key: value}}))
    }

    /// Makes `object`, as the API server returned it, the pod's controller.
    pub fn controlled_by(self, object: &Value) -> Self {
        self.pod_metadata(json!({"ownerReferences": [{
            "apiVersion": object["apiVersion"],
            "kind": object["kind"],
            "name": object["metadata"]["name"],
            "uid": object["metadata"]["uid"],
            "controller": true,
        }]}))
    }

    pub fn cpu(self, request: &str) -> Self {
        let resources = json!({"requests": {"cpu": request, "memory": "128Mi"}});
        self.pod_spec(json!({"containers": [{"name": "app", "image": "stand-in", "resources": resources}]}))
    }

    /// Binds the pods to `node` without the scheduler, so a cordon does not stop them.
    pub fn on(self, node: &Node) -> Self {
        self.pod_spec(json!({"nodeName": node.name()}))
    }

    pub fn priority_class(self, name: &str) -> Self {
        self.pod_spec(json!({"priorityClassName": name}))
    }

    /// `time` is a duration such as `500ms` or `2s`.
    pub fn starts_in(self, time: &str) -> Self {
        self.annotation(START_TIME, time)
    }

    pub fn stops_in(self, time: &str) -> Self {
        self.annotation(STOP_TIME, time)
    }

    pub fn never_ready(self) -> Self {
        self.annotation(NEVER_READY, "true")
    }

    pub fn fails_when_stopped(self) -> Self {
        self.annotation(FAILS_WHEN_STOPPED, "true")
    }

    pub(crate) fn replicas(&self, nodes: usize) -> usize {
        match self.kind {
            Kind::Deployment(replicas)
            | Kind::ReplicaSet(replicas)
            | Kind::ReplicationController(replicas)
            | Kind::StatefulSet(replicas) => replicas,
            Kind::DaemonSet => nodes,
            Kind::Job | Kind::Pod => 1,
        }
    }

    /// Returns the API path to post to, and the object. Its pods can run only on the nodes of `namespace`.
    pub(crate) fn manifest(&self, namespace: &str) -> (String, Value) {
        let mut app = self.clone().pod_spec(json!({"nodeSelector": {POOL_LABEL: namespace}}));
        let (group, resource) = match self.kind {
            Kind::Deployment(_) => ("apis/apps", "deployments"),
            Kind::ReplicaSet(_) => ("apis/apps", "replicasets"),
            Kind::ReplicationController(_) => ("api", "replicationcontrollers"),
            Kind::StatefulSet(_) => ("apis/apps", "statefulsets"),
            Kind::DaemonSet => ("apis/apps", "daemonsets"),
            Kind::Job => ("apis/batch", "jobs"),
            Kind::Pod => ("api", "pods"),
        };
        if !matches!(self.kind, Kind::Job | Kind::ReplicationController(_)) {
            app.spec["selector"] = json!({"matchLabels": {"app": self.name}});
        }
        let mut object = if matches!(self.kind, Kind::Pod) {
            app.template
        } else {
            app.spec["template"] = app.template;
            json!({"spec": app.spec})
        };
        object["metadata"]["name"] = json!(self.name);
        (format!("/{group}/v1/namespaces/{namespace}/{resource}"), object)
    }
}
