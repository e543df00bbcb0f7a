//! `ebbtide serve`: its defaults, and what it says about a setting that is wrong.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

use ebbtide_sandbox::{Cluster, Database, Port, ServiceAccount, TestNamespace, wait};
use serde_json::json;

use crate::support::{Stage, assert_refuses_to_start, db, problem};

#[track_caller]
fn assert_refuses(setting: &str, value: &str, words: &[&str]) {
    let mut stage = Stage::unstarted([]);
    stage.server.set(setting, value);
    assert_refuses_to_start(&mut stage, words);
}

#[test]
fn an_invalid_listen_address_is_named() {
    assert_refuses("EBBTIDE_LISTEN", "127.0.0.1:99999", &["127.0.0.1:99999"]);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let mut stage = Stage::unstarted([]);
    let address = stage.server.port().address();
    let _other_program = TcpListener::bind(address).unwrap();
    assert_refuses_to_start(&mut stage, &[&address.to_string(), "in use"]);
}

#[test]
fn an_invalid_database_url_is_named_without_its_password() {
    let url = format!("postgres://ebbtide:{}@127.0.0.1:port/ebbtide", Database::PASSWORD);
    assert_refuses("DATABASE_URL", &url, &["DATABASE_URL"]);
}

#[test]
fn a_database_that_does_not_exist_is_named() {
    let mut stage = Stage::unstarted([]);
    stage
        .server
        .set("DATABASE_URL", Database { name: "misspelt".into(), ..stage.database.clone() }.url());
    assert_refuses_to_start(&mut stage, &["misspelt", "does not exist"]);
}

#[test]
fn a_postgres_that_does_not_answer_is_named() {
    let (mut stage, closed) = (Stage::unstarted([]), Port::claim().unwrap());
    stage.server.set("DATABASE_URL", stage.database.through(closed.address()).url());
    assert_refuses_to_start(&mut stage, &["Postgres", &closed.to_string()]);
}

#[test]
fn a_kubeconfig_that_is_missing_is_named() {
    assert_refuses("KUBECONFIG", "missing.kubeconfig", &["missing.kubeconfig"]);
}

#[test]
fn a_token_that_is_easy_to_guess_is_refused() {
    assert_refuses("EBBTIDE_ADMIN_TOKEN", "admin", &["EBBTIDE_ADMIN_TOKEN"]);
}

#[test]
fn inside_a_pod_there_is_no_private_postgres_to_lose_the_history_with() {
    let mut stage = Stage::unstarted([]);
    let cluster = stage.cluster().address();
    stage.server.unset("DATABASE_URL");
    stage.server.set("KUBERNETES_SERVICE_HOST", cluster.ip().to_string());
    stage.server.set("KUBERNETES_SERVICE_PORT", cluster.port().to_string());
    assert_refuses_to_start(&mut stage, &["DATABASE_URL"]);
}

#[test]
fn the_private_postgres_keeps_a_drain_across_a_kill_and_a_stop() {
    let mut stage = Stage::unstarted([db(1)]);
    stage.server.unset("DATABASE_URL");
    stage.start();
    let drain = stage.delayed_drain();
    stage.server.kill();
    stage.start();
    stage.end_delay();
    drain.ends("done");

    assert!(stage.server.terminate().success());
    stage.start();
    drain.ends("done");
}

#[test]
fn without_a_token_the_server_makes_one_that_only_its_user_and_the_cli_can_read() {
    let mut stage = Stage::unstarted([]);
    stage.server.unset("EBBTIDE_ADMIN_TOKEN");
    stage.start();

    let file = stage.server.folder().join("state/admin-token");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
    assert!(!stage.server.log().contains(fs::read_to_string(&file).unwrap().trim()));
    problem(stage.ask(json!({})), 401, "unauthorized");
    let mut command = stage.server.cli(&["drain", stage.node.name()]);
    command.env_remove("EBBTIDE_TOKEN");
    let mut cli = stage.server.run(command).unwrap();
    assert!(cli.wait_for_exit(wait::TIMEOUT).unwrap().success(), "{}", cli.log());
}

#[test]
fn a_changed_kubeconfig_never_sends_a_drain_to_another_cluster() {
    let other = Cluster::start().unwrap();
    let mut stage = Stage::with([]);
    let twin = TestNamespace::new(&other, stage.name());
    let (same_name, _spare) = (twin.add_node("a"), twin.add_node("spare"));
    let account = ServiceAccount::create(&other, "twin");
    let drain = stage.delayed_drain();
    stage.server.terminate();
    stage.server.set("KUBECONFIG", account.kubeconfig());
    stage.start();

    drain.is_blocked_by("cluster_unreachable", &[]);
    problem(stage.ask(json!({"nodes": [stage.spare.name()]})), 503, "cluster_unreachable");
    assert_eq!(drain.phase(&same_name), "delay_wait");
    assert!(account.writes().is_empty());
}
