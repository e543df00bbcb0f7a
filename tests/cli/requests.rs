//! Requests as kubectl's flags and as files.

use serde_json::{Value, json};

use crate::{Cli, common::parsed};

#[track_caller]
fn request_of(cli: &Cli, flags: &str) -> Value {
    parsed(&cli.run(&format!("drain --dry-run=client {flags}"), 0, &[]))
}

#[test]
fn kubectls_flags_keep_their_meaning_or_say_what_to_use() {
    let cli = Cli::new();
    for (flag, field, value) in [
        ("--grace-period=900", "/grace_period", json!("15m")),
        ("--skip-wait-for-delete-timeout=30", "/stuck_timeout", json!("30s")),
        ("--skip-wait-for-delete-timeout=0", "/stuck_timeout", json!("8760h")),
        ("--force=false", "/pods/unreplicated", json!("refuse")),
        ("--delete-local-data", "/pods/local_storage", json!("evict")),
        ("--chunk-size=500 --disable-eviction=false", "/nodes", json!(["a"])),
    ] {
        assert_eq!(request_of(&cli, &format!("{flag} a")).pointer(field), Some(&value), "{flag}");
    }
    for (flag, advice) in [
        ("--disable-eviction", "--on-timeout=force"),
        ("--context prod", "--cluster"),
        ("--kubeconfig=config", "--cluster"),
        ("--insecure-skip-tls-verify", "EBBTIDE_CA_FILE"),
        ("-n shop", "--pod-selector"),
        ("--ignore-daemonsets=false", "always left"),
    ] {
        cli.run(&format!("drain a {flag}"), 2, &[advice]);
    }
}

#[test]
fn flags_override_a_file() {
    let cli = Cli::new();
    let yaml = "\u{feff}selector: pool=old\r\ntimeout: 1h\r\ngrace_period: 5s\r\npods:\r\n  job: wait\r\n";
    cli.write("drain.yaml", yaml);
    let expected = request_of(&cli, "a --timeout=2h --job=wait");
    assert_eq!(request_of(&cli, "-f drain.yaml a --timeout=2h --grace-period=-1"), expected);
    cli.write("drain.json", r#"{"nodes": ["a"], "pods": {"jobs": "wait"}}"#);
    cli.run("drain -f drain.json", 2, &["drain.json", "pods.jobs"]);
}

#[test]
fn a_saved_request_does_not_roll_ten_nodes_at_once() {
    let cli = Cli::new();
    cli.write("saved.json", cli.run("drain a b --dry-run=client", 0, &[]));
    let line = "drain -f saved.json --exec true --dry-run=client";
    cli.run(line, 2, &["mode: retire", "max_parallel"]);
    assert_eq!(
        parsed(&cli.run(&format!("{line} --mode=rolling"), 0, &[])),
        parsed(&cli.run("drain a b --exec true --dry-run=client", 0, &[]))
    );
}
