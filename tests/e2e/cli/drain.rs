//! `ebbtide drain`, which follows a drain and exits with its outcome.

use ebbtide_sandbox::{App, Drain, Link, Process, Signal, wait};
use serde_json::json;

use crate::support::{DELAY, Stage, amend, assert_exits, db, ebbtide_drain, newest_drain};

/// The command, once it has said that a delay annotation holds its drain up.
#[track_caller]
fn following_a_delayed_drain(stage: &Stage) -> (Process, Drain) {
    stage.node.annotate(DELAY, "");
    let cli = ebbtide_drain(stage, &[stage.node.name()]);
    wait::until("the command names the blocker", || cli.log().contains(DELAY));
    (cli, newest_drain(stage))
}

#[test]
fn it_succeeds_only_once_the_selected_nodes_are_empty() {
    let stage = Stage::with([db(2)]);
    stage.node.set_label("pool", "old");
    let cli = ebbtide_drain(&stage, &["-l", &format!("{},pool=old", stage.selector())]);
    let said = assert_exits(cli, 0, &[stage.node.name(), "evicted", "1 node done; 2 pods gone"]);
    stage.assert_empty();
    assert!(!said.contains(['\x1b', '\r']), "{said}");
}

#[test]
fn it_fails_with_the_drain() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    let cli = ebbtide_drain(&stage, &[stage.node.name()]);
    wait::until("the command names the budget", || cli.log().contains("frozen"));
    amend(&stage, &newest_drain(&stage), json!({"timeout": "1s"})).ok();
    assert_exits(cli, 1, &["failed", "frozen"]);
}

#[test]
fn it_fails_when_somebody_cancels_the_drain() {
    let stage = Stage::with([]);
    let (cli, drain) = following_a_delayed_drain(&stage);
    drain.command("cancel", &json!({"reason": "wrong\u{1b}[2J\npool"})).ok();
    assert_exits(cli, 4, &["cancelled", "remedy: ", "wrong[2J pool"]);
}

#[test]
fn a_refusal_lists_the_pods_and_the_flag_that_lifts_it() {
    let stage = Stage::with([App::pod("irreplaceable")]);
    assert_exits(ebbtide_drain(&stage, &[stage.node.name()]), 3, &["irreplaceable", "--unreplicated=evict"]);
    assert_exits(ebbtide_drain(&stage, &[stage.node.name(), "--unreplicated=evict"]), 0, &[]);
    stage.assert_empty();
}

#[test]
fn it_follows_a_drain_across_a_restart_of_the_server() {
    let mut stage = Stage::with([db(1)]);
    let (cli, _drain) = following_a_delayed_drain(&stage);
    stage.server.terminate();
    stage.end_delay();
    stage.start();
    let said = assert_exits(cli, 0, &[]);
    for phase in [": cordoning", ": delay_wait", ": evicting_non_critical", ": done"] {
        assert_eq!(said.matches(phase).count(), 1, "{said}");
    }
}

#[test]
fn ctrl_c_only_stops_following() {
    let stage = Stage::with([db(1)]);
    let (mut cli, drain) = following_a_delayed_drain(&stage);
    cli.signal(Signal::SIGINT);
    assert_exits(cli, 130, &["detached", drain.id()]);
    stage.end_delay();
    drain.ends("done");
}

#[test]
fn the_same_key_follows_the_same_drain() {
    let stage = Stage::with([db(1)]);
    for _ in 0..2 {
        assert_exits(ebbtide_drain(&stage, &[stage.node.name(), "--idempotency-key", "job-7"]), 0, &["1 pod gone"]);
    }
    assert_eq!(stage.server.api().list("/v1/drains", 10).len(), 1);
}

#[test]
fn flags_set_the_fields_that_they_are_named_after() {
    let stage = Stage::with([]);
    let flags = "--cluster=default --reason=patch --label=job=7 --max-parallel=25% --pod-selector=app=db --timeout=1h \
        --settle=0 --delay-timeout=3s --stuck-timeout=4s --grace-period=5s --tolerating=evict --protected=leave \
        --unreplicated=wait --custom-controller=refuse --job=wait --local-storage=evict --local-volume=leave";
    let untidy_name = format!(" {}\r\n\n", stage.node.name());
    let arguments: Vec<_> = flags.split(' ').chain([&*untidy_name]).collect();
    assert_exits(ebbtide_drain(&stage, &arguments), 0, &[]);

    let fields = json!({
        "/nodes": [stage.node.name()], "/cluster": "default", "/reason": "patch", "/labels/job": "7",
        "/max_parallel": "25%", "/pod_selector": "app=db", "/timeout": "1h", "/settle": "0s", "/delay_timeout": "3s",
        "/stuck_timeout": "4s", "/grace_period": "5s", "/pods/tolerating": "evict", "/pods/protected": "leave",
        "/pods/unreplicated": "wait", "/pods/custom_controller": "refuse", "/pods/job": "wait",
        "/pods/local_storage": "evict", "/pods/local_volume": "leave",
    });
    let request = &stage.server.api().list("/v1/drains", 1)[0]["request"];
    for (field, value) in fields.as_object().unwrap() {
        assert_eq!(request.pointer(field), Some(value), "{field}");
    }
}

#[test]
fn a_refusal_and_a_wrong_token_each_have_their_code() {
    let stage = Stage::with([]);
    assert_exits(ebbtide_drain(&stage, &[stage.node.name(), "--max-parallel", "0"]), 3, &["See --max-parallel"]);
    assert_exits(ebbtide_drain(&stage, &["misspelt"]), 3, &["no node named misspelt"]);
    let mut command = stage.server.cli(&["drain", stage.node.name()]);
    command.env("EBBTIDE_TOKEN", "wrong");
    assert_exits(stage.server.run(command).unwrap(), 5, &["not known", "EBBTIDE_TOKEN"]);
}

#[test]
fn it_gives_up_on_a_server_that_stays_away_and_claims_no_outcome() {
    let mut stage = Stage::with([]);
    stage.node.annotate(DELAY, "");
    let cli = ebbtide_drain(&stage, &[stage.node.name(), "--reconnect-timeout", "1s"]);
    wait::until("the command follows the drain", || cli.log().contains(DELAY));
    stage.server.kill();
    assert_exits(cli, 5, &["is not known", "ebbtide watch"]);
}

#[test]
fn the_local_token_goes_to_no_other_address() {
    let mut stage = Stage::unstarted([]);
    stage.server.unset("EBBTIDE_ADMIN_TOKEN");
    stage.start();
    // It leads to the same server, so the drain would succeed if the token were sent.
    let detour = Link::to(stage.server.port().address()).unwrap();
    let mut command = stage.server.cli(&["drain", stage.node.name()]);
    command
        .env_remove("EBBTIDE_TOKEN")
        .env("EBBTIDE_URL", format!("http://{}", detour.address()));
    assert_exits(stage.server.run(command).unwrap(), 2, &["set EBBTIDE_TOKEN"]);
}

#[test]
fn with_the_flag_either_signal_cancels_the_drain() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let stage = Stage::with([]);
        stage.node.annotate(DELAY, "");
        let mut cli = ebbtide_drain(&stage, &[stage.node.name(), "--cancel-on-interrupt"]);
        wait::until("the command follows the drain", || cli.log().contains(DELAY));
        cli.signal(signal);
        assert_exits(cli, 4, &["cancelled"]);
        newest_drain(&stage).ends("cancelled");
    }
}
