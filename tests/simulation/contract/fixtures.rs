//! Fixtures that set up the in-memory and the real cluster through one trait, and the two stores through another.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use ebbtide::{
    domain::{
        names::NodeName,
        snapshot::{Kind, Node, Object, OwnerKind, Pod, PodPhase, Toleration},
    },
    engine::ports::{Cluster, Store},
    kubernetes::{Access, Kubernetes, PlaceholderSettings},
    store::Postgres,
};
use ebbtide_sandbox::{self as sandbox, Database, TestNamespace, shared, wait::TIMEOUT};
use futures::TryStreamExt;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    cluster::{self, App, Limit, NAMESPACE, app_of},
    replica::Replica,
    rng::Rng,
    world::{SharedWorld, World},
};

const FINALIZER: &str = "example.com/hold";

#[derive(Clone, Copy)]
pub enum AppKind {
    Deployment(usize),
    StatefulSet,
    DaemonSet,
    NeverReady,
    WithFinalizer,
    Tolerating,
    /// The pod takes all of its ten minutes of grace to stop.
    SlowToStop,
}

/// A cluster with one node and at most one app, which is named `app`.
pub trait ClusterFixture {
    fn cluster(&self) -> &dyn Cluster;
    fn namespace(&self) -> &str;
    fn node_name(&self) -> NodeName;
    /// The true time of the cluster.
    fn now(&self) -> Timestamp;
    fn start(&self, kind: AppKind);
    fn add_budget(&self, name: &str, max_unavailable: usize);
    fn remove_node(&self);

    async fn node(&self) -> Option<Node> {
        self.cluster().node(&self.node_name()).await.unwrap()
    }

    async fn all_pods(&self) -> Vec<Pod> {
        let objects = self.cluster().list(Kind::Pod).try_concat().await.unwrap().into_iter();
        objects
            .filter_map(|object| if let Object::Pod(pod) = object { Some(*pod) } else { None })
            .collect()
    }

    /// Waits until `wanted` accepts the app's pods, and returns them.
    async fn wait_for_pods(&self, wanted: impl Fn(&[Pod]) -> bool) -> Vec<Pod> {
        let is_ours = |pod: &Pod| *pod.id.namespace == *self.namespace() && app_of(pod).is_some();
        eventually(async || {
            Some(self.all_pods().await.into_iter().filter(is_ours).collect::<Vec<_>>()).filter(|pods| wanted(pods))
        })
        .await
    }

    async fn run(&self, kind: AppKind) -> Vec<Pod> {
        self.start(kind);
        let count = if let AppKind::Deployment(replicas) = kind { replicas } else { 1 };
        let is_up = |pod: &Pod| match kind {
            AppKind::NeverReady => pod.phase == PodPhase::Running,
            _ => pod.is_serving(),
        };
        self.wait_for_pods(|pods| pods.len() == count && pods.iter().all(is_up)).await
    }
}

pub async fn eventually<T>(probe: impl AsyncFn() -> Option<T>) -> T {
    let poll = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => sleep(Duration::from_millis(50)).await,
            }
        }
    };
    timeout(TIMEOUT, poll).await.expect("the condition comes true")
}

pub trait StoreFixture {
    fn store(&self) -> &dyn Store;
}

/// The simulation's ports, with no fault.
pub struct Memory(Replica);

impl Memory {
    pub fn new() -> Self {
        let (mut rng, mut cluster) = (Rng::new(0), cluster::Cluster::default());
        cluster.add_node("node", "a", 100);
        cluster.warm_up(&mut rng);
        let world = SharedWorld::new(rng, cluster, false);
        Self(Replica { process: world.with(World::start_process), world })
    }
}

impl StoreFixture for Memory {
    fn store(&self) -> &dyn Store {
        &self.0
    }
}

impl ClusterFixture for Memory {
    fn cluster(&self) -> &dyn Cluster {
        &self.0
    }

    fn namespace(&self) -> &str {
        NAMESPACE
    }

    fn node_name(&self) -> NodeName {
        "node".into()
    }

    fn now(&self) -> Timestamp {
        self.0.world.now()
    }

    fn start(&self, kind: AppKind) {
        let mut app = match kind {
            AppKind::Deployment(replicas) => App::new("app", Some(OwnerKind::Deployment), replicas),
            AppKind::StatefulSet => App::new("app", Some(OwnerKind::StatefulSet), 1),
            AppKind::DaemonSet => App::new("app", Some(OwnerKind::DaemonSet), 1),
            _ => App::new("app", Some(OwnerKind::ReplicaSet), 1),
        };
        app.never_ready = matches!(kind, AppKind::NeverReady);
        app.template.finalizers =
            matches!(kind, AppKind::WithFinalizer).then(|| FINALIZER.into()).into_iter().collect();
        app.template.tolerations = matches!(kind, AppKind::Tolerating).then(Toleration::default).into_iter().collect();
        if matches!(kind, AppKind::SlowToStop) {
            app.template.grace_seconds = 600;
            app.stops_in = Duration::from_secs(3_600);
        }
        self.0.world.with(|world| world.cluster.add_app(app));
    }

    fn add_budget(&self, name: &str, max_unavailable: usize) {
        self.0.world.with(|world| {
            world
                .cluster
                .set_budget(name, vec!["app".into()], Limit::MaxUnavailable(max_unavailable), false);
            world.cluster.update_budget_statuses();
        });
    }

    fn remove_node(&self) {
        self.0.world.with(|world| world.cluster.remove_node("node"));
    }
}

pub struct RealCluster {
    port: Kubernetes,
    namespace: TestNamespace,
    node: sandbox::Node,
}

impl RealCluster {
    pub async fn new() -> Self {
        static NAMESPACES: AtomicUsize = AtomicUsize::new(0);
        let namespace =
            TestNamespace::new(&shared::cluster(), &format!("contract-{}", NAMESPACES.fetch_add(1, Ordering::Relaxed)));
        // This fails, harmlessly, if another test has already installed the provider.
        #[expect(deprecated, reason = "the server itself uses ring")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let name = namespace.name().to_owned();
        let class = json!({"metadata": {"name": name}, "value": -10});
        namespace.api().post("/apis/scheduling.k8s.io/v1/priorityclasses", &class).ok();
        let placeholders = PlaceholderSettings { namespace: name.clone(), priority_class: name, image: "pause".into() };
        let access = Access { kubeconfig: Some(namespace.cluster().admin_kubeconfig()), context: None };
        Self {
            port: Kubernetes::connect(&access, placeholders).await.unwrap(),
            node: namespace.add_node("a"),
            namespace,
        }
    }
}

impl ClusterFixture for RealCluster {
    fn cluster(&self) -> &dyn Cluster {
        &self.port
    }

    fn namespace(&self) -> &str {
        self.namespace.name()
    }

    fn node_name(&self) -> NodeName {
        self.node.name().into()
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn start(&self, kind: AppKind) {
        self.namespace.run([match kind {
            AppKind::Deployment(replicas) => sandbox::App::deployment("app", replicas),
            AppKind::StatefulSet => sandbox::App::stateful_set("app", 1),
            AppKind::DaemonSet => sandbox::App::daemon_set("app"),
            AppKind::NeverReady => sandbox::App::replica_set("app", 1).never_ready(),
            AppKind::Tolerating => {
                sandbox::App::replica_set("app", 1).pod_spec(json!({"tolerations": [{"operator": "Exists"}]}))
            }
            AppKind::SlowToStop => sandbox::App::replica_set("app", 1)
                .pod_spec(json!({"terminationGracePeriodSeconds": 600}))
                .stops_in("3600s"),
            AppKind::WithFinalizer => {
                sandbox::App::replica_set("app", 1).pod_metadata(json!({"finalizers": [FINALIZER]}))
            }
        }]);
    }

    fn add_budget(&self, name: &str, max_unavailable: usize) {
        self.namespace.add_budget(name, "app", json!({"maxUnavailable": max_unavailable}));
    }

    fn remove_node(&self) {
        self.node.delete();
    }
}

pub struct RealStore {
    port: Postgres,
    _database: Database,
}

impl RealStore {
    pub async fn new() -> Self {
        let database = shared::postgres().create_database().unwrap();
        Self { port: Postgres::connect(&database.url()).await.unwrap(), _database: database }
    }
}

impl StoreFixture for RealStore {
    fn store(&self) -> &dyn Store {
        &self.port
    }
}
