//! A selector on the dashboard's page for plans.

use crate::{dashboard::Visit, stage::Stage};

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
