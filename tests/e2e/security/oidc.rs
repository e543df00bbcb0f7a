//! OIDC, with the API server as the issuer.

use std::fs;

use ebbtide_sandbox::{Drain, Link, Reply, text, tools, wait};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, dangerous::insecure_decode, encode};
use serde_json::{Value, json};

use crate::support::{Stage, assert_mentions, assert_refuses_to_start, configure, problem};

/// The scene's account `ci` is an operator, and its `watch-*` accounts are viewers.
fn issuer(stage: &Stage) -> Value {
    let name = stage.name();
    json!({
        "issuer": stage.api().url(),
        "audience": "ebbtide",
        "ca_file": stage.cluster().certificate(),
        "token_file": stage.server.folder().write("token", format!("{}\n", stage.account.token())).unwrap(),
        "rules": [
            {"claims": {"sub": format!("system:serviceaccount:{name}:ci")}, "role": "operator"},
            {
                "claims": {"/kubernetes.io/namespace": name, "/kubernetes.io/serviceaccount/name": "watch-*"},
                "role": "viewer",
                "clusters": ["default"],
            },
        ],
    })
}

fn start(mut stage: Stage, edit: impl FnOnce(&mut Value)) -> Stage {
    let mut issuers = json!({"kube": issuer(&stage)});
    edit(&mut issuers);
    configure(&mut stage, &json!({"oidc": issuers}));
    stage.start();
    stage
}

fn trusting() -> Stage {
    start(Stage::unstarted([]), |_| {})
}

fn token(stage: &Stage, account: &str, audience: &str) -> String {
    stage
        .api()
        .post(&stage.path("serviceaccounts"), &json!({"metadata": {"name": account}}))
        .send();
    let request = json!({"spec": {"audiences": [audience]}});
    text(&stage.api().post(&stage.path(&format!("serviceaccounts/{account}/token")), &request).ok()["status"]["token"])
}

/// A token of `ci` with one claim changed, signed with the issuer's key.
/// The issuer itself gives no token that lasts less than ten minutes.
fn reissued(stage: &Stage, claim: &str, value: Value) -> String {
    let mut token = insecure_decode::<Value>(token(stage, "ci", "ebbtide")).unwrap();
    token.claims[claim] = value;
    let (mut openssl, key) = (tools::command("openssl").unwrap(), stage.server.folder().join("key.der"));
    openssl
        .args(["pkcs8", "-topk8", "-nocrypt", "-outform", "DER", "-in"])
        .arg(stage.cluster().signing_key());
    tools::run(openssl.arg("-out").arg(&key)).unwrap();
    encode(&token.header, &token.claims, &EncodingKey::from_ec_der(&fs::read(key).unwrap())).unwrap()
}

fn whoami(stage: &Stage, token: &str) -> Reply {
    stage.server.api().with_token(Some(token)).get("/v1/whoami").send()
}

#[test]
fn a_service_account_drains_a_node_with_no_stored_secret() {
    let stage = trusting();
    let token = token(&stage, "ci", "ebbtide");
    let api = stage.server.api().with_token(Some(&token));
    let drain = Drain::new(&api, &api.post("/v1/drains", &stage.request(json!({}))).ok());
    assert_eq!(drain.ends("done")["requester"], format!("kube:system:serviceaccount:{}:ci", stage.name()));
    problem(api.get("/v1/tokens").send(), 403, "forbidden");
    assert!(!stage.server.log().contains(&token));
}

#[test]
fn claims_decide_the_role_and_the_clusters() {
    let stage = trusting();
    let watcher = whoami(&stage, &token(&stage, "watch-1", "ebbtide")).body;
    assert_eq!((&watcher["role"], &watcher["clusters"]), (&json!("viewer"), &json!(["default"])));
    assert_mentions(&problem(whoami(&stage, &token(&stage, "ci-2", "ebbtide")), 403, "forbidden"), &["no rule"]);
}

#[test]
fn a_token_is_good_only_for_a_configured_audience() {
    let stage = start(Stage::unstarted([]), |issuers| {
        issuers["second"] = issuers["kube"].clone();
        issuers["second"]["audience"] = json!("drains");
    });
    assert_mentions(&whoami(&stage, &token(&stage, "ci", "drains")).body["actor"], &["second:"]);
    assert_mentions(&problem(whoami(&stage, &token(&stage, "ci", "vault")), 401, "unauthorized"), &["Audience"]);
}

#[test]
fn a_token_that_is_expired_too_early_or_from_another_issuer_is_refused() {
    let (stage, now) = (trusting(), Timestamp::now().as_second());
    assert_eq!(whoami(&stage, &reissued(&stage, "exp", json!(now + 3600))).status, 200);
    let elsewhere = json!(format!("{}/other", stage.api().url()));
    for (claim, value) in
        [("exp", json!(now - 60)), ("exp", json!(null)), ("nbf", json!(now + 3600)), ("iss", elsewhere)]
    {
        problem(whoami(&stage, &reissued(&stage, claim, value)), 401, "unauthorized");
    }
}

#[test]
fn a_token_that_the_issuer_did_not_sign_is_refused() {
    let stage = trusting();
    let (real, other) = (token(&stage, "ci", "ebbtide"), token(&stage, "watch-1", "ebbtide"));
    let (content, other_signature) = (real.rsplit_once('.').unwrap().0, other.rsplit_once('.').unwrap().1);
    let mut parts = insecure_decode::<Value>(&real).unwrap();
    parts.header.alg = Algorithm::HS256;
    let symmetric = encode(
        &parts.header,
        &parts.claims,
        &EncodingKey::from_secret(b"any secret at all, of enough length").unwrap(),
    )
    .unwrap();
    for token in [format!("{content}.{other_signature}"), format!("{content}."), symmetric] {
        problem(whoami(&stage, &token), 401, "unauthorized");
    }
    assert_eq!(whoami(&stage, &real).status, 200);
}

#[test]
fn an_issuer_that_is_down_matters_only_until_its_keys_are_known() {
    let stage = Stage::unstarted([]);
    let link = Link::to(stage.cluster().address()).unwrap();
    link.cut();
    let keys = json!(format!("https://{}/openid/v1/jwks", link.address()));
    let stage = start(stage, |issuers| issuers["kube"]["jwks_url"] = keys);
    let token = token(&stage, "ci", "ebbtide");
    problem(whoami(&stage, &token), 503, "issuer_unreachable");
    link.restore();
    wait::until("the keys are fetched", || whoami(&stage, &token).status == 200);
    link.cut();
    assert_eq!(whoami(&stage, &token).status, 200);
}

#[test]
fn an_issuer_with_a_wrong_setting_is_named() {
    let mut stage = Stage::unstarted([]);
    for (field, value, said) in [
        ("rules", json!([{"claims": {"sub": "*"}, "role": "viewer"}]), "not every token"),
        ("rules", json!([{"claims": {"sub": "a"}, "role": "viewer", "clusters": ["nord"]}]), "unknown cluster nord"),
        ("audience", json!(" "), "audience is blank"),
        ("issuer", json!("http://issuer.invalid"), "does not start with https://"),
        ("ca_file", json!("missing.pem"), "ca_file cannot be read"),
    ] {
        let mut issuer = issuer(&stage);
        issuer[field] = value;
        configure(&mut stage, &json!({"oidc": {"kube": issuer}}));
        assert_refuses_to_start(&mut stage, &[said]);
    }
}
