//! A replica meets what a replica of a later release has stored.

use ebbtide_sandbox::{Drain, wait};
use serde_json::{Value, json};

use crate::support::{Stage, amend, db, problem};

/// Appends an event about the drain, or about `node` if it is not empty.
fn append(stage: &Stage, kind: &str, node: &str, data: &Value) {
    let sql = format!(
        "WITH drain AS (UPDATE drains SET version = version + 1 RETURNING *),
              taken AS (UPDATE last_position SET position = position + 1 RETURNING position)
         INSERT INTO events (position, drain, seq, time, type, format, actor, requester, cluster, node, data)
         SELECT position, id, version, now(), '{kind}', 1, 'ebbtide', requester, cluster, nullif('{node}', ''), '{data}'
         FROM drain, taken"
    );
    stage.database.query(&sql).unwrap();
}

fn later_blocker(stage: &Stage) -> Value {
    json!({
        "code": "outside_window", "cause": {"window": "night"}, "subject": "night", "node": stage.node.name(),
        "pods": [], "pod_count": 0, "since": "2027-01-01T00:00:00Z", "message": "The window is closed",
        "remedy": "Wait for the night.", "hopeless": false, "routine": false,
    })
}

/// A drain that waits for its node's delay annotation, with its server stopped.
fn stopped_drain() -> (Stage, Drain) {
    let mut stage = Stage::with([db(1)]);
    let drain = stage.delayed_drain();
    stage.server.terminate();
    (stage, drain)
}

#[test]
fn an_unknown_blocker_is_cleared_and_an_unknown_warning_is_kept() {
    let (mut stage, drain) = stopped_drain();
    let warning = json!({"code": "window_missed", "node": null, "message": "A window was missed"});
    append(&stage, "node_blocked", stage.node.name(), &later_blocker(&stage));
    append(&stage, "warning_raised", "", &warning);
    stage.start();

    let key = json!({"code": "outside_window", "subject": "night"});
    wait::until("the unknown blocker is cleared", || {
        drain.events_of("node_unblocked").iter().any(|event| event["data"] == key)
    });
    stage.end_delay();
    assert_eq!(drain.ends("done")["warnings"], json!([warning]));
}

#[test]
fn a_drain_with_an_unknown_request_field_is_shown_but_not_run_or_changed() {
    let (mut stage, drain) = stopped_drain();
    let blockers = json!([later_blocker(&stage)]);
    append(&stage, "request_changed", "", &json!({"window": "night"}));
    append(&stage, "window_closed", "", &json!({}));
    let projection = format!(
        r#"UPDATE drains SET request = (request::jsonb || '{{"window": "night"}}')::json,
                             status = (status::jsonb || '{{"next_window": "22:00"}}')::json, concerns = '{}'"#,
        json!([blockers, {"outside_window": 1}, []])
    );
    stage.database.query(&projection).unwrap();
    stage.end_delay();
    stage.start();

    wait::until("the worker has logged the drain", || stage.server.log().contains("cannot be replayed"));
    let shown = drain.read();
    assert_eq!((&shown["request"]["window"], &shown["next_window"]), (&json!("night"), &json!("22:00")));
    assert_eq!(shown["blockers"], blockers);
    assert_eq!(stage.server.api().list("/v1/drains", 10), [shown]);
    assert_eq!(drain.events_of("window_closed").len(), 1);
    problem(amend(&stage, &drain, json!({"timeout": "1h"})).send(), 409, "wrong_state");
    stage.give_the_server_a_turn();
    stage.assert_untouched("db");
}

#[test]
fn an_unreadable_backoff_is_logged_and_stops_no_other_drain() {
    let mut stage = Stage::with([db(1)]);
    let earlier = stage.delayed_drain();
    earlier.command("cancel", &json!({})).ok();
    earlier.ends("cancelled");
    stage.server.terminate();
    append(&stage, "capacity_backed_off", "", &json!({"controller": 7}));
    stage.end_delay();
    stage.start();

    stage.drain_with(json!({})).ends("done");
    assert!(stage.server.log().contains("cannot be read, and is skipped"));
}
