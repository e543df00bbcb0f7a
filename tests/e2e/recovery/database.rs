//! Postgres is slow, refuses statements, stops answering, or holds a lot of data.

use std::thread::{self};

use ebbtide_sandbox::{Drain, wait};
use serde_json::json;

use crate::support::{
    Lock, SESSIONS, Stage, api_with_role, assert_mentions, link_to_postgres, problem, wait_for_waiters,
};

#[test]
fn slow_searches_end_with_advice_and_leave_the_replica_ready() {
    let stage = Stage::with([]);
    let viewer = api_with_role(&stage, "viewer");
    let _lock = Lock::take(&stage, "LOCK events");
    thread::scope(|scope| {
        let searches = [(); 12].map(|()| scope.spawn(|| viewer.get("/v1/events?namespace=typo").send()));
        wait_for_waiters(&stage, "SELECT position, drain", 3);
        for path in ["/readyz", "/v1/whoami", "/v1/drains"] {
            viewer.get(path).ok();
        }
        let given_up = searches
            .into_iter()
            .map(|search| search.join().unwrap())
            .find(|reply| reply.status != 503);
        assert_mentions(&problem(given_up.unwrap(), 422, "search_too_slow")["detail"], &["since"]);
    });
}

#[test]
fn what_postgres_refuses_is_an_internal_error_and_a_drain_goes_on_once_it_is_fixed() {
    let mut stage = Stage::with([]);
    let drain = stage.delayed_drain();
    stage.server.terminate();
    // Only a replay reads this column.
    stage
        .database
        .query("ALTER TABLE events RENAME format TO mislaid; ALTER TABLE tokens RENAME TO lost")
        .unwrap();
    stage.start();
    assert_mentions(&problem(stage.server.api().get("/v1/tokens").send(), 500, "internal")["detail"], &["tokens"]);
    stage.database.query("ALTER TABLE events RENAME mislaid TO format").unwrap();
    stage.end_delay();
    drain.ends("done");
}

#[test]
fn a_listener_that_fell_silent_is_replaced() {
    let mut stage = Stage::unstarted([]);
    let link = link_to_postgres(&mut stage);
    stage.start();
    let listeners = || {
        stage
            .database
            .query(&format!("SELECT count(*) FROM {SESSIONS} AND query ^@ 'LISTEN'"))
            .unwrap()
    };
    wait::until("the server listens", || listeners() == "1");
    link.silence();
    link.wait_for_attempts(1);
    link.restore();
    wait::until("it listens again", || listeners() == "2");
}

#[test]
fn a_large_drain_is_rebuilt_in_parts_and_none_is_ever_missing() {
    let stage = Stage::with([]);
    stage.drain().ends("done");
    let nodes: Vec<_> = (0..450)
        .map(|number| json!({"name": format!("n{number}"), "uid": format!("u{number}")}))
        .collect();
    let changes = json!({"cluster": "other", "nodes": nodes});
    let id = "00000000-0000-7000-8000-000000000000";
    let copy = format!(
        "INSERT INTO events (position, drain, seq, time, type, format, actor, requester, cluster, data)
         SELECT 0, '{id}', 1, time, type, format, actor, requester, 'other', (data::jsonb || '{changes}')::json
         FROM events WHERE seq = 1"
    );
    stage.database.query(&copy).unwrap();
    let api = stage.server.api();
    let large = Drain::new(api, &json!({"id": id}));
    for _first_with_no_rows_then_with_all in 0..2 {
        thread::scope(|scope| {
            let rebuild = scope.spawn(|| api.post("/v1/admin/rebuild", &json!({})).ok());
            wait::until("the rebuild has ended", || {
                let page = large.get("/nodes?limit=1000").send();
                assert!(page.status == 404 || page.body["items"].as_array().unwrap().len() == 450);
                rebuild.is_finished()
            });
        });
    }
    let transactions = format!("SELECT count(DISTINCT xmin::text), count(*) FROM drain_nodes WHERE drain = '{id}'");
    assert_eq!(stage.database.query(&transactions).unwrap(), "3|450");
}

#[test]
fn a_change_is_checked_against_what_an_admin_has_just_committed() {
    let stage = Stage::with([]);
    let (operator, path) = (api_with_role(&stage, "operator"), format!("/v1/drains/{}", stage.delayed_drain().id()));
    let lock = Lock::take(&stage, r#"UPDATE drains SET request = (request::jsonb || '{"on_timeout": "force"}')::json"#);
    let change = thread::spawn(move || operator.patch(&path, &json!({"timeout": "1s"})).send());
    wait_for_waiters(&stage, "SELECT FROM drains", 1);
    drop(lock);
    problem(change.join().unwrap(), 403, "forbidden");
}

#[test]
fn old_outbox_messages_are_deleted_unless_they_are_due_or_their_drain_is_active() {
    let mut stage = Stage::with([]);
    let active = stage.delayed_drain().id().to_owned();
    let messages = format!(
        "INSERT INTO outbox (receiver, id, body, created_at, due_at) VALUES
         ('old', 'a', '', '2020-01-01', NULL), ('new', 'b', '', now(), NULL), ('due', 'c', '', '2020-01-01', now()),
         ('active', '{active}-blocked-1', '', '2020-01-01', NULL)"
    );
    stage.database.query(&messages).unwrap();
    stage.start();
    let kept = || {
        stage
            .database
            .query("SELECT string_agg(receiver, ' ' ORDER BY receiver) FROM outbox")
            .unwrap()
    };
    wait::until("the old message is gone", || kept() == "active due new");
}
