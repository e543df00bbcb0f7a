//! What fresh reads cost the API server, and the error when the API server rejects them.

use ebbtide_sandbox::{App, AuditEntry, wait};
use serde_json::json;

use crate::support::{Stage, assert_mentions, db, problem};

/// A cluster with so many nodes that the server no longer lists all pods.
fn in_a_large_cluster(apps: impl IntoIterator<Item = App>) -> Stage {
    let stage = Stage::on_own_cluster(apps);
    for number in 0..50 {
        stage.add_node(&format!("other-{number}"));
    }
    stage
}

fn pod_lists(stage: &Stage) -> Vec<AuditEntry> {
    stage
        .account
        .requests()
        .into_iter()
        .filter(|request| request.verb == "list" && request.resource == "pods")
        .collect()
}

#[test]
fn in_a_large_cluster_a_nodes_pods_come_from_the_cache_and_are_fresh_all_the_same() {
    let stage = in_a_large_cluster([db(2)]);
    stage.create(&App::pod("just-arrived").on(&stage.node));
    assert_mentions(&problem(stage.ask(json!({})), 422, "pods_refused"), &["just-arrived"]);

    stage.drain_with(json!({"pods": {"unreplicated": "evict"}})).ends("done");
    stage.assert_empty();
    wait::until("the cache is asked", || pod_lists(&stage).iter().any(|request| request.uri.contains("NotOlderThan")));
}

#[test]
fn a_large_cluster_in_which_no_pod_changes_is_drained_without_its_cache() {
    let stage = in_a_large_cluster([]);
    stage.drain().ends("done");
    let is_scan =
        |request: &AuditEntry| request.uri.contains("spec.nodeName") && !request.uri.contains("resourceVersion");
    wait::until("etcd is read", || pod_lists(&stage).iter().any(is_scan));
}

#[test]
fn a_request_for_much_of_the_cluster_is_checked_against_one_list() {
    let stage = Stage::on_own_cluster([App::pod("bare")]);
    let other = stage.add_node("b");
    problem(stage.ask(json!({"nodes": [stage.node.name(), other.name()]})), 422, "pods_refused");
    wait::until("the watch and the check have listed", || pod_lists(&stage).len() >= 2);
    assert!(pod_lists(&stage).iter().all(|request| !request.uri.contains("spec.nodeName")));
}

#[test]
fn credentials_that_the_cluster_rejects_are_not_taken_for_the_callers() {
    let mut stage = Stage::unstarted([]);
    stage.account.delete();
    stage.start();
    // The API server remembers a good token for a few seconds.
    let plan = || stage.server.api().post("/v1/plans", &stage.request(json!({}))).send();
    let refusal = wait::until_some("the token is rejected", || Some(plan()).filter(|reply| !reply.is_success()));
    assert_mentions(&problem(refusal, 503, "cluster_unreachable"), &["credentials of Ebbtide's server"]);
}
