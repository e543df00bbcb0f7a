//! The two clusters and the two stores behind one face each, for setting a scene.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use ebbtide::{
    domain::{
        names::NodeName,
        snapshot::{Kind, Node, Object, OwnerKind, Pod, PodPhase},
    },
    engine::ports::{Cluster, Store},
    kubernetes::{Access, Kubernetes, PlaceholderSettings},
    store::Postgres,
};
use ebbtide_sandbox::{self as sandbox, Database, Scene, shared, wait::PATIENCE};
use futures::TryStreamExt;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    cluster::{self, App, Limit, NAMESPACE, app_of},
    dice::Dice,
    replica::Replica,
    world::{Shared, World},
};

const HOLD: &str = "example.com/hold";

#[derive(Clone, Copy)]
pub enum Shape {
    Deployment(usize),
    StatefulSet,
    DaemonSet,
    NeverReady,
    WithFinalizer,
}

/// One node, and at most one app, named `app`.
pub trait Stage {
    fn cluster(&self) -> &dyn Cluster;
    fn namespace(&self) -> &str;
    fn node_name(&self) -> NodeName;
    fn start(&self, shape: Shape);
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

    /// The app's pods, once they are as `wanted`.
    async fn pods_once(&self, wanted: impl Fn(&[Pod]) -> bool) -> Vec<Pod> {
        let is_ours = |pod: &Pod| *pod.id.namespace == *self.namespace() && app_of(pod).is_some();
        eventually(async || {
            Some(self.all_pods().await.into_iter().filter(is_ours).collect::<Vec<_>>()).filter(|it| wanted(it))
        })
        .await
    }

    async fn run(&self, shape: Shape) -> Vec<Pod> {
        self.start(shape);
        let count = if let Shape::Deployment(replicas) = shape { replicas } else { 1 };
        let is_up = |pod: &Pod| match shape {
            Shape::NeverReady => pod.phase == PodPhase::Running,
            _ => pod.is_serving(),
        };
        self.pods_once(|pods| pods.len() == count && pods.iter().all(is_up)).await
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
    timeout(PATIENCE, poll).await.expect("the condition comes true")
}

pub trait Storage {
    fn store(&self) -> &dyn Store;
}

/// The simulation's ports, with no fault.
pub struct Memory(Replica);

impl Memory {
    pub fn new() -> Self {
        let (mut dice, mut cluster) = (Dice::new(0), cluster::Cluster::default());
        cluster.add_node("node", "a", 100);
        cluster.warm_up(&mut dice);
        let world = Shared::new(dice, cluster, false);
        Self(Replica { process: world.with(World::start_process), world })
    }
}

impl Storage for Memory {
    fn store(&self) -> &dyn Store {
        &self.0
    }
}

impl Stage for Memory {
    fn cluster(&self) -> &dyn Cluster {
        &self.0
    }

    fn namespace(&self) -> &str {
        NAMESPACE
    }

    fn node_name(&self) -> NodeName {
        "node".into()
    }

    fn start(&self, shape: Shape) {
        let mut app = match shape {
            Shape::Deployment(replicas) => App::new("app", Some(OwnerKind::Deployment), replicas),
            Shape::StatefulSet => App::new("app", Some(OwnerKind::StatefulSet), 1),
            Shape::DaemonSet => App::new("app", Some(OwnerKind::DaemonSet), 1),
            Shape::NeverReady | Shape::WithFinalizer => App::new("app", Some(OwnerKind::ReplicaSet), 1),
        };
        app.never_ready = matches!(shape, Shape::NeverReady);
        app.template.finalizers = matches!(shape, Shape::WithFinalizer).then(|| HOLD.into()).into_iter().collect();
        self.0.world.with(|world| world.cluster.add_app(app));
    }

    fn add_budget(&self, name: &str, max_unavailable: usize) {
        self.0.world.with(|world| {
            world
                .cluster
                .set_budget(name, vec!["app".into()], Limit::MaxUnavailable(max_unavailable), false);
            world.cluster.count_budgets();
        });
    }

    fn remove_node(&self) {
        self.0.world.with(|world| world.cluster.remove_node("node"));
    }
}

pub struct ApiServer {
    port: Kubernetes,
    scene: Scene,
    node: sandbox::Node,
}

impl ApiServer {
    pub async fn new() -> Self {
        static SCENES: AtomicUsize = AtomicUsize::new(0);
        let scene = Scene::new(&shared::cluster(), &format!("contract-{}", SCENES.fetch_add(1, Ordering::Relaxed)));
        // Only the first test to get here installs it.
        #[expect(deprecated, reason = "the server itself uses ring")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let name = scene.name().to_owned();
        let class = json!({"metadata": {"name": name}, "value": -10});
        scene.api().post("/apis/scheduling.k8s.io/v1/priorityclasses", &class).ok();
        let placeholders = PlaceholderSettings { namespace: name.clone(), priority_class: name, image: "pause".into() };
        let access = Access { kubeconfig: Some(scene.cluster().admin_kubeconfig()), context: None };
        Self { port: Kubernetes::connect(&access, placeholders).await.unwrap(), node: scene.add_node("a"), scene }
    }
}

impl Stage for ApiServer {
    fn cluster(&self) -> &dyn Cluster {
        &self.port
    }

    fn namespace(&self) -> &str {
        self.scene.name()
    }

    fn node_name(&self) -> NodeName {
        self.node.name().into()
    }

    fn start(&self, shape: Shape) {
        self.scene.run([match shape {
            Shape::Deployment(replicas) => sandbox::App::deployment("app", replicas),
            Shape::StatefulSet => sandbox::App::stateful_set("app", 1),
            Shape::DaemonSet => sandbox::App::daemon_set("app"),
            Shape::NeverReady => sandbox::App::replica_set("app", 1).never_ready(),
            Shape::WithFinalizer => sandbox::App::replica_set("app", 1).pod_metadata(json!({"finalizers": [HOLD]})),
        }]);
    }

    fn add_budget(&self, name: &str, max_unavailable: usize) {
        self.scene.add_budget(name, "app", json!({"maxUnavailable": max_unavailable}));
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

impl Storage for RealStore {
    fn store(&self) -> &dyn Store {
        &self.port
    }
}
