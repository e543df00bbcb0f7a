//! Tests of the sandbox itself, for the behaviour that the other tests rely on.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use ebbtide_sandbox::{
    Admission, App, Cluster, Folder, Hold, Link, Postgres, Process, ServiceAccount, Signal, TestNamespace, Webhook,
    shared, tools, wait,
};
use serde_json::{Value, json};

fn eviction(pod: &str) -> Value {
    json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
}

/// A zombie counts as ended, because not every container has an init process that reaps zombies.
fn is_running(process: &str) -> bool {
    let state = tools::run(Command::new("ps").args(["-o", "stat=", "-p", process]));
    state.is_ok_and(|state| !state.starts_with('Z'))
}

/// Starts a shell with a child of its own, and returns that grandchild's id.
fn start_shell_with_child(folder: &Folder) -> (Process, String) {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "sleep 600 & echo $!; wait"]);
    let process = Process::start("shell", shell, folder, Signal::SIGTERM).unwrap();
    let grandchild = wait::until_some("the shell has a child", || process.log().strip_suffix('\n').map(str::to_owned));
    assert!(is_running(&grandchild));
    (process, grandchild)
}

#[test]
fn nothing_outlives_its_handle() {
    let folder = Folder::new("test").unwrap();
    let (path, (process, grandchild)) = (folder.path().to_owned(), start_shell_with_child(&folder));
    drop(process);
    drop(folder);
    assert!(!path.exists());
    wait::until("the grandchild has ended", || !is_running(&grandchild));
}

#[test]
fn nothing_outlives_a_program_that_is_killed() {
    const AS_VICTIM: &str = "SANDBOX_TEST_VICTIM";
    if std::env::var_os(AS_VICTIM).is_some() {
        let folder = Folder::new("test").unwrap();
        let (_process, grandchild) = start_shell_with_child(&folder);
        eprintln!("{grandchild} {}", folder.path().display());
        wait::until("this program is killed", || false);
    }
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    this_test
        .args(["--nocapture", "nothing_outlives_a_program_that_is_killed"])
        .env(AS_VICTIM, "1");
    let mut victim = this_test.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let started = BufReader::new(victim.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (grandchild, folder) = started.split_once(' ').unwrap();
    assert!(Path::new(folder).exists());

    victim.kill().unwrap();
    victim.wait().unwrap();

    wait::until("the process and the folder are gone", || !is_running(grandchild) && !Path::new(folder).exists());
}

#[test]
fn postgres_keeps_its_commits_across_a_crash() {
    let mut postgres = Postgres::start().unwrap();
    let database = postgres.create_database().unwrap();
    database.query("CREATE TABLE kept AS SELECT 7 AS number").unwrap();
    postgres.crash();
    assert!(database.query("SELECT 1").is_err());
    postgres.restart().unwrap();
    assert_eq!(database.query("SELECT number FROM kept").unwrap(), "7");
    assert!(postgres.create_database().unwrap().query("SELECT number FROM kept").is_err());
}

#[test]
fn a_cut_link_passes_nothing_until_it_is_restored() {
    let direct = shared::postgres().create_database().unwrap();
    let link = Link::to(direct.address).unwrap();
    let linked = direct.through(link.address());
    link.cut();
    assert!(linked.query("SELECT 1").is_err() && direct.query("SELECT 1").is_ok());
    link.restore();
    assert_eq!(linked.query("SELECT 1").unwrap(), "1");
}

#[test]
fn an_eviction_is_audited_and_its_pod_is_stopped_and_replaced() {
    let namespace = TestNamespace::new(&shared::cluster(), "eviction");
    namespace.add_node("a");
    namespace.run([App::stateful_set("db", 2)]);
    namespace.add_budget("db", "db", json!({"maxUnavailable": 1}));
    namespace.hold(Hold::Stop, "db");
    let account = ServiceAccount::create(namespace.cluster(), "evictor");
    let api = namespace.api().with_token(Some(account.token()));
    let evict = |pod| api.post(&namespace.path(&format!("pods/{pod}/eviction")), &eviction(pod)).send().status;

    assert_eq!([evict("db-0"), evict("db-1")], [201, 429]);
    namespace.catch_up();
    assert_eq!((namespace.serving("db"), namespace.stopped("db")[0].gone), (1, None));
    namespace.remove_hold(Hold::Stop, "db");
    namespace.wait_until_all_serving();

    assert_eq!((namespace.pods("db").len(), namespace.fewest_serving("db")), (3, 1));
    assert_eq!(namespace.stopped("db")[0].phase(), "Succeeded");
    let audited: Vec<_> = account.evictions().into_iter().map(|request| (request.name, request.status)).collect();
    assert_eq!(audited, [("db-0".to_owned(), 201), ("db-1".to_owned(), 429)]);
    account.allow_writes_to(&["nodes"]);
    assert_eq!(evict("db-1"), 403);
}

#[test]
fn a_webhook_refuses_evictions_with_any_status() {
    let namespace = TestNamespace::new(&shared::cluster(), "webhook");
    namespace.add_node("a");
    namespace.run([App::pod("vm")]);
    let evict = || namespace.api().post(&namespace.path("pods/vm/eviction"), &eviction("vm")).send();
    let webhook = Webhook::install(&namespace, Admission::Refuse(429, "migrating"));
    let refusal = evict();
    assert!(refusal.status == 429 && refusal.body.to_string().contains("migrating"), "{refusal:?}");
    webhook.answer(Admission::Allow);
    assert_eq!(evict().status, 201);
}

#[test]
fn a_throttled_account_is_rejected_in_plain_text() {
    let namespace = TestNamespace::new(&shared::cluster(), "throttling");
    let account = ServiceAccount::create(namespace.cluster(), "throttled");
    account.throttle_evictions();
    let api = namespace.api().with_token(Some(account.token()));
    let evict = || api.post(&namespace.path("pods/any/eviction"), &eviction("any")).send();
    let webhook = Webhook::install(&namespace, Admission::Stall);

    let replies = std::thread::scope(|scope| {
        let requests = [scope.spawn(evict), scope.spawn(evict)];
        wait::until("one request is answered", || requests.iter().any(|request| request.is_finished()));
        webhook.answer(Admission::Allow);
        requests.map(|request| request.join().unwrap())
    });

    let refusal = replies.iter().find(|reply| reply.status == 429).expect("one request is throttled");
    assert!(refusal.body.is_string() && refusal.header("retry-after").is_some(), "{refusal:?}");
    wait::until("the refusal is audited", || account.evictions().iter().any(|request| request.status == 429));
}

#[test]
fn the_cluster_goes_on_after_its_api_server_restarts() {
    let cluster = Cluster::start().unwrap();
    let namespace = TestNamespace::new(&cluster, "restart");
    let node = namespace.add_node("a");
    namespace.run([App::pod("before").on(&node)]);
    cluster.kill_api_server();
    assert!(!cluster.api().get("/readyz").succeeds());
    cluster.restart_api_server().unwrap();
    namespace.run([App::pod("after").on(&node)]);
    assert_eq!(node.pods(), ["after", "before"]);
}
