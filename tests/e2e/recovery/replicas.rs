//! Several servers on one database.

use ebbtide_sandbox::{Drain, Hold, Link, Server, ServiceAccount, wait};
use serde_json::json;

use crate::support::{Stage, add_standby, db, problem, wait_until_unmarked};

/// The leader has evicted the first of three pods, and waits for that pod to stop. The drain is read from the standby.
fn half_done_drain(stage: &Stage, standby: &Server) -> Drain {
    stage.hold(Hold::Stop, "db");
    let drain = standby.drain(&stage.request(json!({})));
    drain.records("eviction_accepted");
    drain
}

/// No budget guards the pods, so only what the standby learns from the history keeps two of them serving.
#[track_caller]
fn assert_standby_finishes(stage: &Stage, (standby, account): &(Server, ServiceAccount), drain: &Drain) {
    wait::until("the standby leads", || standby.leads("default"));
    stage.remove_hold(Hold::Stop, "db");
    drain.ends("done");
    stage.wait_until_all_serving();
    assert_eq!((stage.answers("db").len(), account.wait_for_evictions(2).len()), (1, 2));
    assert_eq!(stage.fewest_serving("db"), 2);
    assert_eq!(drain.events_of("eviction_requested").len(), 3);
}

#[test]
fn any_replica_takes_any_call_and_only_the_leader_changes_the_cluster() {
    let stage = Stage::with([db(1)]);
    let (standby, account) = add_standby(&stage);
    stage.add_budget("db", "db", json!({"maxUnavailable": 0}));
    let request = stage.request(json!({}));
    standby.api().post("/v1/plans", &request).ok();
    let create = |server: &Server| server.api().post("/v1/drains", &request).header("Idempotency-Key", "job").ok();
    let (here, there) =
        (Drain::new(standby.api(), &create(&standby)), Drain::new(stage.server.api(), &create(&stage.server)));
    assert_eq!(here.id(), there.id());
    problem(stage.ask(json!({})), 409, "node_held");
    let mut stream = here.get("/events").header("Accept", "text/event-stream").lines();

    here.command("pause", &json!({})).ok();
    there.records("paused");
    there.command("resume", &json!({})).ok();
    stage.remove_budget("db");
    assert_eq!(here.get("?wait=60s").ok()["state"], "done");
    assert!(stream.any(|line| line.contains("eviction_accepted")));
    assert_eq!(here.pods(), there.pods());
    here.release();
    wait_until_unmarked(&stage.node);
    assert!(account.writes().is_empty());
}

#[test]
fn the_standby_finishes_the_drain_of_a_leader_that_was_killed() {
    let mut stage = Stage::with([db(3)]);
    let standby = add_standby(&stage);
    let drain = half_done_drain(&stage, &standby.0);
    stage.server.kill();
    assert_standby_finishes(&stage, &standby, &drain);
}

#[test]
fn a_leader_that_gets_sigterm_gives_its_lease_up_before_it_exits() {
    let mut stage = Stage::with([db(3)]);
    let standby = add_standby(&stage);
    let drain = half_done_drain(&stage, &standby.0);
    let lease = stage.database.query("SELECT epoch FROM clusters").unwrap();
    assert!(stage.server.terminate().success());
    let still_held = format!("SELECT count(*) FROM clusters WHERE epoch = {lease} AND expires_at > clock_timestamp()");
    assert_eq!(stage.database.query(&still_held).unwrap(), "0");
    assert_standby_finishes(&stage, &standby, &drain);
}

#[test]
fn a_frozen_leader_loses_its_lease_and_evicts_nothing_when_it_thaws_midway() {
    let mut stage = Stage::with([db(3)]);
    let standby = add_standby(&stage);
    let drain = half_done_drain(&stage, &standby.0);
    stage.server.freeze();
    wait::until("the standby leads", || standby.0.leads("default"));
    stage.remove_hold(Hold::Stop, "db");
    stage.wait_for_stops("db", 2);
    stage.server.thaw();
    assert_standby_finishes(&stage, &standby, &drain);
}

#[test]
fn a_thawed_leader_does_not_carry_on_with_a_drain_that_was_cancelled_meanwhile() {
    let mut stage = Stage::with([db(1)]);
    let (mut standby, _) = add_standby(&stage);
    let drain = Drain::new(standby.api(), &stage.delayed_drain().read());
    stage.server.freeze();
    drain.cancel();
    drain.ends("cancelled");
    stage.end_delay();
    let (history, writes) = (drain.events(), stage.account.writes().len());

    stage.server.thaw();
    wait::until("the old leader stops leading", || !stage.server.leads("default"));
    assert_eq!((drain.events(), stage.account.writes().len()), (history, writes));
    standby.kill();
    stage.give_the_server_a_turn();
    stage.assert_untouched("db");
    wait_until_unmarked(&stage.node);
}

#[test]
fn a_leader_that_alone_cannot_reach_the_cluster_leaves_the_drain_to_the_standby() {
    let mut stage = Stage::unstarted([db(3)]);
    let link = Link::to(stage.cluster().address()).unwrap();
    stage.server.set("KUBECONFIG", stage.account.kubeconfig_through(link.address()));
    stage.start();
    let standby = add_standby(&stage);
    let drain = half_done_drain(&stage, &standby.0);
    link.cut();
    drain.is_blocked_by("cluster_unreachable", &[]);
    assert_standby_finishes(&stage, &standby, &drain);
}
