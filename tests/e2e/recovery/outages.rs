//! Postgres or the cluster goes away, and comes back.

use ebbtide_sandbox::{Database, Hold, Postgres};
use serde_json::json;

use crate::support::{CORDON, Stage, db, link_to_cluster, link_to_postgres, problem, wait_until_ready};

#[test]
fn while_postgres_is_away_nothing_in_the_cluster_is_changed() {
    let mut stage = Stage::unstarted([db(1)]);
    let link = link_to_postgres(&mut stage);
    stage.start();
    let drain = stage.delayed_drain();
    let writes = stage.writes_with_patch(CORDON).len();

    link.cut();
    stage.end_delay();
    stage.node.uncordon();
    link.wait_for_attempts(3);
    assert_eq!(stage.account.writes().len(), writes);

    link.restore();
    wait_until_ready(&stage);
    drain.ends("done");
    stage.assert_history_is_whole(&drain);
}

#[test]
fn while_postgres_is_away_the_server_is_alive_but_not_ready_and_says_why() {
    let mut stage = Stage::unstarted([]);
    let link = link_to_postgres(&mut stage);
    stage.start();
    link.cut();

    let api = stage.server.api();
    assert_eq!([api.get("/healthz").send().status, api.get("/readyz").send().status], [200, 503]);
    let refusal = problem(stage.ask(json!({})), 503, "store_unavailable");
    problem(api.get("/v1/drains").send(), 503, "store_unavailable");
    assert!(!format!("{refusal}{}", stage.server.log()).contains(Database::PASSWORD));
    assert!(stage.account.writes().is_empty());
}

#[test]
fn a_drain_survives_a_crash_of_postgres() {
    let mut postgres = Postgres::start().unwrap();
    let mut stage = Stage::unstarted([db(3)]);
    stage.server.set("DATABASE_URL", postgres.create_database().unwrap().url());
    stage.start();
    stage.add_budget("db", "db", json!({"maxUnavailable": 1}));
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();
    stage.wait_for_stops("db", 1);

    postgres.crash();
    stage.remove_hold(Hold::Stop, "db");
    stage.wait_until_all_serving();
    postgres.restart().unwrap();

    wait_until_ready(&stage);
    drain.ends("done");
    stage.assert_answers("db", &[201; 3]);
    stage.assert_history_is_whole(&drain);
}

#[test]
fn a_cluster_out_of_reach_is_a_blocker_and_never_means_that_a_pod_is_gone() {
    let mut stage = Stage::unstarted([db(1)]);
    let link = link_to_cluster(&mut stage);
    stage.start();
    stage.hold(Hold::Stop, "db");
    let drain = stage.drain();
    drain.is_blocked_by("terminating", &["db-0"]);
    drain.records("eviction_accepted");

    link.cut();
    drain.is_blocked_by("cluster_unreachable", &[]);
    assert_eq!(drain.pod_states()["db-0"], "terminating");

    stage.remove_hold(Hold::Stop, "db");
    stage.wait_until_all_serving();
    link.restore();
    assert_eq!(drain.ends("done")["blockers"], json!([]));
}

#[test]
fn a_server_starts_without_its_cluster_and_takes_drains_once_it_is_back() {
    let mut stage = Stage::unstarted([db(1)]);
    let link = link_to_cluster(&mut stage);
    link.cut();
    stage.start();

    problem(stage.ask(json!({})), 503, "cluster_unreachable");
    assert!(stage.server.api().list("/v1/drains", 10).is_empty());
    link.restore();
    stage.drain().ends("done");
}

#[test]
fn a_drain_survives_a_restart_of_the_api_server() {
    let stage = Stage::on_own_cluster([db(2)]);
    let drain = stage.delayed_drain();
    stage.cluster().kill_api_server();
    drain.is_blocked_by("cluster_unreachable", &[]);
    stage.cluster().restart_api_server().unwrap();

    stage.end_delay();
    drain.ends("done");
    stage.assert_empty();
    stage.assert_history_is_whole(&drain);
}
