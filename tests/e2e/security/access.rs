//! Named tokens, and what each role may do.

use std::collections::BTreeSet;

use ebbtide_sandbox::{Client, Database, Port, Server, wait};
use serde_json::json;

use crate::support::{DELAY, Stage, api_with_role, assert_mentions, column, configure, db, follow, problem, secret};

const ROLES: [&str; 3] = ["viewer", "operator", "admin"];
const NO_DRAIN: &str = "00000000-0000-7000-8000-000000000000";

/// The least role for each call; None if the call needs no token.
const CALLS: &[(&str, &str, Option<&str>)] = &[
    ("GET", "/healthz", None),
    ("GET", "/readyz", None),
    ("GET", "/metrics", None),
    ("GET", "/v1/whoami", Some("viewer")),
    ("GET", "/v1/events", Some("viewer")),
    ("GET", "/v1/drains", Some("viewer")),
    ("GET", "/v1/drains/{id}", Some("viewer")),
    ("GET", "/v1/drains/{id}/check", Some("viewer")),
    ("GET", "/v1/drains/{id}/events", Some("viewer")),
    ("GET", "/v1/drains/{id}/nodes", Some("viewer")),
    ("GET", "/v1/drains/{id}/nodes/{node}", Some("viewer")),
    ("GET", "/v1/drains/{id}/pods", Some("viewer")),
    ("POST", "/v1/plans", Some("viewer")),
    ("POST", "/v1/drains", Some("operator")),
    ("PATCH", "/v1/drains/{id}", Some("operator")),
    ("POST", "/v1/drains/{id}/cancel", Some("operator")),
    ("POST", "/v1/drains/{id}/pause", Some("operator")),
    ("POST", "/v1/drains/{id}/resume", Some("operator")),
    ("POST", "/v1/drains/{id}/release", Some("operator")),
    ("POST", "/v1/drains/{id}/nodes/{node}/release", Some("operator")),
    ("POST", "/v1/drains/{id}/pods/{uid}/skip", Some("operator")),
    ("POST", "/v1/drains/{id}/pods/{uid}/force", Some("admin")),
    ("GET", "/v1/tokens", Some("admin")),
    ("POST", "/v1/tokens", Some("admin")),
    ("DELETE", "/v1/tokens/{name}", Some("admin")),
    ("POST", "/v1/admin/rebuild", Some("admin")),
];

fn status(api: &Client, method: &str, pattern: &str, drain: &str) -> u16 {
    let path = pattern.replace("{id}", drain).replace(['{', '}'], "");
    let call = api.call(method.parse().unwrap(), &path);
    if matches!(method, "POST" | "PATCH") { call.json(&json!({})) } else { call }
        .send()
        .status
}

#[test]
fn every_call_in_the_openapi_document_takes_its_role_and_no_lesser_one() {
    let stage = Stage::with([]);
    let (nobody, holders) = (stage.server.api().with_token(None), ROLES.map(|role| api_with_role(&stage, role)));
    let document = nobody.get("/openapi.json").ok();
    let mut documented = BTreeSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            documented.insert((method.to_uppercase(), path.as_str(), operation["security"][0]["bearer"][0].as_str()));
        }
    }
    assert_eq!(documented, CALLS.iter().map(|&(method, path, role)| (method.into(), path, role)).collect());

    for &(method, path, least) in CALLS {
        for stranger in [nobody.clone(), nobody.with_token(Some("ebt_unknown")), nobody.with_token(Some("a.b.c"))] {
            assert_eq!(status(&stranger, method, path, NO_DRAIN), least.map_or(200, |_| 401), "{method} {path}");
        }
        let least = ROLES.iter().position(|role| Some(*role) == least).unwrap_or(0);
        for (rank, api) in holders.iter().enumerate() {
            let status = status(api, method, path, NO_DRAIN);
            let expected: &[u16] = if rank < least { &[403] } else { &[200, 404, 422] };
            assert!(expected.contains(&status), "{method} {path} as {}: {status}", ROLES[rank]);
        }
    }
}

#[test]
fn another_spelling_of_a_path_needs_the_same_role() {
    let stage = Stage::with([]);
    let operator = api_with_role(&stage, "operator");
    for path in ["/v1/%74okens", "/%761/tokens", "/v1/tokens/", "/v1/tokens?x=/drains"] {
        assert_eq!(status(&operator, "GET", path, NO_DRAIN), 403, "{path}");
    }
    for path in ["/v1/drains/{id}/pods/uid/%66orce", "/v1/drains/{id}/pods/a%2Fb/force", "/v1/%61dmin/rebuild"] {
        assert_eq!(status(&operator, "POST", path, NO_DRAIN), 403, "{path}");
    }
    for path in ["/v1//tokens", "//v1/tokens", "/v1/Tokens", "/v1%2Ftokens", "/v1/%2574okens"] {
        assert_eq!(status(&operator, "GET", path, NO_DRAIN), 404, "{path}");
    }
}

#[test]
fn a_secret_is_in_no_list_table_or_log() {
    let mut stage = Stage::unstarted([]);
    stage.server.set("RUST_LOG", "debug");
    stage.start();
    let secret = secret(&stage, json!({"name": "ci", "role": "viewer"}));
    let whoami = stage.server.api().with_token(Some(&secret)).get("/v1/whoami").ok();
    assert_eq!(whoami, json!({"actor": "token:ci", "role": "viewer", "clusters": null}));

    let hashed = format!("SELECT name FROM tokens WHERE digest = sha256('{secret}')");
    assert_eq!(stage.database.query(&hashed).unwrap(), "ci");
    let list = stage.server.api().get("/v1/tokens").ok().to_string();
    for shown in [list, stage.database.query("SELECT * FROM tokens").unwrap(), stage.server.log()] {
        for secret in [secret.trim_start_matches("ebt_"), Server::TOKEN, stage.account.token(), Database::PASSWORD] {
            assert!(!shown.contains(secret), "{secret} is shown");
        }
    }
}

#[test]
fn a_token_with_a_wrong_field_is_refused() {
    let stage = Stage::with([]);
    let wrong = [("name", json!("a b")), ("role", json!("root")), ("clusters", json!([])), ("clusters", json!(["x"]))];
    for (field, value) in wrong {
        let mut request = json!({"name": "ci", "role": "viewer"});
        request[field] = value;
        let reply = stage.server.api().post("/v1/tokens", &request).send();
        assert_eq!(problem(reply, 422, "invalid_field")["field"], field);
    }
}

#[test]
fn a_token_stops_working_when_it_expires() {
    let stage = Stage::with([]);
    let [brief, lasting] = ["1s", "1h"].map(|span| {
        let secret = secret(&stage, json!({"name": span, "role": "viewer", "expires_in": span}));
        stage.server.api().with_token(Some(&secret))
    });
    wait::until("the token expires", || brief.get("/v1/whoami").send().status == 401);
    lasting.get("/v1/whoami").ok();
    let expired = json!({"name": "never", "role": "viewer", "expires_in": "0d"});
    assert_eq!(stage.server.api().post("/v1/tokens", &expired).send().body["field"], "expires_in");
}

#[test]
fn a_revoked_token_stops_at_once_on_another_replica_and_its_name_stays_taken() {
    let stage = Stage::with([]);
    let mut replica = stage.server.replica().unwrap();
    replica.start().unwrap();
    let request = json!({"name": "ci", "role": "viewer"});
    let api = replica.api().with_token(Some(&secret(&stage, request.clone())));
    let stream = follow(&api, "/v1/events");

    assert_eq!(stage.server.api().delete("/v1/tokens/ci").ok()["revoked_by"], "admin");
    problem(api.get("/v1/whoami").send(), 401, "unauthorized");
    // An open stream would send heartbeats forever.
    assert!(stream.take(10).count() < 10, "the stream stays open");
    problem(stage.server.api().post("/v1/tokens", &request).send(), 409, "name_taken");
}

#[test]
fn events_name_the_token_that_asked() {
    let stage = Stage::with([]);
    stage.node.annotate(DELAY, "");
    let shown = api_with_role(&stage, "operator").post("/v1/drains", &stage.request(json!({}))).ok();
    let drain = ebbtide_sandbox::Drain::new(&api_with_role(&stage, "admin"), &shown);
    drain.cancel();
    assert_eq!(drain.ends("cancelled")["requester"], "token:operator");
    assert_eq!(column(&drain.events_of("drain_requested"), "actor"), ["token:operator"]);
    assert_eq!(column(&drain.events_of("cancel_requested"), "actor"), ["token:admin"]);
}

#[test]
fn only_an_admin_may_force_or_take_over() {
    let stage = Stage::with([db(1)]);
    let (operator, admin) = (api_with_role(&stage, "operator"), api_with_role(&stage, "admin"));
    let path = format!("/v1/drains/{}", stage.delayed_drain().id());
    for (field, value) in [("on_timeout", "force"), ("on_conflict", "take_over")] {
        let reply = operator.post("/v1/drains", &stage.request(json!({field: value}))).send();
        assert_mentions(&problem(reply, 403, "forbidden"), &[field, "admin"]);
    }
    problem(operator.patch(&path, &json!({"on_timeout": "force"})).send(), 403, "forbidden");
    operator.patch(&path, &json!({"timeout": "1h"})).ok();
    admin.patch(&path, &json!({"on_timeout": "force"})).ok();
    problem(operator.patch(&path, &json!({"timeout": "1s"})).send(), 403, "forbidden");
    stage.assert_untouched("db");
    admin.post("/v1/drains", &stage.request(json!({"on_conflict": "take_over"}))).ok();
}

#[test]
fn a_token_for_one_cluster_sees_nothing_of_another() {
    let (mut stage, closed) = (Stage::unstarted([db(1)]), Port::claim().unwrap());
    let (east, west) = (stage.account.kubeconfig(), stage.account.kubeconfig_through(closed.address()));
    configure(&mut stage, &json!({"clusters": {"east": {"kubeconfig": east}, "west": {"kubeconfig": west}}}));
    stage.start();
    let [east, west] = ["east", "west"].map(|name| {
        let secret = secret(&stage, json!({"name": name, "role": "admin", "clusters": [name]}));
        stage.server.api().with_token(Some(&secret))
    });
    let request = stage.request(json!({"cluster": "east"}));
    let drain = ebbtide_sandbox::Drain::new(&east, &east.post("/v1/drains", &request).ok());
    drain.ends("done");

    for list in ["/v1/drains", "/v1/drains?cluster=east", "/v1/events", "/v1/events?cluster=east"] {
        assert!(!east.list(list, 100).is_empty() && west.list(list, 100).is_empty(), "{list}");
    }
    for (method, path, _) in CALLS.iter().filter(|(_, path, _)| path.contains("{id}")) {
        let path = path.replace("{node}", stage.node.name());
        for id in [drain.id().into(), drain.id().replace('-', ""), drain.id().replace('-', "%2d")] {
            assert_eq!(status(&west, method, &path, &id), 404, "{method} {path} {id}");
        }
    }
    for path in ["/v1/drains", "/v1/plans"] {
        problem(west.post(path, &request).send(), 403, "forbidden");
        problem(west.post(path, &stage.request(json!({"cluster": "north"}))).send(), 403, "forbidden");
        let unnamed = problem(west.post(path, &stage.request(json!({}))).send(), 422, "invalid_field");
        assert!(!unnamed.to_string().contains("east"), "{unnamed}");
    }
    for (method, path) in [("GET", "/v1/tokens"), ("POST", "/v1/tokens"), ("POST", "/v1/admin/rebuild")] {
        assert_eq!(status(&west, method, path, NO_DRAIN), 403, "{method} {path}");
    }
    let mut stream = follow(&west, "/v1/events");
    assert_eq!(stream.find(|line| line.starts_with(':') || line.starts_with("data")).unwrap(), ":");
}
