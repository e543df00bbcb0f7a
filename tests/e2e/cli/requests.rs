//! Requests as kubectl's flags, as files and as lists.

use std::fs::File;

use ebbtide_sandbox::App;
use serde_json::{Value, json};

use crate::support::{Stage, db, ebbtide, finish, parsed};

#[track_caller]
fn request_of(stage: &Stage, flags: &str) -> Value {
    parsed(&ebbtide(stage, &format!("drain --dry-run=client {flags}"), 0, &[]))
}

#[test]
fn a_kubectl_line_is_refused_rehearsed_and_carried_out_as_kubectl_would() {
    let cache = db(1).pod_spec(json!({"volumes": [{"name": "cache", "emptyDir": {}}]}));
    let stage = Stage::with([App::pod("bare"), cache]);
    let line = format!("drain node/{} --ignore-daemonsets --grace-period -1 --timeout=0", stage.node.name());
    ebbtide(&stage, &line, 3, &["--force", "--delete-emptydir-data"]);
    let line = format!("{line} --force --delete-emptydir-data=true");
    ebbtide(&stage, &format!("{line} --dry-run=server"), 0, &["can finish"]);
    assert!(!stage.node.is_cordoned());
    ebbtide(&stage, &format!("{line} --dry-run=none"), 0, &["2 pods gone"]);
    stage.assert_empty();
}

#[test]
fn kubectls_flags_keep_their_meaning_or_say_what_to_use() {
    let stage = Stage::unstarted([]);
    for (flag, field, value) in [
        ("--grace-period=900", "/grace_period", json!("15m")),
        ("--skip-wait-for-delete-timeout=30", "/stuck_timeout", json!("30s")),
        ("--skip-wait-for-delete-timeout=0", "/stuck_timeout", json!("8760h")),
        ("--force=false", "/pods/unreplicated", json!("refuse")),
        ("--delete-local-data", "/pods/local_storage", json!("evict")),
        ("--chunk-size=500 --disable-eviction=false", "/nodes", json!(["a"])),
    ] {
        assert_eq!(request_of(&stage, &format!("{flag} a")).pointer(field), Some(&value), "{flag}");
    }
    for (flag, advice) in [
        ("--disable-eviction", "--on-timeout=force"),
        ("--context prod", "--cluster"),
        ("--kubeconfig=config", "--cluster"),
        ("--insecure-skip-tls-verify", "EBBTIDE_CA_FILE"),
        ("-n shop", "--pod-selector"),
        ("--ignore-daemonsets=false", "always left"),
    ] {
        ebbtide(&stage, &format!("drain a {flag}"), 2, &[advice]);
    }
}

#[test]
fn flags_override_a_file() {
    let stage = Stage::unstarted([]);
    let yaml = "\u{feff}selector: pool=old\r\ntimeout: 1h\r\ngrace_period: 5s\r\npods:\r\n  job: wait\r\n";
    stage.server.folder().write("drain.yaml", yaml).unwrap();
    let expected = request_of(&stage, "a --timeout=2h --job=wait");
    assert_eq!(request_of(&stage, "-f drain.yaml a --timeout=2h --grace-period=-1"), expected);
    stage
        .server
        .folder()
        .write("drain.json", r#"{"nodes": ["a"], "pods": {"jobs": "wait"}}"#)
        .unwrap();
    ebbtide(&stage, "drain -f drain.json", 2, &["drain.json", "pods.jobs"]);
}

#[test]
fn nodes_come_from_standard_input_and_an_empty_list_drains_nothing() {
    let stage = Stage::with([db(1)]);
    ebbtide(&stage, "drain --nodes-from -", 2, &["no node is named"]);
    let list = stage
        .server
        .folder()
        .write("nodes", format!("\u{feff}# old\r\n\r\nnode/{}\r\n", stage.node.name()));
    let mut command = stage.server.cli(&["drain", "--nodes-from", "-"]);
    command.stdin(File::open(list.unwrap()).unwrap());
    finish(command, 0, &["1 node done"]);
    stage.assert_empty();
}
