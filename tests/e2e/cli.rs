//! `ebbtide drain`, which follows a drain and exits with its outcome.

use ebbtide_sandbox::{App, Drain, Process, Signal, wait};
use serde_json::json;

use crate::stage::{DELAY, Stage, assert_mentions, db};

fn ebbtide_drain(stage: &Stage, arguments: &[&str]) -> Process {
    stage.server.run(stage.server.cli(&[&["drain"], arguments].concat())).unwrap()
}

/// Waits for the command's end, and returns whether it succeeded and what it printed.
#[track_caller]
fn outcome(mut cli: Process) -> (bool, String) {
    (cli.wait_for_exit(wait::PATIENCE).unwrap().success(), cli.log())
}

#[track_caller]
fn assert_fails(cli: Process, words: &[&str]) {
    let (succeeded, said) = outcome(cli);
    assert!(!succeeded && !said.contains("panicked"), "{said}");
    assert_mentions(&said, words);
}

/// The command, once it has said that a delay annotation holds its drain up.
#[track_caller]
fn following_a_delayed_drain(stage: &Stage) -> (Process, Drain) {
    stage.node.annotate(DELAY, "");
    let cli = ebbtide_drain(stage, &[stage.node.name()]);
    wait::until("the command names the blocker", || cli.log().contains(DELAY));
    (cli, Drain::new(stage.server.api(), &stage.server.api().list("/v1/drains", 1)[0]))
}

#[test]
fn it_succeeds_only_once_the_selected_nodes_are_empty() {
    let stage = Stage::with([db(2)]);
    stage.node.set_label("pool", "old");
    let (succeeded, said) = outcome(ebbtide_drain(&stage, &["-l", &format!("{},pool=old", stage.selector())]));
    assert!(succeeded, "{said}");
    stage.assert_empty();
    assert_mentions(&said, &[stage.node.name(), "done"]);
}

#[test]
fn it_fails_with_the_drain() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    assert_fails(ebbtide_drain(&stage, &[stage.node.name(), "--timeout", "2s"]), &["failed"]);
}

#[test]
fn it_fails_when_somebody_cancels_the_drain() {
    let stage = Stage::with([]);
    let (cli, drain) = following_a_delayed_drain(&stage);
    drain.cancel();
    assert_fails(cli, &["cancelled"]);
}

#[test]
fn it_lists_the_pods_that_refuse_the_request() {
    let stage = Stage::with([App::pod("irreplaceable")]);
    assert_fails(ebbtide_drain(&stage, &[stage.node.name()]), &["irreplaceable", "unreplicated"]);
}

#[test]
fn it_names_a_server_that_is_not_there() {
    let stage = Stage::unstarted([]);
    assert_fails(ebbtide_drain(&stage, &[stage.node.name()]), &[&stage.server.port().to_string()]);
}

#[test]
fn it_follows_a_drain_across_a_restart_of_the_server() {
    let mut stage = Stage::with([db(1)]);
    let (cli, _drain) = following_a_delayed_drain(&stage);
    stage.server.terminate();
    stage.end_delay();
    stage.start();
    let (succeeded, said) = outcome(cli);
    assert!(succeeded, "{said}");
}

#[test]
fn ctrl_c_only_stops_following() {
    let stage = Stage::with([db(1)]);
    let (mut cli, drain) = following_a_delayed_drain(&stage);
    cli.signal(Signal::SIGINT);
    assert_fails(cli, &[drain.id()]);
    stage.end_delay();
    drain.ends("done");
}
