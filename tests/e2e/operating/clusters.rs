//! Several clusters, named in a settings file.

use std::fs;

use ebbtide_sandbox::{Cluster, Drain, Link, Server, ServiceAccount, TestNamespace, wait};
use serde_json::{Value, json};

use crate::support::{DELAY, Stage, assert_mentions, assert_refuses_to_start, column, db, problem};

fn configure(stage: &mut Stage, text: &str) {
    let file = stage.server.folder().write("ebbtide.yaml", text).unwrap();
    stage.server.set("EBBTIDE_CONFIG", file);
}

/// A kubeconfig with a context for each account, by the given name.
fn merged_kubeconfig(accounts: &[(&str, &ServiceAccount)]) -> String {
    let (mut clusters, mut users, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
    for (name, account) in accounts {
        let own: Value = serde_json::from_slice(&fs::read(account.kubeconfig()).unwrap()).unwrap();
        clusters.push(json!({"name": name, "cluster": own["clusters"][0]["cluster"]}));
        users.push(json!({"name": name, "user": own["users"][0]["user"]}));
        contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
    }
    json!({"clusters": clusters, "users": users, "contexts": contexts, "current-context": accounts[0].0}).to_string()
}

#[test]
fn each_drain_goes_to_the_cluster_of_its_context_though_the_nodes_have_one_name() {
    let (other, mut stage) = (Cluster::start().unwrap(), Stage::unstarted([db(1)]));
    let twin = TestNamespace::new(&other, stage.name());
    let same_name = twin.add_node("a");
    twin.run([db(1)]);
    twin.add_node("spare");
    let kubeconfig = merged_kubeconfig(&[("one", &stage.account), ("two", &ServiceAccount::create(&other, "twin"))]);
    stage.server.folder().write("both", kubeconfig).unwrap();
    // As an editor on Windows saves it.
    let text = "\u{feff}# Ours\n\nclusters:\n  east:\n    kubeconfig: both \n\n  west:\n    kubeconfig: ~/both\n    context: two\n";
    configure(&mut stage, &text.replace('\n', "\r\n"));
    stage.start();

    for request in [json!({}), json!({"cluster": "north"})] {
        assert_mentions(&stage.ask(request).body, &["422", "cluster", "east", "west"]);
    }
    let west = stage.drain_with(json!({"cluster": "west"}));
    assert_eq!(west.ends("done")["cluster"], "west");
    assert!(same_name.is_cordoned() && same_name.pods().is_empty());
    assert!(stage.account.writes().is_empty());

    stage.drain_with(json!({"cluster": "east"})).ends("done");
    stage.assert_empty();
    let listed = stage.server.api().get("/v1/drains?cluster=west").ok();
    assert_eq!(column(listed["items"].as_array().unwrap(), "id"), [west.id()]);
}

/// Names the stage's own cluster `near`, and the same cluster behind a link `far`.
fn near_and_far(stage: &mut Stage) -> Link {
    let link = Link::to(stage.cluster().address()).unwrap();
    let far = json!({"kubeconfig": stage.account.kubeconfig_through(link.address())});
    configure(stage, &json!({"clusters": {"near": null, "far": far}}).to_string());
    stage.start();
    link
}

#[test]
fn a_cluster_out_of_reach_blocks_its_own_drains_and_no_other() {
    let mut stage = Stage::unstarted([db(2)]);
    let link = near_and_far(&mut stage);
    let remote = stage.add_node("remote");
    remote.annotate(DELAY, "");
    let far = stage.drain_with(json!({"cluster": "far", "nodes": [remote.name()]}));
    far.is_blocked_by("delay_annotation", &[]);

    link.cut();
    far.is_blocked_by("cluster_unreachable", &[]);
    problem(stage.ask(json!({"cluster": "far"})), 503, "cluster_unreachable");
    // From here on calls to `far` hang, which is harder on the server than a refusal.
    link.silence();
    link.wait_for_attempts(1);
    let near = stage.drain_with(json!({"cluster": "near"}));
    near.ends("done");
    assert!(near.events().iter().all(|event| !event.to_string().contains("cluster_unreachable")));
    far.is_blocked_by("cluster_unreachable", &[]);

    remote.remove_annotation(DELAY);
    link.restore();
    far.ends("done");
}

#[test]
fn leases_spread_over_the_replicas_and_gather_again_when_one_dies() {
    let names = ["a", "b", "c", "d"];
    let led_by = |server: &Server| names.iter().filter(|name| server.leads(name)).count();
    let mut stage = Stage::unstarted([db(1)]);
    configure(&mut stage, "clusters: {a: {}, b: {}, c: {}, d: {}}");
    stage.start();
    wait::until("one replica leads all", || led_by(&stage.server) == 4);
    stage.node.annotate(DELAY, "");
    let busy = stage.drain_with(json!({"cluster": "d"}));

    let mut second = stage.server.replica().unwrap();
    second.start().unwrap();
    wait::until("each leads two", || (led_by(&stage.server), led_by(&second)) == (2, 2));
    assert!(stage.server.leads("d"), "a cluster was moved in the middle of a drain");

    let busy = Drain::new(second.api(), &busy.read());
    stage.server.kill();
    wait::until("the survivor leads all", || led_by(&second) == 4);
    stage.end_delay();
    busy.ends("done");
}

#[test]
fn a_settings_file_with_no_clusters_leaves_the_usual_one() {
    let mut stage = Stage::unstarted([]);
    for text in ["", "# Nothing yet\r\n", "clusters:\n"] {
        configure(&mut stage, text);
        stage.start();
        wait::until("the usual cluster is led", || stage.server.leads("default"));
    }
}

#[test]
fn a_settings_file_that_is_wrong_is_refused_with_the_cause() {
    let cases: [(&str, &[&str]); 8] = [
        ("cluster:\n  east: {}", &["ebbtide.yaml", "unknown field `cluster`", "line 1"]),
        ("clusters:\n  east:\n    contxt: one", &["ebbtide.yaml", "contxt", "line 3"]),
        ("clusters:\n  east: {}\n  east: {}", &["ebbtide.yaml", "duplicate", "east"]),
        ("clusters:\n  - east", &["ebbtide.yaml", "line 2"]),
        ("clusters: {east: ", &["ebbtide.yaml", "line"]),
        ("clusters: {' ': {}}", &["cannot name a cluster"]),
        ("clusters: {east: {kubeconfig: absent}}", &["cluster east", "absent"]),
        ("clusters: {east: {context: misspelt}}", &["cluster east", "misspelt"]),
    ];
    let mut stage = Stage::unstarted([]);
    for (text, words) in cases {
        stage.server = stage.server.replica().unwrap();
        configure(&mut stage, text);
        assert_refuses_to_start(&mut stage, words);
    }
    stage.server.set("EBBTIDE_CONFIG", "nowhere.yaml");
    assert_refuses_to_start(&mut stage, &["nowhere.yaml", "EBBTIDE_CONFIG"]);
}

#[test]
fn a_context_with_no_kubeconfig_is_an_error_and_never_means_the_pods_own_cluster() {
    let mut stage = Stage::unstarted([]);
    stage.server.unset("KUBECONFIG");
    configure(&mut stage, "clusters: {east: {context: one}}");
    assert_refuses_to_start(&mut stage, &["cluster east", "the kubeconfig cannot be used"]);
}
