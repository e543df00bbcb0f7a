//! Two installations on one cluster.

use crate::scenario::*;

#[test]
fn an_installation_leaves_the_detached_pods_placeholders_and_marks_of_another_alone() {
    let apps = [App::deployment("web", 1).slow_to_start(), App::stateful_set("db", 1).cores(40)];
    let mut scene = Scenario::with(apps);
    scene.drain(json!({}));
    scene.wait(5);
    let writes = scene.writes().len();
    scene.switch_installation();
    scene.wait(60);
    assert_eq!((scene.writes().len(), scene.detached().len(), scene.placeholders().len()), (writes, 1, 1));
}

#[test]
fn a_node_that_another_installation_marked_first_fails_untouched_unless_it_is_taken_over() {
    let mut scene = Scenario::with_busy_nodes(&["a"]);
    scene.drain(json!({}));
    let marks = scene.marks("a").clone();
    scene.switch_installation();
    scene.drain(json!({"on_failure": "uncordon"}));
    scene.run_until(DrainState::Failed);
    assert_mentions(scene.error(), &["another installation"]);
    assert_eq!(*scene.marks("a"), marks);

    let taker = scene.drain(json!({"on_conflict": "take_over"}));
    assert!(scene.marks("a").is_cordoned_by(taker));
    scene.cancel();
    scene.run_until(DrainState::Cancelled);
    assert_eq!(*scene.marks("a"), marks);
}
