//! The API's answers can be rebuilt from the events alone, also from events that earlier releases stored.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
};

use ebbtide_sandbox::{App, Drain, Hold, text, tools, wait};
use serde_json::{Value, json};

use crate::support::{DELAY, Stage, assert_mentions, db, link_to_cluster, movable, problem, surging_drain, web};

const STORED: &str = "events (position, drain, seq, time, type, format, actor, requester, cluster, node, namespace, \
                      pod, pod_uid, data)";
const EMPTY: &str = "TRUNCATE drains, drain_nodes, drain_pods";
const CORRUPT: &str = "UPDATE drains SET state = 'queued', active = true, requester = 'nobody', status = '{}', request = '[]',
                       concerns = '[]';
     UPDATE drain_nodes SET held = true, name = name || '-not', view = '{}';
     UPDATE drain_pods SET key = key || '-not', view = '{}';
     INSERT INTO drains SELECT gen_random_uuid(), cluster, requester, requested_at, state, active, open, version, labels,
                               NULL, NULL, request, status, concerns FROM drains";

#[track_caller]
fn rebuild(stage: &Stage) -> String {
    tools::run(&mut stage.server.cli(&["admin", "rebuild"])).unwrap()
}

/// What the API says of each drain, by its id.
fn answers(stage: &Stage) -> Value {
    let of_drain = |listed: &Value| {
        let drain = Drain::new(stage.server.api(), listed);
        (drain.id().to_owned(), json!({"drain": drain.read(), "nodes": drain.nodes(), "pods": drain.pods()}))
    };
    json!(
        stage
            .server
            .api()
            .list("/v1/drains", 100)
            .iter()
            .map(of_drain)
            .collect::<BTreeMap<_, _>>()
    )
}

fn fixture_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn fixtures() -> Vec<PathBuf> {
    let files = fs::read_dir(fixture_folder()).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|extension| extension == "tsv"))
        .collect()
}

/// With `RECORD_FIXTURES` set, this also keeps the history as the fixture `name`, unless there is one already.
#[track_caller]
fn assert_rebuilds_the_same(stage: &Stage, name: &str) {
    wait::until("no drain has work left", || {
        stage.database.query("SELECT id FROM drains WHERE open").unwrap().is_empty()
    });
    let before = answers(stage);
    for damage in [EMPTY, CORRUPT] {
        stage.database.query(damage).unwrap();
        rebuild(stage);
        assert_eq!(answers(stage), before);
    }
    let file = fixture_folder().join(format!("{name}.tsv"));
    if env::var_os("RECORD_FIXTURES").is_some() && !file.exists() {
        fs::write(&file, stage.database.query(&format!("COPY {STORED} TO STDOUT")).unwrap() + "\n").unwrap();
        fs::write(file.with_extension("json"), format!("{before:#}\n")).unwrap();
    }
}

#[track_caller]
fn command(drain: &Drain, path: &str) {
    drain.command(path, &json!({"reason": "for the \"record\"\n"})).ok();
}

#[track_caller]
fn amend(stage: &Stage, drain: &Drain, changes: Value) {
    stage.server.api().patch(&format!("/v1/drains/{}", drain.id()), &changes).ok();
}

#[test]
fn a_drain_that_was_steered_by_hand_is_rebuilt() {
    let stage = Stage::with([db(2), App::pod("stuck").pod_spec(json!({"terminationGracePeriodSeconds": 1}))]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 0}));
    stage.node.annotate(DELAY, "");
    let drain = stage.drain_with(json!({"delay_timeout": "1s", "pods": {"unreplicated": "wait"}}));
    drain.records("eviction_refused");
    stage.end_delay();
    stage.node.uncordon();
    drain.records("cordon_restored");
    command(&drain, "pause");
    drain.records("paused");
    amend(&stage, &drain, json!({"stuck_timeout": "1s"}));
    command(&drain, "resume");
    stage.hold(Hold::Stop, "stuck");
    stage.api().delete(&stage.path("pods/stuck")).ok();
    for (pod, verb) in stage.pods("db").iter().zip(["skip", "force"]) {
        command(&drain, &format!("pods/{}/{verb}", pod.uid));
    }
    drain.ends("done");

    let later = stage.drain_with(json!({"pod_selector": "app=none", "stuck_timeout": "1s"}));
    later.ends("done");
    command(&later, "release");
    assert_rebuilds_the_same(&stage, "steering");
}

#[test]
fn drains_that_replaced_first_are_rebuilt() {
    let stage = Stage::with([web(1)]);
    let (cancelled, _) = surging_drain(&stage, json!({}));
    command(&cancelled, "cancel");
    cancelled.ends("cancelled");
    stage.remove_hold(Hold::Start, "web");
    stage.limit_pods(1);
    stage.drain().ends("done");
    assert_rebuilds_the_same(&stage, "replace-first");
}

#[test]
fn drains_that_reserved_capacity_are_rebuilt() {
    let mut stage = Stage::unstarted([]);
    let home = stage.add_placeholder_namespace();
    stage.server.set("EBBTIDE_PLACEHOLDER_NAMESPACE", home.name());
    stage.start();
    stage.run([db(2).cpu("20")]);
    let patient = stage.drain_with(json!({"nodes": [stage.spare.name()], "reserve_capacity": true}));
    patient.is_blocked_by("capacity_pending", &[]);
    stage.drain_with(json!({"reserve_capacity": true, "capacity_timeout": "1s"})).ends("done");
    stage.add_node("b");
    stage.add_node("c");
    patient.ends("done");
    assert_rebuilds_the_same(&stage, "capacity");
}

#[test]
fn a_rolling_drain_that_ran_out_of_time_is_rebuilt() {
    let stage = Stage::with([movable("slow")]);
    let (first, last) = (stage.add_node("first"), stage.add_node("last"));
    stage.hold(Hold::Stop, "slow");
    let nodes = [first.name(), stage.node.name(), last.name()];
    let drain = stage.drain_with(json!({"nodes": nodes, "mode": "rolling", "on_timeout": "pause"}));
    drain.reaches(&first, "done");
    command(&drain, &format!("nodes/{}/release", first.name()));
    drain.records("eviction_accepted");
    amend(&stage, &drain, json!({"timeout": "2s"}));
    drain.records("paused");
    amend(&stage, &drain, json!({"on_timeout": "fail"}));
    command(&drain, "resume");
    drain.ends("failed");
    assert_rebuilds_the_same(&stage, "rolling");
}

#[test]
fn a_drain_that_lost_its_cluster_for_a_while_is_rebuilt() {
    let mut stage = Stage::unstarted([]);
    let link = link_to_cluster(&mut stage);
    stage.start();
    let drain = stage.delayed_drain();
    link.cut();
    drain.is_blocked_by("cluster_unreachable", &[]);
    link.restore();
    drain.records("drain_unblocked");
    stage.end_delay();
    drain.ends("done");
    assert_rebuilds_the_same(&stage, "outage");
}

#[test]
fn a_drain_whose_projections_were_emptied_midway_goes_on_after_a_rebuild() {
    let stage = Stage::with([db(2)]);
    stage.node.annotate(DELAY, "");
    let create = || {
        stage
            .server
            .api()
            .post("/v1/drains", &stage.request(json!({})))
            .header("Idempotency-Key", "job")
    };
    let drain = Drain::new(stage.server.api(), &create().ok());
    drain.is_blocked_by("delay_annotation", &[]);
    let before = answers(&stage);
    stage.database.query(EMPTY).unwrap();
    assert_eq!(rebuild(&stage), "Rebuilt 1 drain.");

    assert_eq!(answers(&stage), before);
    assert_eq!(create().ok()["id"], drain.id());
    problem(stage.ask(json!({})), 409, "node_held");
    stage.end_delay();
    drain.ends("done");
    stage.assert_history_is_whole(&drain);
}

#[test]
fn rebuilds_that_race_with_a_drain_and_each_other_lose_nothing() {
    let stage = Stage::with([db(6)]);
    stage.add_budget("db", "db", json!({"maxUnavailable": 1}));
    let drain = stage.drain();
    let keep_rebuilding = || {
        wait::until("the drain has emptied the node", || {
            stage.database.query(EMPTY).ok();
            stage.server.api().post("/v1/admin/rebuild", &json!({})).ok();
            stage.node.pods().is_empty()
        });
    };
    std::thread::scope(|scope| {
        scope.spawn(keep_rebuilding);
        scope.spawn(keep_rebuilding);
    });
    rebuild(&stage);

    drain.ends("done");
    stage.assert_history_is_whole(&drain);
    assert_eq!(stage.fewest_serving("db"), 5);
    let before = answers(&stage);
    rebuild(&stage);
    assert_eq!(answers(&stage), before);
}

#[test]
fn a_history_that_cannot_be_read_is_named_and_the_others_are_rebuilt() {
    let stage = Stage::with([]);
    let unreadable = "00000000-0000-7000-8000-000000000000";
    let row = format!("0, '{unreadable}', 1, now(), 'unheard_of', 1, '', '', '', NULL, NULL, NULL, NULL, '{{}}'");
    stage.database.query(&format!("INSERT INTO {STORED} VALUES ({row})")).unwrap();
    let drain = stage.drain();
    drain.ends("done");
    stage.database.query(EMPTY).unwrap();

    let refusal = tools::run(&mut stage.server.cli(&["admin", "rebuild"])).unwrap_err();
    assert_mentions(&refusal, &[unreadable, "unheard_of"]);
    assert_eq!(drain.read()["state"], "done");
}

/// A later release may add fields to an answer, and change nothing else.
#[track_caller]
fn assert_includes(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields
                .iter()
                .for_each(|(name, then)| assert_includes(&now[name], then, &format!("{path}.{name}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_includes(now, then, &format!("{path}[]")));
        }
        _ => assert_eq!(now, then, "at {path}"),
    }
}

#[test]
fn the_stored_events_of_every_fixture_give_the_answers_that_they_gave_then() {
    for file in fixtures() {
        let stage = Stage::with([]);
        stage.database.query(&format!("\\copy {STORED} FROM '{}'", file.display())).unwrap();
        rebuild(&stage);

        let then: Value = serde_json::from_slice(&fs::read(file.with_extension("json")).unwrap()).unwrap();
        assert_includes(&answers(&stage), &then, &file.display().to_string());
        let drains = stage.server.api().list("/v1/drains", 100);
        let events: usize = drains.iter().map(|drain| Drain::new(stage.server.api(), drain).events().len()).sum();
        assert_eq!(events, fs::read_to_string(&file).unwrap().lines().count());
    }
}

#[test]
fn every_event_type_of_the_openapi_document_is_in_a_fixture() {
    let document = Stage::with([]).server.api().get("/openapi.json").ok();
    let variants = |schema: &str| document["components"]["schemas"][schema]["oneOf"].as_array().unwrap().iter();
    let variants = ["DrainEvent", "NodeEvent", "PodEvent"].into_iter().flat_map(variants);
    let declared: BTreeSet<_> = variants.map(|variant| text(&variant["properties"]["type"]["enum"][0])).collect();

    let rows: String = fixtures().iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let stored: BTreeSet<_> = rows.lines().filter_map(|row| row.split('\t').nth(4)).map(str::to_owned).collect();
    let unmatched: Vec<_> = declared.symmetric_difference(&stored).collect();
    assert!(unmatched.is_empty(), "{unmatched:?} are not in both; see tests/fixtures/README.md");
}
