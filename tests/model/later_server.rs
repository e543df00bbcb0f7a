//! The CLI, against a stand-in for a server of a later release. Every answer has unknown codes and fields.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    thread,
};

use serde_json::{Value, json};

const ID: &str = "00000000-0000-7000-8000-000000000001";
const TIME: &str = "2027-01-01T00:00:00Z";

fn blocker() -> Value {
    json!({
        "code": "outside_window", "cause": {"window": "night"}, "subject": "night", "node": "a", "pods": [],
        "pod_count": 0, "since": TIME, "message": "The window is closed", "remedy": "Wait for the night.",
        "hopeless": false, "routine": false, "later": 1,
    })
}

fn blocker_group() -> Value {
    json!({
        "code": "outside_window", "subject": "night", "nodes": ["a"], "node_count": 1, "pod_count": 0, "since": TIME,
        "message": "The window is closed", "remedy": "Wait for the night.", "hopeless": false, "routine": false,
        "later": 1,
    })
}

fn pod_counts() -> Value {
    json!({"total": 1, "pending": 0, "replacing": 0, "terminating": 0, "gone": 0, "left": 0, "unconfirmed": 0, "later": 1})
}

fn drain(state: &str) -> Value {
    let nodes = json!({
        "total": 1, "queued": 0, "draining": 0, "done": 0, "released": 0, "gone": 0, "failed": 0, "cancelled": 0,
        "later": 1,
    });
    json!({
        "id": ID, "state": state, "wish": "hurry", "version": 4, "cluster": "default", "requester": "admin",
        "requested_at": TIME, "started_at": null, "ended_at": null, "progressed_at": TIME, "error": null,
        "progress": {"nodes": nodes, "pods": pod_counts(), "later": 1},
        "blockers": [blocker()], "blocker_counts": {"outside_window": 1},
        "blocker_groups": [blocker_group()], "blocker_group_count": 1, "actions": ["cancel", "hurry"],
        "health": {"code": "held_back", "since": TIME, "needs_attention": true, "later": 1},
        "warnings": [{"code": "window_missed", "node": null, "message": "A window was missed", "later": 1}],
        "warning_count": 1,
        "request": {"nodes": ["a"], "reason": "kernel", "mode": "canary", "pods": {"leader": "wait"}, "later": 1},
        "later": 1,
    })
}

fn node() -> Value {
    json!({
        "name": "a", "uid": "1", "phase": "withdrawing", "timeline": [{"phase": "withdrawing", "since": TIME, "later": 1}],
        "pods": pod_counts(), "blockers": [blocker()], "error": null, "handed_over_to": null, "later": 1,
    })
}

fn plan() -> Value {
    let pod = json!({
        "namespace": "shop", "name": "db-0", "uid": "2", "node": "a", "action": "evict", "reason": "leader",
        "message": "it leads", "critical": false, "method": "switch_over", "round": 1, "not_replaced_first": "has_quorum",
        "later": 1,
    });
    let downtime = json!({
        "namespace": "shop", "workload": {"kind": "Rollout", "name": "db", "uid": "3", "later": 1},
        "pod": {"namespace": "shop", "name": "db-0", "uid": "2"}, "loses": "leader", "later": 1,
    });
    json!({
        "nodes": ["a"], "accepted": true, "refused": [], "can_finish": true, "rounds": 1, "pods": [pod], "budgets": [],
        "blockers": [blocker()], "blocker_groups": [blocker_group()], "downtime": [downtime], "warnings": [],
        "capacity": {"fits": true, "remaining_nodes": 1, "homeless": [], "later": 1}, "later": 1,
    })
}

fn events() -> Vec<Value> {
    let events = [
        ("window_closed", json!("a"), json!({"later": 1})),
        ("node_phase_changed", json!("a"), json!({"phase": "withdrawing"})),
        ("node_blocked", json!("a"), blocker()),
        ("done", Value::Null, json!({"later": 1})),
    ];
    let event = |(seq, (kind, node, data))| {
        json!({
            "position": seq, "drain": ID, "seq": seq, "type": kind, "time": TIME, "actor": "ebbtide",
            "requester": "admin", "reason": null, "cluster": "default", "node": node, "pod": null, "data": data,
            "later": 1,
        })
    };
    (1..).zip(events).map(event).collect()
}

fn identity() -> Value {
    json!({"actor": "token:ci", "role": "auditor", "clusters": null, "later": 1})
}

/// The status and the body of the answer to `path`.
fn answer(path: &str, state: &str) -> (u16, String) {
    let page = |items: Vec<Value>| json!({"items": items, "next": null, "later": 1});
    let body = match path.split('/').skip(2).collect::<Vec<_>>()[..] {
        ["drains"] => page(vec![drain(state)]),
        ["drains", _] => drain(state),
        ["drains", _, "check"] => {
            json!({"passed": true, "checked_at": TIME, "wish": "hurry", "failures": [], "later": 1})
        }
        ["drains", _, "nodes"] => page(vec![node()]),
        ["drains", _, "events"] => return (200, events().iter().map(|event| format!("data: {event}\n\n")).collect()),
        ["events"] => page(events()),
        ["plans"] => plan(),
        ["whoami"] => identity(),
        _ => {
            let problem =
                json!({"type": "", "title": "", "status": 409, "code": "frozen", "detail": "changes are frozen"});
            return (409, problem.to_string());
        }
    };
    (200, body.to_string())
}

fn serve(mut connection: TcpStream, state: &str) {
    let mut reader = BufReader::new(&connection);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { return };
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
    let (status, body) = answer(path, state);
    let _client_may_have_left = write!(connection, "HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{body}");
}

/// Runs `line` against a server whose drain is in `state`. Returns the standard output, then the standard error.
#[track_caller]
fn ebbtide(line: &str, state: &'static str, exit_code: i32) -> [String; 2] {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(|connection| serve(connection.unwrap(), state)));
    let mut command = Command::new(env!("CARGO_BIN_EXE_ebbtide"));
    command
        .args(line.split(' '))
        .env_clear()
        .env("EBBTIDE_URL", url)
        .env("EBBTIDE_TOKEN", "token");
    let output = command.output().unwrap();
    let streams = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(exit_code), "{line}: {streams:?}");
    streams
}

#[track_caller]
fn assert_says(streams: [String; 2], words: &[&str]) {
    let said = streams.concat();
    for word in words {
        assert!(said.contains(word), "{word} is not in {said}");
    }
}

#[test]
fn json_output_has_every_unknown_code_and_field_unchanged() {
    for (line, expected) in [
        (format!("status {ID}"), drain("scheduled")),
        (format!("status {ID} --nodes"), json!([node()])),
        ("list".into(), json!([drain("scheduled")])),
        ("plan a".into(), plan()),
        ("whoami".into(), identity()),
    ] {
        let [printed, _] = ebbtide(&format!("{line} -o json"), "scheduled", 0);
        assert_eq!(printed.parse::<Value>().unwrap(), expected, "{line}");
    }
}

#[test]
fn an_export_has_every_unknown_event_unchanged() {
    let [printed, _] = ebbtide("events -o ndjson", "scheduled", 0);
    assert_eq!(printed.lines().map(|line| line.parse().unwrap()).collect::<Vec<Value>>(), events());
}

#[test]
fn text_output_shows_unknown_codes_as_they_are() {
    let run = |line: &str| ebbtide(line, "scheduled", 0);
    assert_says(run("list"), &["scheduled,held_back", "kernel"]);
    assert_says(run(&format!("status {ID}")), &["scheduled", "The window is closed", "A window was missed"]);
    assert_says(run(&format!("status {ID}")), &["Held back: ", "You can: cancel, hurry"]);
    assert_says(run(&format!("status {ID} --nodes")), &["withdrawing"]);
    assert_says(run("plan a"), &["switch_over", "has_quorum", "Rollout shop/db", "The window is closed"]);
}

#[test]
fn a_drain_is_followed_to_its_end_through_unknown_events() {
    assert_says(ebbtide(&format!("watch {ID}"), "done", 0), &["a: withdrawing", "The window is closed"]);
}

#[test]
fn an_unknown_problem_is_a_refusal_by_its_status() {
    assert_says(ebbtide(&format!("pause {ID}"), "scheduled", 3), &["refused: changes are frozen"]);
}
