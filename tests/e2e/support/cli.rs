//! Runs the command line against a stage.

use ebbtide_sandbox::{Drain, Process, wait};

use super::{Stage, assert_mentions, finish};

pub fn ebbtide_drain(stage: &Stage, arguments: &[&str]) -> Process {
    stage.server.run(stage.server.cli(&[&["drain"], arguments].concat())).unwrap()
}

/// Runs a command whose arguments have no spaces in them, and returns its standard output.
#[track_caller]
pub fn ebbtide(stage: &Stage, line: &str, code: i32, words: &[&str]) -> String {
    finish(stage.server.cli(&line.split(' ').collect::<Vec<_>>()), code, words)
}

pub fn newest_drain(stage: &Stage) -> Drain {
    Drain::new(stage.server.api(), &stage.server.api().list("/v1/drains", 1)[0])
}

/// Waits for the command's end, and returns its exit code and what it printed.
#[track_caller]
pub fn outcome(mut cli: Process) -> (Option<i32>, String) {
    (cli.wait_for_exit(wait::TIMEOUT).unwrap().code(), cli.log())
}

#[track_caller]
pub fn assert_exits(cli: Process, code: i32, words: &[&str]) -> String {
    let (actual, said) = outcome(cli);
    assert_eq!(actual, Some(code), "{said}");
    assert_mentions(&said, words);
    said
}
