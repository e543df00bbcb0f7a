//! Past each limit the answer is a problem that names it.

use ebbtide_sandbox::{Call, Method, wait};
use serde_json::{Map, Value, json};

use crate::support::{Stage, assert_mentions, problem};

fn stage_with(setting: &str, value: &str) -> Stage {
    let mut stage = Stage::unstarted([]);
    stage.server.set(setting, value);
    stage.start();
    stage
}

#[track_caller]
fn assert_invalid(call: Call, field: &str, words: &[&str]) {
    let refusal = problem(call.send(), 422, "invalid_field");
    assert_eq!(refusal["field"], field);
    assert_mentions(&refusal["detail"], words);
}

#[track_caller]
fn assert_too_many(call: Call, words: &[&str]) {
    let reply = call.send();
    assert_eq!(reply.header("retry-after"), Some("1"));
    assert_mentions(&problem(reply, 429, "too_many_requests")["detail"], words);
}

#[test]
fn a_body_may_have_four_mebibytes_and_no_more() {
    let stage = Stage::with([]);
    let request = stage.request(json!({})).to_string();
    let plan = |size: usize| {
        let padded = " ".repeat(size - request.len()) + &request;
        stage.server.api().call(Method::POST, "/v1/plans").body("application/json", padded)
    };
    plan(4 << 20).ok();
    assert_mentions(&problem(plan((4 << 20) + 1).send(), 413, "body_too_large")["detail"], &["4194304 bytes"]);
}

#[test]
fn deep_nesting_is_refused_at_the_first_field_that_cannot_hold_it() {
    let stage = Stage::with([]);
    let body = format!(r#"{{"nodes": {}{}}}"#, "[".repeat(500_000), "]".repeat(500_000));
    let call = stage.server.api().call(Method::POST, "/v1/drains").body("application/json", body);
    assert_invalid(call, "nodes[0]", &["expected a string"]);
}

#[test]
fn too_many_or_too_long_values_are_refused_with_their_limit() {
    let stage = Stage::with([]);
    let ask = |options: Value| stage.server.api().post("/v1/drains", &stage.request(options));
    let nodes: Vec<_> = (0..10_001).map(|number| format!("node-{number}")).collect();
    let labels: Map<_, _> = (0..65).map(|number| (format!("key-{number}"), json!("value"))).collect();
    for (field, value, limit) in [
        ("nodes", json!(nodes), "10000 nodes"),
        ("nodes", json!(["n".repeat(254)]), "253 bytes"),
        ("reason", json!("r".repeat(4097)), "4096 bytes"),
        ("labels", json!(labels), "64 labels"),
        ("labels", json!({"key": "v".repeat(1025)}), "1024 bytes"),
        ("labels", json!({"k".repeat(1025): "value"}), "1024 bytes"),
        ("selector", json!("a=b,".repeat(4096) + "a=b"), "16384"),
    ] {
        assert_invalid(ask(json!({field: value})), field, &[limit]);
    }
    assert_invalid(ask(json!({})).header("Idempotency-Key", &"k".repeat(256)), "Idempotency-Key", &["255"]);
    let token = json!({"name": "t".repeat(101), "role": "viewer"});
    assert_invalid(stage.server.api().post("/v1/tokens", &token), "name", &["100"]);
}

#[test]
fn a_list_is_not_taken_for_the_pod_policy_and_null_is_taken_for_no_body() {
    let stage = Stage::with([]);
    let request = stage.request(json!({"pods": ["evict"]}));
    assert_invalid(stage.server.api().post("/v1/drains", &request), "pods", &["expected a map"]);
    stage.delayed_drain().command("pause", &Value::Null).ok();
}

#[test]
fn a_page_and_a_wait_have_a_largest_size() {
    let stage = Stage::with([]);
    let (api, drain) = (stage.server.api(), stage.drain());
    api.get("/v1/events?limit=1000").ok();
    assert_invalid(api.get("/v1/events?limit=1001"), "limit", &["1000"]);
    assert_invalid(drain.get("?wait=61m"), "wait", &["1h"]);
}

#[test]
fn an_unknown_event_type_is_refused() {
    let stage = Stage::with([]);
    stage.server.api().get("/v1/events?type=done,node_marked,pod_gone").ok();
    assert_invalid(stage.server.api().get("/v1/events?type=done,pod_evicted"), "type", &["pod_evicted", "pod_gone"]);
}

#[test]
fn streams_and_waits_past_the_limit_are_refused_until_one_closes() {
    let stage = stage_with("EBBTIDE_MAX_STREAMS", "1");
    let drain = stage.delayed_drain();
    let follow = || drain.get("/events").header("Accept", "text/event-stream");
    let open = follow().lines();
    assert_too_many(follow(), &["1 open streams"]);
    assert_too_many(drain.get("?wait=1s"), &["1 open streams"]);
    stage.end_delay();
    open.for_each(drop);
    wait::until("the stream's place is free", || drain.get("?wait=1s").succeeds());
}

#[test]
fn a_wait_whose_token_is_revoked_meanwhile_gets_no_answer() {
    // With one place, a refusal shows that the wait has begun.
    let stage = stage_with("EBBTIDE_MAX_STREAMS", "1");
    let (api, drain) = (stage.server.api(), stage.delayed_drain());
    let token = api.post("/v1/tokens", &json!({"name": "brief", "role": "viewer"})).ok();
    let (holder, path) = (api.with_token(token["secret"].as_str()), format!("/v1/drains/{}?wait=1h", drain.id()));
    let waiter = std::thread::spawn(move || {
        wait::until_some("the wait has a place", || Some(holder.get(&path).send()).filter(|reply| reply.status != 429))
    });
    wait::until("the wait has begun", || drain.get("?wait=0s").send().status == 429);
    api.delete("/v1/tokens/brief").ok();
    stage.end_delay();
    assert_mentions(&problem(waiter.join().unwrap(), 401, "unauthorized")["detail"], &["meanwhile"]);
}

#[test]
fn a_caller_past_its_rate_is_refused_and_others_are_not() {
    let stage = stage_with("EBBTIDE_MAX_REQUESTS_PER_SECOND", "1");
    let api = stage.server.api();
    let token = api.post("/v1/tokens", &json!({"name": "other", "role": "viewer"})).ok();
    let refusal =
        wait::until_some("a refusal", || Some(api.get("/v1/whoami").send()).filter(|reply| !reply.is_success()));
    assert_eq!(refusal.header("retry-after"), Some("1"));
    assert_mentions(&problem(refusal, 429, "too_many_requests")["detail"], &["1 requests a second"]);
    api.with_token(token["secret"].as_str()).get("/v1/whoami").ok();
}

#[test]
fn a_stream_ends_at_an_event_that_cannot_be_read_and_its_resumption_says_why() {
    let stage = Stage::with([]);
    stage.drain().ends("done");
    let follow = || stage.server.api().get("/v1/events").header("Accept", "text/event-stream");
    let open = follow().lines();
    // Postgres takes a number of any size.
    let insert_unreadable = "WITH next AS (UPDATE last_position SET position = position + 1 RETURNING position)
        INSERT INTO events (position, drain, seq, time, type, format, actor, requester, cluster, data)
        SELECT position, gen_random_uuid(), 2, now(), 'done', 1, 'a', 'a', 'other', '1e999' FROM next";
    stage.database.query(insert_unreadable).unwrap();
    open.for_each(drop);
    assert_mentions(&problem(follow().send(), 500, "internal")["detail"], &["cannot be read"]);
}
