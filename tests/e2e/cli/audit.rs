//! The auditor's commands.

use ebbtide_sandbox::{Drain, wait};
use jiff::Timestamp;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Stage, db, ebbtide, finish, parsed};

fn drained(reason: &str) -> (Stage, Drain) {
    let stage = Stage::with([db(1)]);
    let drain = stage.drain_with(json!({"reason": reason}));
    drain.ends("done");
    (stage, drain)
}

#[test]
fn one_command_tells_who_evicted_a_pod_in_a_month_and_why() {
    let (stage, drain) = drained("kernel upgrade");
    let event = drain.records("eviction_accepted");
    let (month, requester) = (&event["time"].as_str().unwrap()[..7], event["requester"].as_str().unwrap());
    let who = format!("audit who {}/db-0 --during", stage.name());
    ebbtide(&stage, &format!("{who} {month}"), 0, &["eviction_accepted", requester, "kernel upgrade"]);
    assert_eq!(ebbtide(&stage, &format!("{who} 2001-03"), 0, &["No event"]), "");
}

#[test]
fn exports_have_every_event_and_no_formula() {
    let (stage, drain) = drained("=1+1,\"x\"\nnext");
    let events = drain.events();
    assert_eq!(ebbtide(&stage, "events -o ndjson", 0, &[]).lines().map(parsed).collect::<Vec<_>>(), events);
    let csv = ebbtide(&stage, &format!("events {} --until {} -o csv", drain.id(), Timestamp::now()), 0, &[]);
    let reasons = csv::Reader::from_reader(csv.as_bytes())
        .into_records()
        .map(|row| row.unwrap()[7].to_owned());
    assert_eq!(reasons.collect::<Vec<_>>(), vec!["'=1+1,\"x\" next"; events.len()]);
}

#[test]
fn following_survives_a_restart_with_no_repeat() {
    let (mut stage, _) = drained("first");
    let cli = stage.server.run(stage.server.cli(&["events", "--follow", "--type=done"])).unwrap();
    wait::until("the first drain is shown", || cli.log().contains("first"));
    stage.server.terminate();
    stage.start();
    stage.drain_with(json!({"reason": "second"}));
    wait::until("the second drain is shown", || cli.log().contains("second"));
    assert_eq!(cli.log().matches("first").count(), 1);
}

#[test]
fn a_checkpoint_is_the_documented_digest_and_outlasts_later_events() {
    let (stage, drain) = drained("é \"quoted\"");
    let canonical = drain.events().into_iter().map(|mut event| {
        event.as_object_mut().unwrap().remove("reason");
        event.sort_all_objects();
        format!("{event}\n")
    });
    let digest = hex::encode(Sha256::digest(canonical.collect::<String>()));
    let checkpoint = ebbtide(&stage, "audit checkpoint", 0, &[&format!("sha256:{digest}")]);
    stage.drain().ends("done");
    ebbtide(&stage, &format!("audit verify {checkpoint}"), 0, &["intact"]);
}

#[test]
fn verifying_exposes_an_altered_removed_or_inserted_event() {
    let (stage, _) = drained("kernel upgrade");
    stage
        .server
        .folder()
        .write("checkpoint", ebbtide(&stage, "audit checkpoint", 0, &[]))
        .unwrap();
    let sql = |text: &str| stage.database.query(text).unwrap();
    sql("ALTER TABLE events DISABLE TRIGGER append_only; CREATE TABLE kept AS TABLE events");
    let insert_at = |position: i64| {
        let rest = "time, type, format, actor, requester, cluster, node, namespace, pod, pod_uid, data";
        format!("INSERT INTO events SELECT {position}, drain, 999, {rest} FROM kept WHERE position = 2")
    };
    for change in [
        "UPDATE events SET requester = 'token:other' WHERE position = 3",
        "UPDATE events SET time = time + interval '1 microsecond' WHERE position = 3",
        r#"UPDATE events SET data = '{"phase": "gone"}' WHERE type = 'node_phase_changed'"#,
        "DELETE FROM events WHERE position = 3",
        "DELETE FROM events WHERE type = 'done'",
        &insert_at(0),
        &insert_at(-9999),
        "UPDATE drains SET reason = 'something else'",
    ] {
        ebbtide(&stage, "audit verify -f checkpoint", 0, &["intact"]);
        sql(change);
        ebbtide(&stage, "audit verify -f checkpoint", 1, &["CHANGED"]);
        sql("DELETE FROM events; INSERT INTO events TABLE kept");
    }
}

#[test]
fn a_token_limited_to_clusters_cannot_make_a_checkpoint() {
    let stage = Stage::with([]);
    let secret = ebbtide(&stage, "token create local --role viewer --cluster default", 0, &[]);
    let mut command = stage.server.cli(&["audit", "checkpoint"]);
    command.env("EBBTIDE_TOKEN", secret);
    finish(command, 3, &["limited", "without --cluster"]);
}
