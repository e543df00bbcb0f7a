//! `POST /v1/plans` and `ebbtide plan`: what a drain would do.

use std::collections::BTreeSet;

use ebbtide_sandbox::{App, text, wait};
use serde_json::{Value, json};

use crate::support::{Stage, assert_mentions, column, db, movable, problem};

fn items<'a>(plan: &'a Value, list: &str) -> &'a [Value] {
    plan[list].as_array().expect("a list")
}

/// The values of `fields` for each item.
fn rows(items: &[Value], fields: &[&str]) -> BTreeSet<String> {
    items
        .iter()
        .map(|item| fields.iter().map(|field| &item[field]).cloned().collect::<Value>().to_string())
        .collect()
}

fn lone_and_recreated(name: &str) -> App {
    App::deployment(name, 1).spec(json!({"strategy": {"type": "Recreate"}}))
}

#[track_caller]
fn ebbtide_plan(stage: &Stage, flags: &[&str], code: i32) -> String {
    let output = stage.server.cli(&[&["plan", stage.node.name()], flags].concat()).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_plan_changes_nothing() {
    let stage = Stage::with([db(2), App::deployment("web", 1)]);
    assert_eq!(stage.plan(json!({"reserve_capacity": true}))["can_finish"], true);
    assert!(stage.account.writes().is_empty(), "{:?}", stage.account.writes());
    assert!(stage.server.api().list("/v1/drains", 10).is_empty());
}

#[test]
fn a_plan_and_a_drain_both_judge_a_pod_by_its_controllers_template() {
    let stage = Stage::with([]);
    let pinned = json!({"nodeName": stage.node.name(), "volumes": [{"name": "data", "emptyDir": {}}]});
    stage.place([App::deployment("agent", 1).pod_spec(pinned)]);
    let options = json!({"pods": {"tolerating": "leave"}});
    assert_eq!(stage.plan(options.clone())["accepted"], true);
    stage.drain_with(options).ends("done");
}

#[test]
fn a_plan_agrees_with_the_drain_that_follows() {
    let apps = [db(3), App::deployment("api", 1), App::deployment("web", 2), lone_and_recreated("legacy")];
    let stage = Stage::with(apps.into_iter().chain([App::daemon_set("agent"), movable("once")]));
    stage.add_budget("web", "web", json!({"maxUnavailable": 2}));
    let options = json!({"pod_selector": "app!=web"});
    let plan = stage.plan(options.clone());
    assert_eq!((&plan["accepted"], &plan["can_finish"], &plan["rounds"]), (&json!(true), &json!(true), &json!(3)));
    let drain = stage.drain_with(options);
    drain.ends("done");

    let fields = ["uid", "node", "action", "reason", "critical"];
    assert_eq!(rows(items(&plan, "pods"), &fields), rows(&drain.pods(), &fields));
    let pods_in = |kind| {
        drain
            .events_of(kind)
            .iter()
            .map(|event| text(&event["pod"]["uid"]))
            .collect::<BTreeSet<_>>()
    };
    let (detached, evicted) = (pods_in("detach_requested"), pods_in("eviction_accepted"));
    assert_eq!((detached.len(), evicted.len()), (1, 6));
    for pod in items(&plan, "pods") {
        let uid = text(&pod["uid"]);
        let method = detached
            .contains(&uid)
            .then_some("replace_first")
            .or(evicted.contains(&uid).then_some("evict"));
        assert_eq!(pod["method"].as_str(), method, "{pod}");
    }
    stage.catch_up();
    let down: BTreeSet<_> = stage
        .apps()
        .into_iter()
        .map(|app| app.0)
        .filter(|app| stage.fewest_serving(app) == 0)
        .collect();
    let name = |outage: &Value| text(outage["workload"].get("name").unwrap_or(&outage["pod"]["name"]));
    assert_eq!(items(&plan, "downtime").iter().map(name).collect::<BTreeSet<_>>(), down);
    assert_eq!(down, ["legacy".into(), "once".into()].into());
}

#[test]
fn what_a_plan_says_can_never_finish_is_what_blocks_the_drain() {
    let stage = Stage::with([db(1), App::stateful_set("queue", 1), App::deployment("web", 2)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    for name in ["one", "two"] {
        stage.add_budget(name, "queue", json!({"maxUnavailable": 1}));
    }
    let plan = stage.plan(json!({}));
    assert_eq!(plan["can_finish"], false);
    assert_eq!(column(items(&plan, "blockers"), "code"), ["budget_never_allows", "overlapping_budgets"]);
    assert_eq!(
        (&plan["budgets"][0]["can_go"], &plan["budgets"][0]["blocking_pod"]["name"]),
        (&json!(false), &json!("db-0"))
    );

    let drain = stage.drain();
    let fields = ["code", "node", "pods", "hopeless"];
    wait::until("the drain has the plan's blockers and no others", || {
        rows(items(&drain.read(), "blockers"), &fields) == rows(items(&plan, "blockers"), &fields)
    });
    wait::until("only the blocked pods remain", || stage.node.pods() == ["db-0", "queue-0"]);
}

#[test]
fn a_plan_names_the_pods_that_fit_nowhere() {
    let stage = Stage::with([db(2).cpu("12")]);
    assert_eq!(stage.plan(json!({}))["capacity"]["fits"], true);
    stage.run([App::pod("filler").cpu("12").on(&stage.spare)]);
    let capacity = stage.plan(json!({}))["capacity"].take();
    assert_eq!((&capacity["fits"], items(&capacity, "homeless").len()), (&json!(false), 1));
}

#[test]
fn a_plan_lists_the_pods_for_which_the_drain_is_refused() {
    let stage = Stage::with([App::pod("bare"), db(1)]);
    let plan = stage.plan(json!({}));
    assert_eq!(plan["accepted"], false);
    assert_eq!(plan["refused"], problem(stage.ask(json!({})), 422, "pods_refused")["pods"]);
    problem(stage.server.api().post("/v1/plans", &json!({"nodes": ["absent"]})).send(), 422, "unknown_node");
}

#[test]
fn the_command_gives_the_verdict_first_and_exits_with_it() {
    let stage = Stage::with([App::pod("bare"), db(1), App::deployment("web", 1)]);
    let said = ebbtide_plan(&stage, &[], 3);
    assert!(said.starts_with("The drain of 1 node would be refused"), "{said}");
    assert_mentions(&said, &["--unreplicated=evict", "Downtime:", "StatefulSet", "replace first", "round 1"]);
    assert_mentions(&ebbtide_plan(&stage, &["--unreplicated", "leave"], 0), &["can finish"]);

    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    let said = ebbtide_plan(&stage, &["--unreplicated=leave"], 1);
    assert_mentions(&said, &["cannot finish", "Can never finish:", "db-0 can never go", "remedy:"]);
    let said = ebbtide_plan(&stage, &["--unreplicated=leave", "--replace-first=never", "-o", "json"], 1);
    assert_eq!(said.parse::<Value>().unwrap()["pods"][2]["not_replaced_first"], "switched_off");
}

#[test]
fn a_plan_shows_the_drain_in_its_way_unless_it_would_attach_or_take_over() {
    let stage = Stage::with([]);
    let holder = stage.delayed_drain();
    let plan = |on_conflict: &str| stage.plan(json!({"on_conflict": on_conflict}));
    let refused = plan("fail");
    assert_eq!((&refused["accepted"], &refused["blockers"][0]["code"]), (&json!(false), &json!("nodes_held")));
    assert_eq!(refused["blockers"][0]["cause"], json!({"drain": holder.id(), "nodes": [stage.node.name()]}));
    let printed = stage.server.cli(&["plan", stage.node.name()]).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&printed.stdout), &["Held by other drains", holder.id()]);
    for on_conflict in ["attach", "take_over"] {
        assert_eq!(plan(on_conflict)["accepted"], true);
    }
    stage.end_delay();
    holder.ends("done");
    assert_eq!(plan("fail")["accepted"], true);
}
