//! What every test starts from.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use ebbtide_sandbox::{
    App, AuditEntry, Cluster, Database, Drain, Node, Reply, Server, ServiceAccount, TestNamespace, shared, wait,
};
use serde_json::{Value, json};

use super::{DELAY, movable, sequence, time};

/// A node that holds all of a test's apps, a spare node for their replacements, and a server.
pub struct Stage {
    pub server: Server,
    pub database: Database,
    pub account: ServiceAccount,
    pub node: Node,
    pub spare: Node,
    scene: TestNamespace,
}

impl Stage {
    pub fn with(apps: impl IntoIterator<Item = App>) -> Self {
        Self::unstarted(apps).started()
    }

    /// For a test that disturbs the whole cluster.
    pub fn on_own_cluster(apps: impl IntoIterator<Item = App>) -> Self {
        Self::build(&Cluster::start().unwrap(), apps).started()
    }

    /// For a test that changes the server's settings first.
    pub fn unstarted(apps: impl IntoIterator<Item = App>) -> Self {
        Self::build(&shared::cluster(), apps)
    }

    fn build(cluster: &Arc<Cluster>, apps: impl IntoIterator<Item = App>) -> Self {
        let scene = TestNamespace::new(cluster, &unique("scene"));
        let node = scene.add_node("a");
        scene.run(apps);
        let spare = scene.add_node("spare");
        let account = ServiceAccount::create(cluster, scene.name());
        let database = shared::postgres().create_database().unwrap();
        let mut server = Server::new(env!("CARGO_BIN_EXE_ebbtide"), &account.kubeconfig()).unwrap();
        server.set("DATABASE_URL", database.url());
        Self { server, database, account, node, spare, scene }
    }

    fn started(mut self) -> Self {
        self.start();
        self
    }

    #[track_caller]
    pub fn start(&mut self) {
        self.server.start().unwrap();
    }

    /// Runs `apps` on the node, whatever the scheduler would choose.
    #[track_caller]
    pub fn place(&self, apps: impl IntoIterator<Item = App>) {
        self.run(apps.into_iter().map(|app| app.on(&self.node)));
    }

    /// `options` as a request. It is for the stage's node, unless the options have `nodes` or `selector`.
    pub fn request(&self, mut options: Value) -> Value {
        if options.get("nodes").or(options.get("selector")).is_none() {
            options["nodes"] = json!([self.node.name()]);
        }
        options
    }

    #[track_caller]
    pub fn ask(&self, options: Value) -> Reply {
        self.server.api().post("/v1/drains", &self.request(options)).send()
    }

    #[track_caller]
    pub fn plan(&self, options: Value) -> Value {
        self.server.api().post("/v1/plans", &self.request(options)).ok()
    }

    #[track_caller]
    pub fn drain(&self) -> Drain {
        self.drain_with(json!({}))
    }

    #[track_caller]
    pub fn drain_with(&self, options: Value) -> Drain {
        self.server.drain(&self.request(options))
    }

    /// A drain that has cordoned the node, and evicts nothing until [`Self::end_delay`].
    #[track_caller]
    pub fn delayed_drain(&self) -> Drain {
        self.node.annotate(DELAY, "");
        let drain = self.drain();
        drain.is_blocked_by("delay_annotation", &[]);
        drain
    }

    pub fn end_delay(&self) {
        self.node.remove_annotation(DELAY);
    }

    /// Drains another node to its end. By then the server has reacted to all earlier changes, so a test can assert
    /// that something did not happen.
    #[track_caller]
    pub fn give_the_server_a_turn(&self) {
        let name = unique("bystander");
        // The taint keeps the replacements of the test's own pods away.
        let node =
            self.add_node_with(&name, json!({"spec": {"taints": [{"key": "bystander", "effect": "NoSchedule"}]}}));
        self.run([movable(&name).on(&node)]);
        self.drain_with(json!({"nodes": [node.name()]})).ends("done");
    }

    /// The status of each eviction request for pods whose name starts with `prefix`.
    pub fn answers(&self, prefix: &str) -> Vec<u64> {
        let evictions = self.account.evictions().into_iter();
        evictions
            .filter(|request| request.name.starts_with(prefix))
            .map(|request| request.status)
            .collect()
    }

    /// Waits until the audit log has as many eviction answers as `expected`, and compares the two.
    #[track_caller]
    pub fn assert_answers(&self, prefix: &str, expected: &[u64]) {
        wait::until(&format!("the evictions of {prefix} get {expected:?}"), || {
            self.answers(prefix).len() >= expected.len()
        });
        assert_eq!(self.answers(prefix), expected);
    }

    /// The server's writes, once the audit log has a granted patch of the node whose body has `words` in it.
    #[track_caller]
    pub fn writes_with_patch(&self, words: &str) -> Vec<AuditEntry> {
        let fits = |write: &AuditEntry| {
            write.name == self.node.name() && write.status == 200 && write.body.to_string().contains(words)
        };
        wait::until_some(&format!("a patch with {words} is audited"), || {
            Some(self.account.writes()).filter(|writes| writes.iter().any(fits))
        })
    }

    #[track_caller]
    pub fn wait_for_answer(&self, prefix: &str, status: u64) {
        wait::until(&format!("an eviction of {prefix} gets {status}"), || self.answers(prefix).contains(&status));
    }

    #[track_caller]
    pub fn wait_for_stops(&self, app: &str, count: usize) {
        wait::until(&format!("{count} of {app} are told to stop"), || self.stopped(app).len() >= count);
    }

    #[track_caller]
    pub fn assert_untouched(&self, app: &str) {
        self.catch_up();
        assert_eq!(self.answers(app), [0; 0], "{app} was asked to leave");
        assert!(self.stopped(app).is_empty(), "{app} was stopped");
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        assert_eq!(self.node.pods(), [""; 0], "pods remain on the node");
    }

    /// Events are numbered without a gap, and each eviction names a UID whose event was recorded first.
    #[track_caller]
    pub fn assert_history_is_whole(&self, drain: &Drain) {
        let events = drain.events();
        assert_eq!(sequence(&events), (1..=events.len() as u64).collect::<Vec<_>>());
        let (intents, evictions) = (drain.events_of("eviction_requested"), self.account.wait_for_evictions(1));
        for eviction in evictions {
            let uid = eviction.pod_uid().expect("an eviction has a UID as its precondition");
            let intent = intents.iter().find(|event| event["pod"]["uid"] == uid).expect("an eviction has an event");
            assert!(time(&intent["time"]) <= eviction.received, "{} was evicted before its event", eviction.name);
        }
    }
}

impl Deref for Stage {
    type Target = TestNamespace;

    fn deref(&self) -> &TestNamespace {
        &self.scene
    }
}

fn unique(prefix: &str) -> String {
    static USED: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}-{}", USED.fetch_add(1, Ordering::Relaxed))
}
