//! Which commands a drain takes in which state.

use crate::{
    access::Role,
    drain::{
        PausedBy,
        command::{Command, Rejection},
        event::PauseCause,
    },
    scenario::*,
};

#[test]
fn a_repeated_command_records_nothing() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    scene.wait(10);
    for command in [Command::Pause(None), Command::Resume(None, Role::Operator), Command::Cancel] {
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

#[test]
fn a_pipeline_lifts_its_own_pause_unless_a_person_has_paused_the_drain_too() {
    let cause = Some(PauseCause::MaintenanceFailed);
    let (pause, resume) = (Command::Pause(cause), Command::Resume(cause, Role::Operator));
    for (pauses, expected) in [
        (vec![pause.clone()], DrainState::Running),
        (vec![pause.clone(), Command::Pause(None)], DrainState::Paused),
        (vec![Command::Pause(None), pause], DrainState::Paused),
    ] {
        let mut scene = Scenario::with_busy_nodes(&["a"]);
        scene.drain(json!({}));
        for command in pauses {
            scene.send(command).unwrap();
        }
        scene.send(resume.clone()).unwrap();
        assert_eq!(scene.state(), expected);
    }
}

#[test]
fn a_persons_pause_after_a_timeout_is_recorded_once() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({"timeout": "10s", "on_timeout": "pause"}));
    scene.run_until(DrainState::Paused);
    assert_eq!(scene.current().paused_by, Some(PausedBy::Timeout));
    scene.pause();
    scene.pause();
    assert_eq!(times!(scene, DrainEvent::PauseRequested { .. }), [10.0]);
}
