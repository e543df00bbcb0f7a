use std::{collections::BTreeSet, fs, path::Path};

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{decode, encode};
use crate::{
    domain::{
        blocker::Blockers,
        drain::{
            Drain,
            event::{DrainEvent, Event, NodeEvent, PodEvent, Recorded},
        },
        names::{Actor, DrainId, PodRef},
    },
    engine::ports::StoreError,
    wire::{self, DrainStatus},
};

/// The columns of an event that decide how it is read.
#[derive(Clone, Debug)]
struct Row {
    kind: String,
    data: String,
    node: Option<String>,
    pod: Option<PodRef>,
}

impl Row {
    fn of_drain(kind: &str, data: impl ToString) -> Self {
        Self { kind: kind.into(), data: data.to_string(), node: None, pod: None }
    }

    fn of_node(kind: &str, data: impl ToString) -> Self {
        Self { node: Some("a".into()), ..Self::of_drain(kind, data) }
    }

    fn of_pod(kind: &str, data: impl ToString) -> Self {
        Self { pod: Some(PodRef::default()), ..Self::of_node(kind, data) }
    }

    fn read(&self) -> Result<Event, StoreError> {
        decode(&self.kind, &self.data, self.node.as_deref(), self.pod.clone())
    }

    #[track_caller]
    fn assert_is_written_again_the_same(&self) {
        let (kind, data) = encode(&self.read().unwrap()).unwrap();
        assert_eq!(kind, self.kind);
        if matches!(&*kind, "drain_requested" | "request_changed") {
            // The request's declaration orders its fields. Digests and fingerprints sort them first.
            assert_eq!(data.parse::<Value>().unwrap(), self.data.parse::<Value>().unwrap());
        } else {
            assert_eq!(data, self.data);
        }
    }

    fn as_the_api_shows_it(&self) -> wire::EventView {
        let view = json!({
            "position": 1, "drain": Uuid::nil(), "seq": 1, "time": Timestamp::UNIX_EPOCH, "actor": "ebbtide",
            "requester": "admin", "cluster": "default", "type": self.kind, "node": self.node, "pod": self.pod,
            "data": self.data.parse::<Value>().unwrap(),
        });
        serde_json::from_value(view).unwrap()
    }
}

fn fixture_rows() -> Vec<Row> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")).unwrap();
    let tables = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension() == Some("tsv".as_ref()));
    let text: String = tables.map(|path| fs::read_to_string(path).unwrap()).collect();
    let row = |line: &str| {
        let columns: Vec<&str> = line.split('\t').collect();
        let mut data = columns[13].replace(r"\\", r"\");
        // Every release writes `routine`. These rows were recorded before the first one.
        if columns[4].ends_with("_blocked") && !data.contains(r#""routine""#) {
            data.insert_str(data.len() - 1, r#","routine":false"#);
        }
        match (columns[9], columns[11]) {
            (r"\N", _) => Row::of_drain(columns[4], data),
            (_, r"\N") => Row::of_node(columns[4], data),
            _ => Row::of_pod(columns[4], data),
        }
    };
    text.lines().map(row).collect()
}

/// A stored blocker. `cause` is the JSON text of its first fields.
fn blocked(cause: &str) -> Row {
    let rest = r#""node":"a","pods":[],"pod_count":0,"since":"2027-01-01T00:00:00Z","message":"Held","remedy":"Wait","hopeless":false,"routine":true"#;
    Row::of_node("node_blocked", format!("{{{cause},{rest}}}"))
}

fn later_blocker(window: &str) -> Row {
    blocked(&format!(r#""code":"outside_window","cause":{{"window":"{window}"}},"subject":"{window}""#))
}

fn requested(request: &Value) -> Row {
    let nodes = [json!({"name": "a", "uid": "1"})];
    Row::of_drain("drain_requested", json!({"cluster": "default", "request": request, "nodes": nodes}))
}

/// A drain whose node `a` has started, after `rows`.
fn replayed(rows: &[Row]) -> Drain {
    let start = [
        requested(&json!({"nodes": ["a"]})),
        Row::of_drain("drain_started", "{}"),
        Row::of_node("node_phase_changed", json!({"phase": "cordoning"})),
    ];
    let record = |(seq, row): (u64, &Row)| Recorded {
        seq,
        time: Timestamp::UNIX_EPOCH,
        actor: Actor::ebbtide(),
        event: row.read().unwrap(),
    };
    let history: Vec<_> = (1..).zip(start.iter().chain(rows)).map(record).collect();
    Drain::replay(DrainId(Uuid::nil()), None, &history).unwrap().unwrap()
}

#[test]
fn every_type_of_event_is_written_with_the_bytes_of_its_fixture() {
    let rows = fixture_rows();
    for row in &rows {
        row.assert_is_written_again_the_same();
    }
    let stored: BTreeSet<&str> = rows.iter().map(|row| &*row.kind).collect();
    assert_eq!(stored, wire::Event::types().collect());
}

#[test]
fn the_api_types_read_every_stored_event() {
    for row in fixture_rows() {
        assert_ne!(row.as_the_api_shows_it().parse(), wire::Event::Unknown, "{row:?}");
    }
}

#[test]
fn fields_that_are_usually_left_out_keep_their_bytes() {
    let budget = r#"{"namespace":"shop","name":"db","allowed":0,"healthy":1,"desired":1,"expected":2,"charged":1}"#;
    let workload = r#"{"kind":"StatefulSet","namespace":"shop","name":"db","replicas":2}"#;
    let unready = r#"{"name":"db-1","message":null}"#;
    let mut zoned = fixture_rows().into_iter().find(|row| row.kind == "drain_requested").unwrap();
    zoned.data.truncate(zoned.data.rfind(r#""nodes""#).unwrap());
    zoned.data += r#""nodes":[{"name":"a","uid":"1","domain":"east"}],"idempotency":{"key":"k","fingerprint":"f"}}"#;
    for row in [
        zoned,
        Row::of_node("node_ending", r#"{"outcome":"cancelled","reason":"why","by_hand":true}"#),
        Row::of_pod("pod_found", r#"{"action":"evict","reason":"job","critical":true,"owner":null,"volumes":["pv"]}"#),
        blocked(&format!(r#""code":"budget_exhausted","cause":{{"budget":{budget},"unready":{unready}}}"#)),
        blocked(&format!(r#""code":"overlapping_budgets","cause":{{"budgets":[{budget}]}}"#)),
        blocked(&format!(r#""code":"budget_unhealthy_pods","cause":{{"budget":{budget}}}"#)),
        blocked(&format!(r#""code":"replacement_pending","cause":{{"workload":{workload},"unready":null}}"#)),
        blocked(&format!(
            r#""code":"keep_serving","cause":{{"workload":{workload},"serving":1,"needed":1,"unready":null}}"#
        )),
        Row::of_drain("pause_requested", r#"{"reason":null,"cause":"maintenance_failed"}"#),
        blocked(r#""code":"volumes_attached","cause":{"volumes":["pv"]}"#),
    ] {
        row.assert_is_written_again_the_same();
    }
}

#[test]
fn a_stored_key_still_clears_its_blocker() {
    let budget = json!({"namespace": "shop", "name": "db", "allowed": 0, "healthy": 1, "desired": 1, "expected": 2});
    let workload = json!({"kind": "StatefulSet", "namespace": "shop", "name": "db", "replicas": 2});
    for (code, cause, subject) in [
        ("budget_exhausted", json!({"budget": budget}), "shop/db"),
        ("overlapping_budgets", json!({"budgets": [budget, budget]}), "shop/db, shop/db"),
        ("keep_serving", json!({"workload": workload, "serving": 1, "needed": 1}), "StatefulSet shop/db"),
        ("waiting_for_pod", json!({"reason": "local_storage"}), "local_storage"),
        ("eviction_refused", json!({"message": "denied"}), ""),
    ] {
        let raised = blocked(&format!(r#""code":"{code}","cause":{cause}"#));
        let cleared = Row::of_node("node_unblocked", json!({"code": code, "subject": subject}));
        assert!(replayed(&[raised, cleared]).node(0).blockers.is_empty(), "{code}");
    }
}

#[test]
fn a_later_releases_blocker_and_warning_are_replayed_and_shown_as_they_were_stored() {
    let warning = json!({"code": "window_missed", "node": null, "message": "Late"});
    let blocker = later_blocker("night");
    let status = json!(DrainStatus::of(&replayed(&[blocker.clone(), Row::of_drain("warning_raised", &warning)])));
    assert_eq!(status["blockers"], json!([blocker.data.parse::<Value>().unwrap()]));
    assert_eq!(status["blocker_counts"], json!({"outside_window": 1}));
    assert_eq!(status["warnings"], json!([warning]));
    blocker.assert_is_written_again_the_same();
}

#[test]
fn a_later_release_clears_only_the_blocker_that_it_names() {
    let cleared = Row::of_node("node_unblocked", json!({"code": "outside_window", "subject": "night"}));
    let other_code = blocked(r#""code":"unhealthy","cause":{},"subject":"night""#);
    let drain = replayed(&[later_blocker("night"), later_blocker("weekend"), other_code, cleared]);
    let keys: Vec<_> = DrainStatus::of(&drain).blockers.iter().map(wire::Blocker::key).collect();
    let expected = json!([{"code": "outside_window", "subject": "weekend"}, {"code": "unhealthy", "subject": "night"}]);
    assert_eq!(json!(keys), expected);
}

#[test]
fn this_release_clears_a_later_releases_blocker_by_that_releases_key() {
    let drain = replayed(&[later_blocker("night")]);
    let none = Blockers::default();
    let key = none.cleared_since(&drain.node(0).blockers).next().unwrap().clone();
    let (kind, data) = encode(&Event::Node("a".into(), NodeEvent::NodeUnblocked(key))).unwrap();
    assert_eq!(data, r#"{"code":"outside_window","subject":"night"}"#);
    assert!(replayed(&[later_blocker("night"), Row::of_node(&kind, data)]).node(0).blockers.is_empty());
}

#[test]
fn a_known_blocker_with_a_later_code_in_its_cause_is_replayed() {
    let drain = replayed(&[blocked(r#""code":"waiting_for_pod","cause":{"reason":"leader"}"#)]);
    let shown = json!(DrainStatus::of(&drain).blockers[0].cause);
    assert_eq!(shown, json!({"code": "waiting_for_pod", "cause": {"reason": "leader"}}));
}

#[test]
fn anything_unknown_that_may_change_what_is_safe_is_unreadable_for_a_replay() {
    for row in [
        requested(&json!({"nodes": ["a"], "window": "night"})),
        requested(&json!({"nodes": ["a"], "mode": "canary"})),
        requested(&json!({"nodes": ["a"], "pods": {"leader": "wait"}})),
        Row::of_drain("request_changed", json!({"window": "night"})),
        Row::of_node("node_phase_changed", json!({"phase": "withdrawing"})),
        Row::of_pod("pod_judged", json!({"action": "wait", "reason": "leader"})),
    ] {
        assert!(matches!(row.read(), Err(StoreError::Unreadable(_))), "{row:?}");
        assert_ne!(row.as_the_api_shows_it().parse(), wire::Event::Unknown, "{row:?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_event_is_read_as_it_was_written(text in r#"(?s)(.|["\\{}])*"#, grace_seconds: i64) {
        let pod = PodRef { namespace: "shop".into(), name: text.as_str().into(), uid: "1".into() };
        for event in [
            Event::Drain(DrainEvent::Done {}),
            Event::Drain(DrainEvent::Failed { error: text.clone() }),
            Event::Node("a".into(), NodeEvent::NodeReleaseRequested { reason: Some(text.clone()), as_found: true }),
            Event::Pod("a".into(), pod.clone(), PodEvent::EvictionRefused { message: text.clone() }),
            Event::Pod("a".into(), pod.clone(), PodEvent::DeletionRequested { grace_seconds }),
        ] {
            let (kind, data) = encode(&event).unwrap();
            let read = decode(&kind, &data, event.node().map(|node| &**node), event.pod().cloned());
            prop_assert_eq!(&read.unwrap(), &event);
        }
    }

    #[test]
    fn an_unknown_type_is_unreadable(kind in "x.*", data in r"\{\}|.*") {
        prop_assert!(matches!(decode(&kind, &data, None, None), Err(StoreError::Unreadable(_))));
    }
}
