//! Reading drains: lists, waiting, and the events in pages and as a stream.

use std::thread;

use ebbtide_sandbox::{Drain, Lines, text};
use serde_json::{Value, json};

use crate::support::{Stage, column, db, movable, problem, sequence, time};

/// Server-sent events, each with its id.
struct Stream(Lines);

impl Stream {
    fn open(drain: &Drain, last_event_id: Option<&str>) -> Self {
        let call = drain.get("/events").header("Accept", "text/event-stream");
        Self(last_event_id.into_iter().fold(call, |call, id| call.header("Last-Event-ID", id)).lines())
    }

    /// Reads up to and with the event numbered `seq`, and returns the events and the last id.
    fn read_through(&mut self, seq: usize) -> (Vec<Value>, String) {
        let (mut events, mut id) = (Vec::<Value>::new(), String::new());
        for line in &mut self.0 {
            match line.split_once(':') {
                Some(("id", value)) => id = value.trim().to_owned(),
                Some(("data", value)) => events.push(serde_json::from_str(value).unwrap()),
                None if events.last().is_some_and(|event| event["seq"] == seq) => {
                    return (events, id);
                }
                _ => {}
            }
        }
        panic!("the stream ended after {:?}", sequence(&events));
    }
}

#[test]
fn events_say_who_did_what_to_which_pod() {
    let stage = Stage::with([db(1)]);
    let uid = stage.pods("db").remove(0).uid;
    let drain = stage.drain();
    drain.ends("done");
    let events = drain.events();

    let kinds = column(&events, "type");
    assert_eq!([&kinds[0], &kinds[1], &kinds[kinds.len() - 1]], ["drain_requested", "drain_started", "done"]);
    assert!(events.is_sorted_by_key(|event| time(&event["time"])));
    let requester = &events[0]["actor"];
    assert!(
        events
            .iter()
            .all(|event| event["drain"] == drain.id() && &event["requester"] == requester)
    );
    assert!(events.iter().all(|event| !text(&event["actor"]).is_empty()));

    let pod = json!({"namespace": stage.name(), "name": "db-0", "uid": uid});
    let about_pod: Vec<_> = events.iter().filter(|event| event["pod"] == pod).collect();
    assert!(about_pod.iter().all(|event| event["node"] == stage.node.name()));
    let mut way = column(about_pod, "type");
    way.retain(|kind| ["pod_found", "eviction_requested", "pod_gone"].contains(&kind.as_str()));
    assert_eq!(way, ["pod_found", "eviction_requested", "pod_gone"]);
}

#[test]
fn pages_of_any_size_add_up_to_the_same_list() {
    let stage = Stage::with(["a", "b", "c", "d", "e"].map(movable));
    let others = ["b", "c"].map(|suffix| stage.add_node(suffix));
    let drain = stage.drain_with(json!({"nodes": [stage.node.name(), others[0].name(), others[1].name()]}));
    drain.ends("done");
    stage.give_the_server_a_turn();
    stage.give_the_server_a_turn();

    let (api, of_drain) = (stage.server.api(), |list| format!("/v1/drains/{}/{list}", drain.id()));
    let events = drain.events().len();
    for (path, length) in
        [("/v1/drains".into(), 3), (of_drain("nodes"), 3), (of_drain("pods"), 5), (of_drain("events"), events)]
    {
        let whole = api.get(&path).ok();
        assert_eq!((whole["items"].as_array().unwrap().len(), &whole["next"]), (length, &Value::Null), "{path}");
        for limit in [1, 2, length] {
            assert_eq!(json!(api.list(&path, limit)), whole["items"], "{path} by {limit}");
        }
    }
}

#[test]
fn a_wrong_query_parameter_is_named() {
    let stage = Stage::with([]);
    let drain = stage.drain();
    for (tail, field) in [
        ("/events?limit=0", "limit"),
        ("/pods?limit=many", "limit"),
        ("/events?after=%00", "after"),
        ("?wait=long", "wait"),
    ] {
        assert_eq!(problem(drain.get(tail).send(), 422, "invalid_field")["field"], field, "{tail}");
    }
}

#[test]
fn drains_can_be_listed_by_state_node_and_label() {
    let stage = Stage::with([]);
    let other = stage.add_node("other");
    let ended = stage.drain_with(json!({"nodes": [other.name()], "labels": {"team": "storage"}}));
    ended.ends("done");
    let running = stage.delayed_drain();

    let ids = |query: &str| column(&stage.server.api().list(&format!("/v1/drains?{query}"), 10), "id");
    assert_eq!(ids("state=running"), [running.id()]);
    assert_eq!(ids(&format!("node={}", other.name())), [ended.id()]);
    assert_eq!(ids("label=team%3Dstorage"), [ended.id()]);
    assert!(ids("state=failed").is_empty());
}

#[test]
fn wait_answers_when_its_time_is_up_or_the_drain_has_ended() {
    let stage = Stage::with([db(1)]);
    let drain = stage.delayed_drain();
    let node = format!("/nodes/{}?wait=60s", stage.node.name());

    thread::scope(|scope| {
        let for_drain = scope.spawn(|| drain.get("?wait=60s").ok());
        let for_node = scope.spawn(|| drain.get(&node).ok());
        assert_eq!(drain.get("?wait=1s").ok()["state"], "running");
        assert!(!for_drain.is_finished() && !for_node.is_finished());
        stage.end_delay();
        assert_eq!(for_drain.join().unwrap()["state"], "done");
        assert_eq!(for_node.join().unwrap()["phase"], "done");
    });
}

#[test]
fn the_version_and_the_etag_change_with_the_drain() {
    let stage = Stage::with([]);
    let drain = stage.delayed_drain();
    let before = drain.get("").send();
    stage.end_delay();
    drain.ends("done");
    let after = drain.get("").send();

    assert!(before.body["version"].as_u64() < after.body["version"].as_u64());
    assert_eq!(after.body["version"], drain.events().len());
    assert_ne!(before.header("etag").unwrap(), after.header("etag").unwrap());
}

#[test]
fn the_stream_gives_the_past_and_then_follows_the_drain() {
    let stage = Stage::with([db(2)]);
    let drain = stage.delayed_drain();
    let mut stream = Stream::open(&drain, None);
    stage.end_delay();
    drain.ends("done");

    let events = drain.events();
    assert_eq!(stream.read_through(events.len()).0, events);
}

#[test]
fn the_stream_resumes_after_the_last_event_id_with_no_gap_or_repeat() {
    let stage = Stage::with([db(2)]);
    let drain = stage.delayed_drain();
    let (head, id) = Stream::open(&drain, None).read_through(3);
    stage.end_delay();
    let mut resumed = Stream::open(&drain, Some(&id));
    drain.ends("done");

    let events = drain.events();
    assert_eq!([head, resumed.read_through(events.len()).0].concat(), events);
}

#[test]
fn the_database_refuses_to_change_or_remove_an_event() {
    let stage = Stage::with([]);
    let drain = stage.drain();
    drain.ends("done");
    let events = drain.events();
    assert_eq!(stage.database.query("SELECT count(*) FROM events").unwrap(), events.len().to_string());

    for statement in ["UPDATE events SET seq = seq + 1000", "DELETE FROM events", "TRUNCATE events CASCADE"] {
        assert!(stage.database.query(statement).is_err(), "{statement}");
    }
    assert_eq!(drain.events(), events);
}
