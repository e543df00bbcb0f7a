//! `GET /v1/events`: the history of all drains.

use std::thread;

use ebbtide_sandbox::{Drain, text};
use serde_json::{Value, json};

use crate::support::{DELAY, Stage, api_with_role, db, follow, movable, problem, streamed, time};

#[test]
fn a_reader_that_keeps_its_cursor_misses_nothing_while_two_replicas_write() {
    let stage = Stage::with([]);
    let mut replica = stage.server.replica().unwrap();
    replica.start().unwrap();
    let (apis, stream) = ([stage.server.api(), replica.api()], follow(replica.api(), "/v1/events"));
    let drains: Vec<_> = (0..4)
        .map(|index| {
            let node = stage.add_node(&format!("n{index}"));
            node.annotate(DELAY, "");
            stage.drain_with(json!({"nodes": [node.name()]}))
        })
        .collect();

    let mut polled: Vec<Value> = Vec::new();
    let mut poll = || {
        let after = polled.last().map_or(0, |event| event["position"].as_u64().unwrap());
        let page = apis[0].get(&format!("/v1/events?after={after}&limit=1000")).ok();
        polled.extend_from_slice(page["items"].as_array().unwrap());
    };
    thread::scope(|scope| {
        let write = |(drain, api): (&Drain, &ebbtide_sandbox::Client)| {
            let (path, api) = (format!("/v1/drains/{}", drain.id()), api.clone());
            scope.spawn(move || {
                for hours in 1..=25 {
                    api.patch(&path, &json!({"timeout": format!("{hours}h")})).ok();
                }
            })
        };
        let writers: Vec<_> = drains.iter().zip(apis.into_iter().cycle()).map(write).collect();
        while !writers.iter().all(|writer| writer.is_finished()) {
            poll();
        }
    });
    poll();

    assert_eq!(polled.iter().filter(|event| event["type"] == "request_changed").count(), 100);
    assert!(polled.iter().zip(1..).all(|(event, position)| event["position"] == position));
    assert_eq!(apis[1].list("/v1/events", 7)[..polled.len()], polled);
    assert_eq!(streamed(stream).take(polled.len()).collect::<Vec<_>>(), polled);
}

#[test]
fn each_filter_keeps_just_the_events_that_fit() {
    let stage = Stage::with([db(1), movable("job")]);
    let (api, operator) = (stage.server.api(), api_with_role(&stage, "operator"));
    let first = Drain::new(api, &operator.post("/v1/drains", &stage.request(json!({"reason": "kernel"}))).ok());
    first.ends("done");
    stage.give_the_server_a_turn();
    let all = api.list("/v1/events", 100);
    let eviction = all
        .iter()
        .find(|event| event["type"] == "eviction_requested" && event["pod"]["name"] == "db-0")
        .unwrap();
    assert_eq!((&eviction["requester"], &eviction["reason"]), (&json!("token:operator"), &json!("kernel")));

    let assert_keeps = |name: &str, value: &str, fits: &dyn Fn(&Value) -> bool| {
        let expected: Vec<_> = all.iter().filter(|event| fits(event)).cloned().collect();
        assert!(!expected.is_empty(), "nothing has {name}={value}");
        assert_eq!(api.list(&format!("/v1/events?{name}={value}"), 5), expected, "{name}={value}");
    };
    for field in ["type", "actor", "requester", "drain", "cluster", "node"] {
        assert_keeps(field, &text(&eviction[field]), &|event| event[field] == eviction[field]);
    }
    for (name, field) in [("pod", "name"), ("pod", "uid"), ("namespace", "namespace")] {
        assert_keeps(name, &text(&eviction["pod"][field]), &|event| event["pod"][field] == eviction["pod"][field]);
    }
    assert_keeps("type", "done,%20drain_started", &|event| event["type"] == "done" || event["type"] == "drain_started");
    assert_keeps("since", &text(&eviction["time"]), &|event| time(&event["time"]) >= time(&eviction["time"]));
    assert_keeps("until", &text(&eviction["time"]), &|event| time(&event["time"]) < time(&eviction["time"]));
    assert!(api.list("/v1/events?cluster=other", 100).is_empty());
    assert_eq!(problem(api.get("/v1/events?since=March").send(), 422, "invalid_field")["field"], "since");
}

#[test]
fn a_filtered_stream_resumes_after_its_last_event_id() {
    let stage = Stage::with([]);
    let (api, path) = (stage.server.api(), "/v1/events?type=drain_requested,done");
    stage.drain().ends("done");
    let id = follow(api, path).find_map(|line| line.strip_prefix("id: ").map(str::to_owned)).unwrap();
    let resumed = api.get(path).header("Accept", "text/event-stream").header("Last-Event-ID", &id).lines();
    stage.give_the_server_a_turn();
    assert_eq!(streamed(resumed).take(3).collect::<Vec<_>>(), api.list(path, 100)[1..]);
}
