//! Rolling maintenance with `--exec`.

use std::fs;

use ebbtide_sandbox::{Node, Process, Signal, wait};
use serde_json::json;

use crate::support::{
    Stage, assert_exits, ebbtide, ebbtide_drain, fleet, let_go, movable, names, newest_drain, parsed,
    wait_until_unmarked,
};

const NOTE: &str = r#"echo "$EBBTIDE_NODE" >> patched"#;

fn pool<const SIZE: usize>(stage: &Stage) -> [Node; SIZE] {
    let pool = fleet(stage, ["a"; SIZE]);
    let_go(stage, &pool);
    pool
}

fn roll(stage: &Stage, pool: &[Node], command: &str, flags: &[&str]) -> Process {
    ebbtide_drain(stage, &[&names(pool)[..], &["--on-conflict=attach", "--exec", command], flags].concat())
}

fn patched(stage: &Stage) -> Vec<String> {
    fs::read_to_string(stage.server.folder().join("patched"))
        .unwrap_or_default()
        .lines()
        .map(Into::into)
        .collect()
}

#[test]
fn a_failure_stops_the_drain_and_a_second_run_goes_on_from_there() {
    let stage = Stage::with([]);
    let pool = pool::<3>(&stage);
    let fails_on_the_second = format!(r#"[ "$EBBTIDE_NODE" != {} ] || exit 7; {NOTE}"#, pool[1].name());
    assert_exits(roll(&stage, &pool, &fails_on_the_second, &[]), 1, &["status: 7", "stays cordoned"]);
    let drain = newest_drain(&stage);
    wait::until("the drain is paused", || drain.read()["state"] == "paused");
    assert_eq!(drain.records("pause_requested")["data"]["cause"], "maintenance_failed");
    assert_eq!(pool.each_ref().map(Node::is_cordoned), [false, true, false]);

    assert_exits(roll(&stage, &pool, NOTE, &[]), 0, &["3 nodes released"]);
    assert_eq!(patched(&stage), names(&pool));
    pool.iter().for_each(wait_until_unmarked);
}

#[test]
fn a_persons_pause_after_a_failure_is_recorded_and_a_pipeline_cannot_lift_it() {
    let stage = Stage::with([]);
    assert_exits(roll(&stage, &pool::<1>(&stage), "false", &[]), 1, &["paused"]);
    let drain = newest_drain(&stage);
    assert_eq!(drain.read()["paused_by"], "maintenance");
    drain.command("pause", &json!({"reason": "incident 42"})).ok();
    drain.command("resume", &json!({"cause": "maintenance_failed"})).ok();
    assert_eq!(drain.events_of("pause_requested")[1]["data"]["reason"], "incident 42");
    assert_eq!(drain.read()["paused_by"], "person");
}

#[test]
fn a_node_that_an_earlier_drain_finished_is_patched_and_stays_cordoned() {
    let stage = Stage::with([]);
    let pool = pool::<2>(&stage);
    assert_exits(ebbtide_drain(&stage, &[pool[0].name()]), 0, &[]);
    assert_exits(roll(&stage, &pool, NOTE, &[]), 0, &[]);
    assert_eq!(patched(&stage), names(&pool));
    assert_eq!(pool.each_ref().map(Node::is_cordoned), [true, false]);

    pool[0].uncordon();
    pool.iter().for_each(wait_until_unmarked);
}

#[test]
fn commands_run_side_by_side_up_to_max_parallel() {
    let stage = Stage::with([]);
    let pool = pool::<3>(&stage);
    let cli = roll(&stage, &pool, &format!("{NOTE}; until [ -e go ]; do sleep 0.1; done"), &["--max-parallel=2"]);
    wait::until("two commands run", || patched(&stage).len() == 2);
    assert_eq!(newest_drain(&stage).phase(&pool[2]), "queued");
    stage.server.folder().write("go", "").unwrap();
    assert_exits(cli, 0, &["3 nodes released"]);
}

#[test]
fn an_interrupted_command_is_stopped_and_its_node_is_not_released() {
    let stage = Stage::with([]);
    let pool = pool::<1>(&stage);
    let mut cli = roll(&stage, &pool, &format!("trap '{NOTE}; exit' TERM; {NOTE}; while sleep 0.1; do :; done"), &[]);
    wait::until("the command runs", || patched(&stage).len() == 1);
    cli.signal(Signal::SIGTERM);
    wait::until("the command is told to stop", || patched(&stage).len() == 2);
    assert_exits(cli, 130, &["detached"]);
    assert_eq!(newest_drain(&stage).phase(&pool[0]), "done");
    assert_exits(roll(&stage, &pool, "true", &[]), 0, &["1 node released"]);
}

#[test]
fn it_does_not_attach_to_a_retiring_drain() {
    let stage = Stage::with([]);
    let node = [stage.node.clone()];
    stage.delayed_drain();
    assert_exits(roll(&stage, &node, NOTE, &[]), 2, &["rolling"]);
}

#[test]
fn the_command_does_not_run_until_a_pod_that_has_arrived_is_gone() {
    let stage = Stage::with([]);
    let pool = pool::<1>(&stage);
    assert_exits(roll(&stage, &pool, "false", &[]), 1, &[]);
    stage.run([movable("late").on(&pool[0])]);
    assert_exits(roll(&stage, &pool, NOTE, &[]), 1, &["--exec was not run", "/late", "Move these pods"]);
    assert_eq!((patched(&stage).len(), &newest_drain(&stage).read()["paused_by"]), (0, &json!("maintenance")));

    stage.finish("late");
    assert_exits(roll(&stage, &pool, NOTE, &[]), 0, &[]);
    assert_eq!(patched(&stage), names(&pool));
}

#[test]
fn a_node_that_was_released_by_hand_is_skipped_and_every_run_says_so() {
    for by_kubectl in [true, false] {
        let stage = Stage::with([]);
        let pool = pool::<2>(&stage);
        assert_exits(roll(&stage, &pool, "false", &[]), 1, &[]);
        let drain = newest_drain(&stage);
        if by_kubectl {
            pool[0].uncordon();
        } else {
            ebbtide(&stage, &format!("release {} {}", drain.id(), pool[0].name()), 0, &[]);
        }
        let missed = format!("--exec has not maintained {}\n", pool[0].name());
        assert_exits(roll(&stage, &pool, NOTE, &[]), 1, &["skipped", &missed]);
        assert_eq!(patched(&stage), [pool[1].name()]);
        let result = ebbtide(&stage, &format!("watch {} --exec true -o json", drain.id()), 1, &[&missed]);
        assert_eq!(parsed(&result)["not_maintained"], json!([pool[0].name()]));

        assert_exits(roll(&stage, &pool[..1], NOTE, &[]), 0, &[]);
    }
}

#[test]
fn a_node_that_is_uncordoned_while_its_command_runs_counts_as_maintained() {
    let stage = Stage::with([]);
    let pool = pool::<1>(&stage);
    let cli = roll(&stage, &pool, &format!("{NOTE}; until [ -e go ]; do sleep 0.1; done"), &[]);
    wait::until("the command runs", || patched(&stage).len() == 1);
    pool[0].uncordon();
    newest_drain(&stage).ends("done");
    stage.server.folder().write("go", "").unwrap();
    assert_exits(cli, 0, &["1 node released"]);
}
