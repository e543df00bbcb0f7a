//! Requests as kubectl's flags, and nodes as a list.

use std::fs::File;

use ebbtide_sandbox::App;
use serde_json::json;

use crate::support::{Stage, db, ebbtide, finish};

#[test]
fn a_kubectl_line_is_refused_planned_and_carried_out_as_kubectl_would() {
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
fn nodes_come_from_standard_input() {
    let stage = Stage::with([db(1)]);
    let list = stage
        .server
        .folder()
        .write("nodes", format!("\u{feff}# old\r\n\r\nnode/{}\r\n", stage.node.name()));
    let mut command = stage.server.cli(&["drain", "--nodes-from", "-"]);
    command.stdin(File::open(list.unwrap()).unwrap());
    finish(command, 0, &["1 node done"]);
    stage.assert_empty();
}
