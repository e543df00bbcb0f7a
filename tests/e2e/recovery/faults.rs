//! Connections that die without an error, faults that hit one replica of several, and missing permissions.

use ebbtide_sandbox::{Drain, Hold, Link, Postgres, wait};
use serde_json::json;

use crate::support::{
    CORDON, Stage, add_standby, assert_mentions, db, link_to_postgres, problem, wait_until_ready, web,
};

#[test]
fn a_database_that_falls_silent_stops_all_changes_until_new_connections_are_made() {
    let mut stage = Stage::unstarted([db(1)]);
    let link = link_to_postgres(&mut stage);
    stage.start();
    let drain = stage.delayed_drain();
    let writes = stage.writes_with_patch(CORDON).len();

    link.silence();
    stage.end_delay();
    problem(stage.server.api().get("/readyz").send(), 503, "store_unavailable");
    problem(drain.get("").send(), 503, "store_unavailable");
    link.wait_for_attempts(2);
    assert_eq!(stage.account.writes().len(), writes);

    link.restore();
    wait::until("the node is emptied", || stage.node.pods().is_empty());
    wait_until_ready(&stage);
    wait::until("the drain is done", || drain.get("").send().body["state"] == "done");
}

fn a_leader_that_loses_the_database_hands_over(fault: fn(&Link)) {
    let mut stage = Stage::unstarted([db(1)]);
    let link = link_to_postgres(&mut stage);
    stage.start();
    stage.server.set("DATABASE_URL", stage.database.url());
    let (standby, account) = add_standby(&stage);
    let drain = Drain::new(standby.api(), &stage.delayed_drain().read());

    fault(&link);
    stage.end_delay();
    drain.ends("done");
    link.restore();
    wait::until("the old leader stops leading", || !stage.server.leads("default"));
    assert_eq!((stage.account.evictions().len(), account.wait_for_evictions(1).len()), (0, 1));
}

#[test]
fn a_leader_whose_database_connection_is_cut_leaves_the_drain_to_the_standby() {
    a_leader_that_loses_the_database_hands_over(Link::cut);
}

#[test]
fn a_leader_whose_database_connection_falls_silent_leaves_the_drain_to_the_standby() {
    a_leader_that_loses_the_database_hands_over(Link::silence);
}

#[test]
fn nothing_is_changed_while_postgres_has_crashed_and_a_leader_that_died_meanwhile_is_replaced() {
    let mut postgres = Postgres::start().unwrap();
    let mut stage = Stage::unstarted([db(1)]);
    stage.database = postgres.create_database().unwrap();
    let link = link_to_postgres(&mut stage);
    stage.start();
    let (standby, account) = add_standby(&stage);
    let drain = Drain::new(standby.api(), &stage.delayed_drain().read());
    let (history, writes) = (drain.events(), stage.writes_with_patch(CORDON).len());

    postgres.crash();
    stage.end_delay();
    stage.node.uncordon();
    link.wait_for_attempts(10);
    assert_eq!((stage.account.writes().len(), account.writes().len()), (writes, 0));

    stage.server.kill();
    postgres.restart().unwrap();
    wait::until("the standby leads", || standby.leads("default"));
    drain.ends("done");
    assert_eq!(drain.events()[..history.len()], history);
    assert!(stage.node.is_cordoned());
    stage.assert_empty();
}

#[test]
fn a_kind_that_may_not_be_read_is_named_and_nothing_is_evicted_until_it_may() {
    let mut stage = Stage::unstarted([db(1)]);
    stage.account.allow(&["namespaces"], &["nodes", "pods", "pods/eviction"]);
    stage.start();
    let drain = stage.drain();
    drain.is_blocked_by("cluster_unreachable", &["cannot list resource", stage.name()]);
    stage.assert_untouched("db");

    stage.account.allow_everything();
    assert_eq!(drain.ends("done")["blockers"], json!([]));
}

#[test]
fn a_request_that_cannot_be_checked_names_the_missing_permission() {
    let stage = Stage::with([db(1)]);
    stage.account.allow(&["namespaces", "nodes"], &["pods/eviction"]);
    assert_mentions(&problem(stage.ask(json!({})), 503, "cluster_unreachable"), &["cannot list resource", "pods"]);
    stage.account.allow_everything();
    stage.drain().ends("done");
}

#[test]
fn a_hand_back_that_is_not_permitted_is_named_and_finished_once_it_is() {
    let stage = Stage::with([web(1)]);
    stage.hold(Hold::Start, "web");
    let drain = stage.drain();
    wait::until("a replacement is made", || stage.pods("web").len() == 2);
    stage.account.allow_writes_to(&["nodes", "pods/eviction"]);
    drain.cancel();
    drain.is_blocked_by("pod_patch_refused", &["cannot patch resource"]);

    stage.account.allow_everything();
    drain.ends("cancelled");
    drain.records("pod_handed_back");
}
