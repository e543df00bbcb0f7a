//! Configures and starts servers.

use std::path::PathBuf;

use ebbtide_sandbox::{Database, Server, ServiceAccount, tools, wait};
use serde_json::Value;

use super::{Stage, assert_mentions};

pub fn configure(stage: &mut Stage, settings: &Value) {
    let file = stage.server.folder().write("settings.yaml", settings.to_string()).unwrap();
    stage.server.set("EBBTIDE_CONFIG", file);
}

/// A self-signed certificate for loopback, and its key.
pub fn self_signed_certificate(stage: &Stage, name: &str) -> [PathBuf; 2] {
    let [certificate, key] = ["crt", "key"].map(|kind| stage.server.folder().join(&format!("{name}.{kind}")));
    let mut openssl = tools::command("openssl").unwrap();
    openssl.args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=ebbtide".split(' '));
    openssl.args(["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]);
    tools::run(openssl.arg("-out").arg(&certificate).arg("-keyout").arg(&key)).unwrap();
    [certificate, key]
}

#[track_caller]
pub fn assert_refuses_to_start(stage: &mut Stage, words: &[&str]) {
    let status = stage.server.launch().unwrap().wait_for_exit(wait::TIMEOUT).unwrap();
    let said = stage.server.log();
    assert!(status.code().is_some_and(|code| code != 0) && !said.contains("panicked"), "{status}: {said}");
    assert!(!said.contains(Database::PASSWORD), "{said}");
    assert_mentions(&said, words);
}

#[track_caller]
pub fn wait_until_ready(stage: &Stage) {
    wait::until("the server is ready", || stage.server.api().get("/readyz").succeeds());
}

/// A second replica, started once the stage's own server leads. Its own account tells its requests apart.
pub fn add_standby(stage: &Stage) -> (Server, ServiceAccount) {
    wait::until("the first replica leads", || stage.server.leads("default"));
    let account = ServiceAccount::create(stage.cluster(), &format!("{}-standby", stage.name()));
    let mut standby = stage.server.replica().unwrap();
    standby.set("KUBECONFIG", account.kubeconfig());
    standby.start().unwrap();
    (standby, account)
}
