//! Which requests are accepted, and the problem that answers each of the others.

use std::thread;

use ebbtide_sandbox::{Drain, Method, Reply, Server, text};
use serde_json::{Value, json};

use crate::support::{DELAY, Stage, assert_mentions, problem};

fn ask_with_key(stage: &Stage, key: &str, options: Value) -> Reply {
    stage
        .server
        .api()
        .post("/v1/drains", &stage.request(options))
        .header("Idempotency-Key", key)
        .send()
}

fn at_once(ask: impl Fn() -> Reply + Sync) -> Vec<Reply> {
    thread::scope(|scope| [(); 6].map(|()| scope.spawn(&ask)).map(|asking| asking.join().unwrap()).into())
}

#[test]
fn an_accepted_drain_is_found_at_its_location_with_its_request() {
    let stage = Stage::with([]);
    let reply = stage.ask(json!({"reason": "kernel <update> \"6.12\"", "labels": {"ticket": "OPS-7"}}));
    assert_eq!(reply.status, 202);

    let shown = stage.server.api().get(reply.header("location").unwrap()).ok();
    assert_eq!(shown["id"], reply.body["id"]);
    assert_eq!(shown["request"]["nodes"], json!([stage.node.name()]));
    assert_eq!(shown["request"]["reason"], "kernel <update> \"6.12\"");
    assert_eq!(shown["request"]["labels"], json!({"ticket": "OPS-7"}));
}

#[test]
fn every_call_of_the_api_needs_the_token_and_health_needs_none() {
    let stage = Stage::with([]);
    let drain = stage.delayed_drain();
    let almost = &Server::TOKEN[..Server::TOKEN.len() - 1];
    for token in [None, Some("wrong"), Some(almost)] {
        let stranger = stage.server.api().with_token(token);
        let path = |tail| format!("/v1/drains/{}{tail}", drain.id());
        let reads = ["", "/nodes", "/pods", "/events"].map(|tail| stranger.get(&path(tail)));
        let commands = ["/cancel", "/release"].map(|tail| stranger.post(&path(tail), &json!({})));
        let others = [stranger.get("/v1/drains"), stranger.post("/v1/drains", &stage.request(json!({})))];
        for call in reads.into_iter().chain(commands).chain(others) {
            let reply = call.send();
            assert_mentions(reply.header("www-authenticate").unwrap_or_default(), &["Bearer"]);
            problem(reply, 401, "unauthorized");
        }
        stranger.get("/healthz").ok();
        stranger.get("/readyz").ok();
    }
    assert!(drain.events_of("cancel_requested").is_empty());
    assert!(!stage.server.log().contains(almost) && !json!(drain.events()).to_string().contains(almost));
}

#[test]
fn unknown_paths_and_methods_are_problems_too() {
    let stage = Stage::with([]);
    let api = stage.server.api();
    let nobody = "/v1/drains/0198c0de-0000-7000-8000-000000000000";
    for path in ["/nowhere", "/v1/nowhere", "/v1/drains/not-an-id", nobody] {
        problem(api.get(path).send(), 404, "not_found");
    }
    for tail in ["nodes", "pods", "events"] {
        problem(api.get(&format!("{nobody}/{tail}")).send(), 404, "not_found");
    }
    problem(api.post(&format!("{nobody}/cancel"), &json!({})).send(), 404, "not_found");
    problem(api.call(Method::PUT, "/v1/drains").send(), 405, "method_not_allowed");
    problem(api.delete(nobody).send(), 405, "method_not_allowed");
}

#[test]
fn broken_json_is_a_bad_request() {
    let stage = Stage::with([]);
    for body in ["", "{\"nodes\": [", "nodes=a", "{\"nodes\": [\"a\"]} trailing"] {
        let call = stage.server.api().call(Method::POST, "/v1/drains").body("application/json", body);
        problem(call.send(), 400, "malformed_json");
    }
}

#[test]
fn a_wrong_value_or_an_unknown_field_is_named_and_nothing_is_started() {
    let stage = Stage::with([]);
    for (options, field) in [
        (json!({"time_out": "5m"}), "time_out"),
        (json!({"timeout": "soon"}), "timeout"),
        (json!({"timeout": "-5m"}), "timeout"),
        (json!({"timeout": 300}), "timeout"),
        (json!({"timeout": "99999999999999999999h"}), "timeout"),
        (json!({"max_parallel": 0}), "max_parallel"),
        (json!({"max_parallel": "150%"}), "max_parallel"),
        (json!({"pods": {"unreplicated": "destroy"}}), "pods.unreplicated"),
        (json!({"pods": {"naked": "evict"}}), "pods.naked"),
        (json!({"pod_selector": "tier in (web"}), "pod_selector"),
        (json!({"one_at_a_time_by": "zoen"}), "one_at_a_time_by"),
        (json!({"reason": "nul \u{0} inside"}), "reason"),
        (json!({"cluster": "elsewhere"}), "cluster"),
        (json!({"nodes": []}), "nodes"),
        (json!({"nodes": "a"}), "nodes"),
        (json!({"selector": ""}), "selector"),
        (json!({"selector": " "}), "selector"),
    ] {
        assert_eq!(problem(stage.ask(options.clone()), 422, "invalid_field")["field"], field, "{options}");
    }
    problem(stage.ask(json!({"nodes": [stage.node.name()], "selector": stage.selector()})), 422, "invalid_field");
    problem(stage.server.api().post("/v1/drains", &json!({})).send(), 422, "invalid_field");
    assert!(stage.server.api().list("/v1/drains", 10).is_empty() && stage.account.writes().is_empty());
}

#[test]
fn one_unknown_node_refuses_the_whole_request() {
    let stage = Stage::with([]);
    let refusal = problem(stage.ask(json!({"nodes": [stage.node.name(), "misspelt"]})), 422, "unknown_node");
    assert_mentions(&refusal["detail"], &["misspelt"]);
    let nothing = stage.ask(json!({"selector": format!("{},pool=none", stage.selector())}));
    assert_mentions(&problem(nothing, 422, "unknown_node")["detail"], &["pool=none"]);
    assert!(stage.account.writes().is_empty());
}

#[test]
fn a_node_belongs_to_one_active_drain_at_a_time() {
    let stage = Stage::with([]);
    let holder = stage.delayed_drain();
    let other = stage.add_node("other");
    let refusal = problem(stage.ask(json!({"nodes": [other.name(), stage.node.name()]})), 409, "node_held");
    assert_eq!(refusal["drain"], holder.id());
    stage.drain_with(json!({"nodes": [other.name()]})).ends("done");

    holder.cancel();
    holder.ends("cancelled");
    assert_eq!(stage.ask(json!({})).status, 202);
}

#[test]
fn of_requests_that_race_for_a_node_exactly_one_wins() {
    let stage = Stage::with([]);
    stage.node.annotate(DELAY, "");
    let mut statuses: Vec<_> = at_once(|| stage.ask(json!({}))).iter().map(|reply| reply.status).collect();
    statuses.sort();
    assert_eq!(statuses, [202, 409, 409, 409, 409, 409]);
}

#[test]
fn a_repeated_key_answers_with_the_first_drain_even_after_its_node_is_deleted() {
    let mut stage = Stage::with([]);
    let first = ask_with_key(&stage, "run-17", json!({}));
    Drain::new(stage.server.api(), &first.body).ends("done");
    stage.node.delete();
    stage.server.terminate();
    stage.start();

    let again = ask_with_key(&stage, "run-17", json!({}));
    assert!(again.is_success() && again.body["id"] == first.body["id"], "{again:?}");
    problem(ask_with_key(&stage, "run-17", json!({"timeout": "5m"})), 422, "idempotency_key_reused");
    assert_eq!(stage.server.api().list("/v1/drains", 10).len(), 1);
}

#[test]
fn requests_that_race_with_one_key_all_get_the_same_drain() {
    let stage = Stage::with([]);
    let replies = at_once(|| ask_with_key(&stage, "retried", json!({})));
    let drains = stage.server.api().list("/v1/drains", 10);
    assert_eq!(drains.len(), 1);
    assert!(replies.iter().all(|reply| reply.is_success() && reply.body["id"] == drains[0]["id"]), "{replies:?}");
}

#[test]
fn the_api_documents_itself_to_anyone() {
    let stage = Stage::with([]);
    let anyone = stage.server.api().with_token(None);
    assert!(anyone.get("/openapi.json").ok()["paths"]["/v1/drains"]["post"].is_object());
    let page = text(&anyone.get("/docs").ok());
    assert!(page.contains("<html") && !page.contains("https://"), "{page}");
}
