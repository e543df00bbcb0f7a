//! The demo: a web shop on six old nodes, which Ebbtide moves to six new nodes.

use std::{
    env,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use ebbtide_sandbox::{App, Cluster, Process, Server, ServiceAccount, Signal, TestNamespace, tools, wait};
use serde_json::json;

const NODES: usize = 6;
const ZONES: [&str; 3] = ["a", "b", "c"];
const DAEMON: &str = "log-agent";

pub struct Demo {
    server: Server,
    namespace: TestNamespace,
    program: PathBuf,
}

impl Demo {
    pub fn start(program: PathBuf) -> Result<Self> {
        println!("Starting etcd, the API server, the controller manager and the scheduler on loopback");
        let cluster = Cluster::start()?;
        let namespace = TestNamespace::new(&cluster, "shop");
        add_pool(&namespace, "old");
        run_shop(&namespace);
        let pods = namespace.all_pods().len();
        println!("A shop runs {pods} pods on the {NODES} nodes of the pool `old`; adding the pool `new`");
        add_pool(&namespace, "new");
        println!("Starting Ebbtide on its private Postgres");
        let mut server = Server::new(&program, &ServiceAccount::create(&cluster, "ebbtide").kubeconfig())?;
        server.start()?;
        Ok(Self { server, namespace, program })
    }

    pub fn drain(&self) -> Result<()> {
        println!("\n$ ebbtide drain -l pool=old");
        let mut command = self.server.cli(&["drain", "-l", "pool=old"]);
        command.envs(env::vars_os().filter(|(name, _)| ["TERM", "LANG", "NO_COLOR"].iter().any(|kept| name == kept)));
        let began = Instant::now();
        let status = Process::start_unlogged("ebbtide drain", command, self.server.folder(), Signal::SIGTERM)?
            .wait_for_exit(Duration::from_secs(600))?;
        ensure!(status.success(), "`ebbtide drain` ended with {status}");
        self.report(began.elapsed());
        Ok(())
    }

    fn report(&self, took: Duration) {
        let namespace = &self.namespace;
        namespace.wait_until_all_serving();
        println!("\nThe pool was empty after {:.1} s. What the kubelets saw:\n", took.as_secs_f64());
        println!("  {:<12}{:>9}{:>12}{:>16}{:>9}", "workload", "replicas", "pods moved", "fewest serving", "outage");
        for (app, replicas) in namespace.apps().into_iter().filter(|(app, _)| app != DAEMON) {
            let (moved, fewest, outage) =
                (namespace.stopped(&app).len(), namespace.fewest_serving(&app), namespace.outage(&app));
            println!("  {app:<12}{replicas:>9}{moved:>12}{fewest:>16}{:>7.1} s", outage.as_secs_f64());
        }
    }

    pub fn keep(&self) -> Result<()> {
        let (url, tools) = (self.server.api().url(), tools::folder());
        println!(
            "
Everything keeps running until Ctrl-C.

  The dashboard, signed in:  {url}/#token={token}
  The API's documentation:   {url}/docs

To explore, in another terminal:

  export EBBTIDE_URL={url} EBBTIDE_TOKEN={token}
  export KUBECONFIG='{kubeconfig}'
  alias kubectl='{kubectl}' ebbtide='{ebbtide}'

  kubectl get nodes
  kubectl get pods --namespace shop --output wide
  curl --header \"Authorization: Bearer $EBBTIDE_TOKEN\" $EBBTIDE_URL/v1/drains
  ebbtide drain shop-new-1",
            token = Server::TOKEN,
            kubeconfig = self.namespace.cluster().admin_kubeconfig().display(),
            kubectl = tools.join("kubectl").display(),
            ebbtide = self.program.display(),
        );
        wait::try_for("Ctrl-C", Duration::MAX, || Ok(None))
    }
}

fn add_pool(namespace: &TestNamespace, pool: &str) {
    for (number, zone) in (1..=NODES).zip(ZONES.iter().cycle()) {
        let labels = json!({"pool": pool, "topology.kubernetes.io/zone": zone});
        namespace.add_node_with(&format!("{pool}-{number}"), json!({"metadata": {"labels": labels}}));
    }
}

fn run_shop(namespace: &TestNamespace) {
    let service = |name, replicas| App::deployment(name, replicas).starts_in("2s").stops_in("1s").cpu("500m");
    let store = |name| App::stateful_set(name, 3).starts_in("3s").stops_in("1s").cpu("2");
    namespace.run([
        service("storefront", 12),
        service("catalog", 6),
        service("checkout", 4),
        service("search", 4),
        service("mailer", 4),
        service("dns", 2).priority_class("system-cluster-critical"),
        store("postgres"),
        store("kafka"),
        App::daemon_set(DAEMON),
    ]);
    namespace.add_budget("storefront", "storefront", json!({"maxUnavailable": "25%"}));
    namespace.add_budget("catalog", "catalog", json!({"minAvailable": 4}));
    for app in ["checkout", "search", "dns", "postgres", "kafka"] {
        namespace.add_budget(app, app, json!({"maxUnavailable": 1}));
    }
}
