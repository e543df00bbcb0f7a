//! Which commands a drain takes in which state.

use crate::{
    drain::command::{Command, Rejection},
    scenario::*,
};

#[test]
fn a_repeated_command_records_nothing() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    scene.wait(10);
    for command in [Command::Pause(None), Command::Resume, Command::Cancel] {
        scene.send(command.clone()).unwrap();
        let version = scene.current().version;
        scene.send(command).unwrap();
        assert_eq!(scene.current().version, version);
    }
}

#[test]
fn a_node_cannot_be_released_while_it_drains_or_after_another_drain_took_it() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    let release = || Command::ReleaseNode("a".into());
    let first = scene.drain(json!({"timeout": "10s"}));
    assert!(matches!(scene.send(release()), Err(Rejection::WrongState(_))));
    scene.run_until(DrainState::Failed);
    let second = scene.drain(json!({}));
    assert!(matches!(scene.select(first).send(release()), Err(Rejection::NodeHeld { drain, .. }) if drain == second));
}
