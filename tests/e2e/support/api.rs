//! Calls to the API that many tests make.

use ebbtide_sandbox::{Call, Client, Drain, Lines, Reply, text};
use serde_json::{Value, json};

use super::Stage;

pub fn secret(stage: &Stage, request: Value) -> String {
    text(&stage.server.api().post("/v1/tokens", &request).ok()["secret"])
}

/// A client with a new token. The token is named after its role.
pub fn api_with_role(stage: &Stage, role: &str) -> Client {
    stage.server.api().with_token(Some(&secret(stage, json!({"name": role, "role": role}))))
}

pub fn follow(api: &Client, path: &str) -> Lines {
    api.get(path).header("Accept", "text/event-stream").lines()
}

pub fn streamed(lines: Lines) -> impl Iterator<Item = Value> {
    lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
}

#[track_caller]
pub fn pause(drain: &Drain) {
    drain.command("pause", &json!({"reason": "on call"})).ok();
    drain.records("paused");
}

#[track_caller]
pub fn resume(drain: &Drain) {
    drain.command("resume", &json!({"reason": "on call"})).ok();
    drain.records("resumed");
}

pub fn amend(stage: &Stage, drain: &Drain, changes: Value) -> Call {
    stage.server.api().patch(&format!("/v1/drains/{}", drain.id()), &changes)
}

/// Checks that `reply` is an RFC 9457 problem with this status and code, and returns it.
#[track_caller]
pub fn problem(reply: Reply, status: u16, code: &str) -> Value {
    assert_eq!((reply.status, reply.body["code"].as_str()), (status, Some(code)), "{}", reply.body);
    assert_eq!(reply.header("content-type"), Some("application/problem+json"));
    assert_eq!(reply.body["status"], status);
    for field in ["type", "title", "detail"] {
        assert!(!text(&reply.body[field]).is_empty(), "no {field} in {}", reply.body);
    }
    reply.body
}

/// What `plan` says about the first pod of `app`.
#[track_caller]
pub fn planned_pod<'a>(stage: &Stage, plan: &'a Value, app: &str) -> &'a Value {
    let uid = stage.pods(app).remove(0).uid;
    let found = plan["pods"].as_array().unwrap().iter().find(|pod| pod["uid"] == uid);
    found.unwrap_or_else(|| panic!("the plan has no pod of {app}"))
}

/// Checks that a plan and a drain are refused with the same problem, and returns it.
#[track_caller]
pub fn refusal_of_both(stage: &Stage, options: Value, status: u16, code: &str) -> Value {
    let planned = stage.server.api().post("/v1/plans", &stage.request(options.clone())).send();
    let refusal = problem(stage.ask(options), status, code);
    assert_eq!(planned.body, refusal);
    refusal
}
