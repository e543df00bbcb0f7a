//! A server that lacks a right which drains can do without.

use ebbtide_sandbox::{App, wait};
use serde_json::json;

use crate::support::{Stage, db, problem};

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
