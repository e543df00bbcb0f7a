//! The dashboard in headless Chromium. Each test builds a scene, and names a visit in `tests/browser/visits.js`.

use ebbtide_sandbox::{App, text, tools};
use serde_json::json;

use crate::support::{DELAY, Stage, Visit, assert_mentions, column, db, wait_until_unmarked};

#[test]
fn only_a_right_token_signs_in_and_it_lasts_until_signing_out() {
    Visit::start(&Stage::with([]), "signInAndOut", &[]).succeeds();
}

#[test]
fn the_list_puts_a_blocked_drain_before_a_newer_one_and_can_be_filtered() {
    let stage = Stage::with([]);
    stage.delayed_drain();
    stage.drain_with(json!({"nodes": [stage.spare.name()]})).ends("done");
    Visit::start(&stage, "filterTheList", &[stage.node.name(), stage.spare.name()]).succeeds();
}

#[test]
fn an_open_page_follows_the_drain_to_its_end() {
    let stage = Stage::with([db(2)]);
    stage.delayed_drain();
    let mut visit = Visit::start(&stage, "watchToTheEnd", &[stage.node.name()]);
    visit.wait_for_cue("watching");
    stage.end_delay();
    visit.succeeds();
}

#[test]
fn a_drain_is_planned_started_once_and_released() {
    let stage = Stage::with([db(1)]);
    Visit::start(&stage, "planStartAndRelease", &[stage.node.name()]).succeeds();

    let drains = stage.server.api().list("/v1/drains", 10);
    assert_eq!(column(drains.iter().map(|drain| &drain["request"]), "reason"), ["new kernel"]);
    stage.assert_empty();
    wait_until_unmarked(&stage.node);
}

#[test]
fn the_form_offers_each_field_of_the_request_with_its_default() {
    let stage = Stage::with([]);
    Visit::start(&stage, "setAnyField", &[stage.node.name()]).succeeds();
}

#[test]
fn a_health_an_action_and_a_blocker_of_a_later_release_are_shown_by_name() {
    let stage = Stage::with([]);
    stage.delayed_drain();
    Visit::start(&stage, "readALaterRelease", &[stage.node.name()]).succeeds();
}

#[test]
fn the_keyboard_alone_pauses_resumes_and_cancels_each_after_a_confirmation() {
    let stage = Stage::with([db(1)]);
    let drain = stage.delayed_drain();
    Visit::start(&stage, "steerByKeyboard", &[stage.node.name()]).succeeds();

    drain.ends("cancelled");
    assert_mentions(&json!(drain.events()), &["lunch", "back", "wrong pool"]);
    stage.assert_untouched("db");
}

#[test]
fn a_viewer_is_offered_no_command() {
    let stage = Stage::with([]);
    stage.delayed_drain();
    let token = stage.server.api().post("/v1/tokens", &json!({"name": "wall", "role": "viewer"})).ok();
    Visit::start(&stage, "lookAsViewer", &[stage.node.name(), stage.spare.name(), &text(&token["secret"])]).succeeds();
}

#[test]
fn markup_in_a_reason_or_a_label_stays_text() {
    let markup = r#""><img src=x onerror=alert(1)><script>alert(2)</script>"#;
    let stage = Stage::with([]);
    stage.node.annotate(DELAY, markup);
    stage
        .drain_with(json!({"reason": markup, "labels": {"ticket": markup}}))
        .is_blocked_by("delay_annotation", &[]);
    Visit::start(&stage, "readMarkup", &[stage.node.name(), markup]).succeeds();
}

#[test]
fn the_page_says_when_the_server_is_gone_and_recovers_by_itself() {
    let mut stage = Stage::with([]);
    stage.delayed_drain();
    let mut visit = Visit::start(&stage, "loseTheServer", &[stage.node.name()]);
    visit.wait_for_cue("watching");
    stage.server.kill();
    visit.wait_for_cue("disconnected");
    stage.start();
    visit.succeeds();
}

#[test]
fn no_page_scrolls_sideways_on_a_phone() {
    let stage = Stage::with([db(1)]);
    stage.node.annotate(DELAY, "");
    stage
        .drain_with(json!({"reason": "unbroken".repeat(20)}))
        .is_blocked_by("delay_annotation", &[]);
    Visit::start(&stage, "useAPhone", &[stage.node.name(), stage.spare.name()]).succeeds();
}

/// `phrases` say what is stuck, why, and what would free it.
#[track_caller]
fn assert_clear_at_a_glance(stage: &Stage, verdict: &str, phrases: &[&str]) {
    Visit::start(stage, "readTheFirstScreen", &[&[stage.node.name(), verdict], phrases].concat()).succeeds();
    let status = tools::run(&mut stage.server.cli(&["status"])).unwrap();
    assert_mentions(&status.lines().take(24).collect::<Vec<_>>().join("\n"), phrases);
}

#[test]
fn a_budget_that_can_never_allow_is_clear_at_a_glance() {
    let stage = Stage::with([db(1)]);
    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    stage.drain().is_blocked_by("budget_never_allows", &[]);
    assert_clear_at_a_glance(&stage, "Stuck", &["frozen allows no eviction", "db-0", "Relax the budget"]);
}

#[test]
fn a_replacement_with_no_room_is_clear_at_a_glance() {
    // The scheduler's message grows with each kind of node that other tests have at the moment.
    let stage = Stage::on_own_cluster([App::deployment("web", 1).cpu("20")]);
    stage.run([App::pod("hog").cpu("20").on(&stage.spare)]);
    stage.drain().is_blocked_by("replacement_pending", &["Insufficient cpu"]);
    assert_clear_at_a_glance(&stage, "Blocked", &["web", "Insufficient cpu", "add capacity"]);
}

#[test]
fn a_forgotten_delay_annotation_is_clear_at_a_glance() {
    let stage = Stage::with([db(1)]);
    stage.delayed_drain();
    assert_clear_at_a_glance(&stage, "Blocked", &[DELAY, "remove it if it was forgotten"]);
}

#[test]
fn a_node_that_matches_only_after_the_plan_is_not_drained() {
    let stage = Stage::with([]);
    let late = stage.add_node("late");
    stage.node.set_label("pool", "old");
    let mut visit = Visit::start(&stage, "startWhatWasPlanned", &[&format!("{},pool=old", stage.selector())]);
    visit.wait_for_cue("confirming");
    late.set_label("pool", "old");
    visit.succeeds();
    assert!(stage.node.is_cordoned() && !late.is_cordoned());
}
