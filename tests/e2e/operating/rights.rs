//! A server that lacks a right which drains can do without.

use ebbtide_sandbox::{App, text, wait};
use serde_json::json;

use crate::support::{Stage, db, planned_pod, problem, web};

#[test]
fn without_the_right_to_read_jobs_and_leases_drains_go_on_and_a_later_grant_is_noticed() {
    let mut stage = Stage::unstarted([db(1), App::pod("bare")]);
    stage.account.allow_chart_without(&["jobs", "leases"]);
    stage.start();
    // A refused pod makes the request list the controllers, and Jobs are among them.
    problem(stage.ask(json!({})), 422, "pods_refused");
    let options = json!({"pods": {"unreplicated": "evict"}});
    assert_eq!(stage.plan(options.clone())["can_finish"], true);
    stage.drain_with(options).ends("done");

    stage.account.allow_chart_without(&[]);
    let logged = |words: &str| stage.server.log().matches(words).count();
    wait::until("both kinds are watched", || logged("has been granted") == 2);
    assert_eq!((logged("without the rule"), logged("a watch broke")), (2, 0));
}

#[test]
fn the_leases_of_nodes_are_neither_listed_nor_watched() {
    let mut stage = Stage::with([]);
    stage.plan(json!({}));
    stage.drain().ends("done");
    // A watch is audited when it ends.
    stage.server.terminate();
    let reads = wait::until_some("the watch is audited", || {
        let mut reads = stage.account.requests();
        reads.retain(|request| request.resource == "leases");
        reads.iter().any(|request| request.verb == "watch").then_some(reads)
    });
    let is_narrowed = |uri: &str| uri.contains("metadata.namespace%21%3Dkube-node-lease");
    assert!(reads.iter().all(|read| read.status == 200 && is_narrowed(&read.uri)), "{reads:?}");
}

#[test]
fn a_plan_replaces_first_only_where_the_server_may_patch_pods() {
    let stage = Stage::with([web(1)]);
    let foreseen = || {
        let plan = stage.plan(json!({}));
        (text(&planned_pod(&stage, &plan, "web")["method"]), plan["downtime"].as_array().unwrap().len())
    };
    assert_eq!(foreseen(), ("replace_first".into(), 0));
    stage.account.allow_writes_to(&["nodes", "pods/eviction"]);
    assert_eq!(foreseen(), ("evict".into(), 1));

    let binding = json!({
        "metadata": {"name": "edit"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": stage.account.user()}],
    });
    let bindings = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings", stage.name());
    stage.api().post(&bindings, &binding).ok();
    wait::until("the right in this namespace is enough", || foreseen() == ("replace_first".into(), 0));
    assert!(stage.account.writes().is_empty());
}

#[test]
fn a_plan_is_made_even_if_the_server_may_not_ask_for_its_rights() {
    let stage = Stage::on_own_cluster([web(1)]);
    stage
        .api()
        .delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:basic-user")
        .ok();
    wait::until("a review is refused", || {
        assert_eq!(planned_pod(&stage, &stage.plan(json!({})), "web")["method"], "replace_first");
        stage.server.log().contains("the plan assumes it")
    });
}
