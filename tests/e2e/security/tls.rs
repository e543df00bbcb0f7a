//! HTTPS by settings.

use std::fs;

use ebbtide_sandbox::{Client, Drain, Server};
use serde_json::json;

use crate::support::{Stage, assert_refuses_to_start, self_signed_certificate};

#[test]
fn with_a_certificate_the_server_speaks_https_alone() {
    let mut stage = Stage::unstarted([]);
    let [certificate, key] = self_signed_certificate(&stage, "server");
    stage.server.set("EBBTIDE_TLS_CERT", &certificate);
    stage.server.set("EBBTIDE_TLS_KEY", key);
    let api = Client::new(format!("https://{}", stage.server.port()), &fs::read(certificate).unwrap()).unwrap();
    let api = api.with_token(Some(Server::TOKEN));
    stage.server.launch().unwrap().wait_until_ready(|| api.get("/readyz").succeeds()).unwrap();

    Drain::new(&api, &api.post("/v1/drains", &stage.request(json!({}))).ok()).ends("done");
    assert!(!stage.server.api().get("/healthz").succeeds());
}

#[test]
fn a_certificate_without_its_key_is_named() {
    let mut stage = Stage::unstarted([]);
    let ([certificate, _], [_, other_key]) =
        (self_signed_certificate(&stage, "server"), self_signed_certificate(&stage, "other"));
    stage.server.set("EBBTIDE_TLS_CERT", &certificate);
    assert_refuses_to_start(&mut stage, &["set both"]);
    stage.server.set("EBBTIDE_TLS_KEY", certificate);
    assert_refuses_to_start(&mut stage, &["no private key"]);
    stage.server.set("EBBTIDE_TLS_KEY", other_key);
    assert_refuses_to_start(&mut stage, &["do not make a pair"]);
}
