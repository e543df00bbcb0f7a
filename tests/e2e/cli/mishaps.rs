//! The command line when a server dies, a signal arrives, or its input is untidy.

use std::{net::TcpListener, process::Command};

use ebbtide_sandbox::{Signal, wait};

use crate::support::{DELAY, Stage, assert_exits, db, ebbtide, ebbtide_drain, finish, newest_drain};

fn with_the_local_token(stage: &Stage, arguments: &[&str]) -> Command {
    let mut command = stage.server.cli(arguments);
    command.env_remove("EBBTIDE_URL").env_remove("EBBTIDE_TOKEN");
    command
}

#[test]
fn the_local_token_is_not_sent_to_the_port_of_a_server_that_was_killed() {
    let mut stage = Stage::unstarted([]);
    stage.server.unset("EBBTIDE_ADMIN_TOKEN");
    stage.start();
    stage.node.annotate(DELAY, "");
    let follower = stage.server.run(with_the_local_token(&stage, &["drain", stage.node.name()])).unwrap();
    wait::until("the command follows the drain", || follower.log().contains(DELAY));
    stage.server.kill();
    wait::until("the command has lost the server", || follower.log().contains("trying again"));

    let next_listener = TcpListener::bind(stage.server.port().address()).unwrap();
    finish(with_the_local_token(&stage, &["whoami"]), 5, &["no local server"]);
    next_listener.set_nonblocking(true).unwrap();
    assert!(next_listener.accept().is_err());
    drop(next_listener);

    stage.end_delay();
    stage.start();
    assert_exits(follower, 0, &["1 node done"]);
}

#[test]
fn an_interrupt_stops_what_the_shell_of_exec_has_started() {
    let stage = Stage::with([]);
    let patch = "trap 'echo patch stopped; exit' TERM; echo patching; while [ -e patch ]; do sleep 0.1; done";
    stage.server.folder().write("patch", patch).unwrap();
    let mut cli = ebbtide_drain(&stage, &[stage.node.name(), "--exec", "/bin/sh ./patch; true"]);
    wait::until("the script runs", || cli.log().contains("patching"));
    cli.signal(Signal::SIGTERM);
    wait::until("the script is told to stop", || cli.log().contains("patch stopped"));
    assert_exits(cli, 130, &[&format!("`ebbtide watch {}` with the same --exec", newest_drain(&stage).id())]);
}

#[test]
fn a_blank_variable_counts_as_unset_in_a_nested_command_too() {
    let stage = Stage::with([]);
    let mut command = stage.server.cli(&["token", "list"]);
    command.env("EBBTIDE_TOKEN_FILE", "").env("EBBTIDE_CA_FILE", " ");
    finish(command, 0, &["NAME"]);
}

#[test]
fn a_node_a_label_and_a_pod_are_found_however_they_are_written() {
    let stage = Stage::with([db(1)]);
    let (node, label) = (format!("nodes/{}", stage.node.name()), "job = 7");
    stage.add_budget("frozen", "db", serde_json::json!({"maxUnavailable": 0}));
    finish(stage.server.cli(&["drain", &node, "--label", label, "--reason=kernel", "--detach"]), 0, &[]);
    finish(stage.server.cli(&["list", "--node", &node, "--label", label]), 0, &["kernel"]);
    let drain = newest_drain(&stage);
    drain.is_blocked_by("budget_never_allows", &[]);
    ebbtide(&stage, &format!("events --node {node} --pod pod/{}/db-0", stage.name()), 0, &["pod_found"]);
    ebbtide(&stage, &format!("skip {} db-0", drain.id()), 0, &["/db-0"]);
}
