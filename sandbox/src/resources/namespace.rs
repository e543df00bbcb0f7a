//! One test's part of a shared cluster: a namespace, and a pool of nodes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    App,
    node::{Node, POOL_LABEL},
};
use crate::{
    cluster::{
        Cluster, PodRecord,
        kubelets::{Hold, NEVER_READY, PodStatus},
    },
    json::merge,
    net::Client,
    wait,
};

/// Only the namespace's pods use its nodes, so many tests can share a cluster.
pub struct TestNamespace {
    cluster: Arc<Cluster>,
    name: String,
    apps: Mutex<BTreeMap<String, Running>>,
}

#[derive(Clone, Copy)]
struct Running {
    replicas: usize,
    since: Instant,
}

/// Setting up a test. Each method returns once its change has taken effect, unless it says otherwise.
impl TestNamespace {
    pub fn new(cluster: &Arc<Cluster>, name: &str) -> Self {
        let namespace = Self { cluster: cluster.clone(), name: name.to_owned(), apps: Mutex::default() };
        namespace.api().post("/api/v1/namespaces", &json!({"metadata": {"name": name}})).ok();
        wait::until("the namespace can have pods", || {
            namespace.api().get(&namespace.path("serviceaccounts/default")).succeeds()
        });
        namespace
    }

    /// The name of the namespace, and the start of each node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    pub fn api(&self) -> &Client {
        self.cluster.api()
    }

    /// The API path of something in the namespace, such as `pods/db-0`.
    pub fn path(&self, tail: &str) -> String {
        format!("/api/v1/namespaces/{}/{tail}", self.name)
    }

    /// The label selector for the namespace's nodes.
    pub fn selector(&self) -> String {
        format!("{POOL_LABEL}={}", self.name)
    }

    pub fn add_node(&self, suffix: &str) -> Node {
        self.add_node_with(suffix, json!({}))
    }

    /// Merges `fields` into the Node object.
    pub fn add_node_with(&self, suffix: &str, fields: Value) -> Node {
        Node::register(self.api(), &self.name, format!("{}-{suffix}", self.name), fields)
    }

    /// Unlike [`Self::run`], this does not wait for the pods.
    #[track_caller]
    pub fn create(&self, app: &App) {
        let (collection, object) = app.manifest(&self.name);
        self.api().post(&collection, &object).ok();
    }

    /// Runs `apps` on the nodes that the namespace has now, and waits until their pods have started.
    #[track_caller]
    pub fn run(&self, apps: impl IntoIterator<Item = App>) {
        let apps: Vec<_> = apps.into_iter().collect();
        for app in &apps {
            self.create(app);
        }
        let nodes = self.api().get("/api/v1/nodes").query("labelSelector", &self.selector()).ok();
        for app in &apps {
            let replicas = app.replicas(nodes["items"].as_array().map_or(0, Vec::len));
            // A drain that is under way may stop a pod before it has started.
            let has_started = |pod: &&PodRecord| pod.phase() == "Running" || pod.stopping.is_some();
            wait::until(&format!("{} runs", app.name), || {
                self.pods(&app.name).iter().filter(has_started).count() >= replicas
            });
            let is_unready = |pod: &PodRecord| pod.object["metadata"]["annotations"][NEVER_READY].is_string();
            let replicas = if self.pods(&app.name).iter().any(is_unready) { 0 } else { replicas };
            self.apps
                .lock()
                .unwrap()
                .insert(app.name.clone(), Running { replicas, since: Instant::now() });
        }
    }

    /// Adds a PodDisruptionBudget over `app`. `fields` are merged into its spec; a `selector` there replaces the app's.
    #[track_caller]
    pub fn add_budget(&self, name: &str, app: &str, mut fields: Value) {
        if fields.get("selector").is_none() {
            merge(&mut fields, json!({"selector": {"matchLabels": {"app": app}}}));
        }
        self.api()
            .post(&self.budgets(), &json!({"metadata": {"name": name}, "spec": fields}))
            .ok();
        wait::until(&format!("the budget {name} has a status"), || {
            let status = self.api().get(&self.budget_path(name)).ok()["status"].take();
            status["conditions"][0]["reason"] == "SyncFailed"
                || status["observedGeneration"] == 1
                    && (fields["selector"].is_null()
                        || status["currentHealthy"].as_u64() >= Some(self.serving(app) as u64))
        });
    }

    /// Does not wait for the budget's status.
    pub fn edit_budget(&self, name: &str, spec: Value) {
        self.api().patch(&self.budget_path(name), &json!({"spec": spec})).ok();
    }

    pub fn remove_budget(&self, name: &str) {
        self.api().delete(&self.budget_path(name)).ok();
    }

    pub fn budgets(&self) -> String {
        format!("/apis/policy/v1/namespaces/{}/poddisruptionbudgets", self.name)
    }

    pub fn budget_path(&self, name: &str) -> String {
        format!("{}/{name}", self.budgets())
    }

    pub fn deployment_path(&self, name: &str) -> String {
        format!("/apis/apps/v1/namespaces/{}/deployments/{name}", self.name)
    }

    /// Does not wait for the Deployment's controller.
    #[track_caller]
    pub fn edit_deployment(&self, name: &str, spec: Value) {
        self.api().patch(&self.deployment_path(name), &json!({"spec": spec})).ok();
    }

    /// Adds a Service on port 80. `fields` are merged into its spec.
    #[track_caller]
    pub fn add_service(&self, name: &str, fields: Value) {
        let mut spec = json!({"ports": [{"port": 80}]});
        merge(&mut spec, fields);
        self.api()
            .post(&self.path("services"), &json!({"metadata": {"name": name}, "spec": spec}))
            .ok();
    }

    /// Adds a ResourceQuota that admits `count` pods.
    pub fn limit_pods(&self, count: usize) {
        let quotas = self.path("resourcequotas");
        self.api()
            .post(&quotas, &json!({"metadata": {"name": "pods"}, "spec": {"hard": {"pods": count}}}))
            .ok();
        wait::until("the quota is counted", || {
            self.api().get(&format!("{quotas}/pods")).ok()["status"]["used"]["pods"].is_string()
        });
    }

    /// Adds the claim `name`, bound to a new volume whose spec has `fields`. Returns the entry for a pod's `volumes`.
    pub fn add_claim(&self, name: &str, fields: Value) -> Value {
        let (volume, size) = (format!("{}-{name}", self.name), json!({"storage": "1Gi"}));
        let mut spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": ""});
        if let Some(modes) = fields.get("accessModes") {
            spec["accessModes"] = modes.clone();
        }
        let mut claim = json!({"metadata": {"name": name}, "spec": spec});
        merge(&mut claim["spec"], json!({"volumeName": volume, "resources": {"requests": size}}));
        merge(&mut spec, json!({"capacity": size, "claimRef": {"namespace": self.name, "name": name}}));
        merge(&mut spec, fields);
        self.api()
            .post("/api/v1/persistentvolumes", &json!({"metadata": {"name": volume}, "spec": spec}))
            .ok();
        let claims = self.path("persistentvolumeclaims");
        self.api().post(&claims, &claim).ok();
        wait::until("the claim is bound", || {
            self.api().get(&format!("{claims}/{name}")).ok()["status"]["phase"] == "Bound"
        });
        json!({"name": name, "persistentVolumeClaim": {"claimName": name}})
    }

    pub fn hold(&self, hold: Hold, app: &str) {
        self.cluster.kubelets.hold((hold, self.name.clone(), app.to_owned()));
    }

    pub fn remove_hold(&self, hold: Hold, app: &str) {
        self.cluster.kubelets.remove_hold(&(hold, self.name.clone(), app.to_owned()));
    }

    /// Makes a pod Ready that would not become so by itself.
    pub fn make_ready(&self, pod: &PodRecord) {
        PodStatus::Ready.call(self.api(), pod).ok();
    }

    /// Makes the pods of `app` exit with success, as a finished Job's pods do.
    pub fn finish(&self, app: &str) {
        for pod in self.pods(app).iter().filter(|pod| pod.stopping.is_none()) {
            PodStatus::Succeeded.call(self.api(), pod).ok();
        }
    }
}

/// What the kubelets saw. This lags behind the API server by the delay of one watch.
impl TestNamespace {
    /// Every pod that the namespace ever had, oldest first.
    pub fn all_pods(&self) -> Vec<PodRecord> {
        self.pods_where(|_| true)
    }

    /// Every pod that `app` ever had, oldest first.
    pub fn pods(&self, app: &str) -> Vec<PodRecord> {
        self.pods_where(|pod| pod.app == app)
    }

    /// The pods of `app` whose deletion has begun or ended.
    pub fn stopped(&self, app: &str) -> Vec<PodRecord> {
        self.pods_where(|pod| pod.app == app && pod.stopping.is_some())
    }

    fn pods_where(&self, fits: impl Fn(&PodRecord) -> bool) -> Vec<PodRecord> {
        let history = self.cluster.kubelets.history();
        let mut pods: Vec<_> = history.pods().filter(|pod| pod.namespace == self.name && fits(pod)).cloned().collect();
        pods.sort_by_key(|pod| pod.created);
        pods
    }

    /// Waits until the kubelets have seen every change to a pod so far.
    pub fn catch_up(&self) {
        // No node matches the marker's selector, so the marker stays unscheduled, and deleting it removes it at once.
        let (pods, mut marker) = App::pod("marker").manifest("default");
        marker["metadata"] = json!({"generateName": "marker-"});
        let marker = self.api().post(&pods, &marker).ok()["metadata"].take();
        let seen = || {
            self.cluster
                .kubelets
                .history()
                .pods()
                .find(|pod| marker["uid"] == pod.uid)
                .map(PodRecord::path)
        };
        self.api().delete(&wait::until_some("the kubelets have caught up", seen)).ok();
    }

    /// The names of the apps that were run, each with the number of pods that it is meant to have serving.
    pub fn apps(&self) -> Vec<(String, usize)> {
        self.apps.lock().unwrap().iter().map(|(name, app)| (name.clone(), app.replicas)).collect()
    }

    #[track_caller]
    pub fn wait_until_all_serving(&self) {
        self.catch_up();
        wait::until("every app has all its replicas serving", || {
            self.apps().iter().all(|(app, replicas)| self.serving(app) >= *replicas)
        });
    }

    pub fn serving(&self, app: &str) -> usize {
        self.cluster
            .kubelets
            .history()
            .serving(&self.name, app)
            .last()
            .map_or(0, |&(_, count)| count)
    }

    /// When the number of serving pods last changed.
    pub fn serving_since(&self, app: &str) -> Option<Instant> {
        self.serving_counts(app).last().map(|&(time, _)| time)
    }

    /// The fewest pods that served at once, since the app came up.
    pub fn fewest_serving(&self, app: &str) -> usize {
        self.serving_counts(app).iter().map(|&(_, count)| count).min().unwrap_or_default()
    }

    /// For how long no pod served, since the app came up.
    pub fn outage(&self, app: &str) -> Duration {
        self.time_below(app, 1)
    }

    /// For how long fewer than `floor` pods served, since the app came up.
    pub fn time_below(&self, app: &str, floor: usize) -> Duration {
        let counts = self.serving_counts(app);
        let ends = counts.iter().skip(1).map(|&(time, _)| time).chain([Instant::now()]);
        counts
            .iter()
            .zip(ends)
            .filter(|((_, count), _)| *count < floor)
            .map(|(&(start, _), end)| end - start)
            .sum()
    }

    fn serving_counts(&self, app: &str) -> Vec<(Instant, usize)> {
        let since = self.apps.lock().unwrap()[app].since;
        let mut counts = self.cluster.kubelets.history().serving(&self.name, app);
        counts.split_off(counts.partition_point(|&(time, _)| time < since).saturating_sub(1))
    }
}
