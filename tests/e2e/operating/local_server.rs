//! `ebbtide serve` on its own: the state folder, the private Postgres, and the wait for an external Postgres.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ebbtide_sandbox::{Link, Server, Signal, wait};
use nix::{sys::signal::kill, unistd::Pid};

use crate::support::{Stage, assert_mentions, db};

fn without_database() -> Stage {
    let mut stage = Stage::unstarted([]);
    stage.server.unset("DATABASE_URL");
    stage
}

fn state(stage: &Stage) -> PathBuf {
    stage.server.folder().join("state")
}

fn pid_file(state: &Path) -> PathBuf {
    state.join("postgres/data/postmaster.pid")
}

/// The process id, the folder of the socket, and the TCP address, as Postgres itself reports them.
fn running_postgres(state: &Path) -> (Pid, PathBuf, String) {
    let text = fs::read_to_string(pid_file(state)).unwrap();
    let lines: Vec<_> = text.lines().collect();
    (Pid::from_raw(lines[0].parse().unwrap()), lines[4].into(), lines[5].into())
}

#[track_caller]
fn assert_fails_to_start(server: &mut Server, words: &[&str]) {
    let status = server.launch().unwrap().wait_for_exit(wait::TIMEOUT).unwrap();
    assert_eq!(status.code(), Some(1), "{}", server.log());
    assert_mentions(&server.log(), words);
}

#[test]
fn with_blank_settings_the_command_finds_the_server_by_itself() {
    let mut stage = Stage::unstarted([db(1)]);
    for name in ["DATABASE_URL", "EBBTIDE_ADMIN_TOKEN", "EBBTIDE_CLUSTER_NAME", "KUBERNETES_SERVICE_HOST", "RUST_LOG"] {
        stage.server.set(name, "");
    }
    stage.start();
    let mut command = stage.server.cli(&["drain", stage.node.name()]);
    command.env("EBBTIDE_URL", "").env("EBBTIDE_TOKEN", "");
    let mut cli = stage.server.run(command).unwrap();
    assert!(cli.wait_for_exit(wait::TIMEOUT).unwrap().success(), "{}", cli.log());
    stage.assert_empty();

    assert!(stage.server.terminate().success());
    assert!(!state(&stage).join("url").exists() && !pid_file(&state(&stage)).exists());
}

#[test]
fn the_private_postgres_is_closed_to_other_users_however_its_folder_is_named() {
    for name in ["a b&c".to_owned(), "long, ".repeat(20)] {
        let mut stage = without_database();
        let state = stage.server.folder().join(&name);
        stage.server.set("EBBTIDE_STATE_DIR", &state);
        stage.start();
        let (_, socket_folder, tcp_address) = running_postgres(&state);
        assert_eq!(fs::metadata(socket_folder).unwrap().permissions().mode() & 0o777, 0o700);
        assert_eq!(tcp_address, "");
    }
}

#[test]
fn a_second_server_is_kept_out_of_the_state_folder() {
    let mut stage = without_database();
    stage.start();
    let mut second = Server::new(env!("CARGO_BIN_EXE_ebbtide"), &stage.account.kubeconfig()).unwrap();
    second.set("EBBTIDE_STATE_DIR", state(&stage));
    assert_fails_to_start(&mut second, &["another `ebbtide serve`", "EBBTIDE_STATE_DIR"]);
    assert!(state(&stage).join("url").exists());
    stage.drain().ends("done");
}

#[test]
fn the_server_ends_with_its_postgres_and_the_next_one_has_the_history() {
    let mut stage = without_database();
    stage.start();
    let drain = stage.delayed_drain();
    kill(running_postgres(&state(&stage)).0, Signal::SIGKILL).unwrap();
    wait::until("the server says why it ends", || stage.server.log().contains("the private Postgres ended"));
    stage.start();
    stage.end_delay();
    drain.ends("done");
}

#[test]
fn data_of_another_major_version_is_named_and_left_alone() {
    let mut stage = without_database();
    let version = state(&stage).join("postgres/data/PG_VERSION");
    fs::create_dir_all(version.parent().unwrap()).unwrap();
    fs::write(&version, "99\n").unwrap();
    assert_fails_to_start(&mut stage.server, &["needs Postgres 99"]);
    assert_eq!(fs::read_to_string(version).unwrap(), "99\n");
}

#[test]
fn with_a_database_and_a_token_there_is_no_state_folder() {
    let stage = Stage::with([]);
    stage.drain().ends("done");
    assert!(!state(&stage).exists());
}

#[test]
fn the_server_waits_for_a_late_postgres_and_can_be_stopped_meanwhile() {
    let mut stage = Stage::unstarted([]);
    let link = Link::to(stage.database.address).unwrap();
    stage.server.set("DATABASE_URL", stage.database.through(link.address()).url());
    link.cut();
    let waits = |server: &Server| server.log().matches("for Postgres").count();
    stage.server.launch().unwrap();
    wait::until("the server says that it waits", || waits(&stage.server) > 0);
    assert!(stage.server.terminate().success());

    let before = waits(&stage.server);
    stage.server.launch().unwrap();
    wait::until("the next one waits too", || waits(&stage.server) > before);
    link.restore();
    wait::until("it is ready", || stage.server.api().get("/readyz").succeeds());
}
