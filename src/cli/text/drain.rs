//! A drain in words. Its health, its actions and its groups of blockers come from the server.

use super::{
    blockers,
    words::{about, age, capitalised, counted, sections, spaced},
};
use crate::{
    cli::terminal::output::to_the_second,
    wire::{BlockerGroup, DrainResponse, DrainStatus, HealthCode, Progress},
};

pub fn opening(drain: &DrainStatus) -> String {
    format!("drain {}: {} of the cluster {}", drain.id, counted(drain.progress.nodes.total, "node"), drain.cluster)
}

/// The state and the counts, in one line.
pub fn verdict(drain: &DrainStatus) -> String {
    let took = age(drain.requested_at, drain.ended_at);
    let word = if drain.state.has_ended() { "after" } else { "for" };
    let Progress { nodes, pods, .. } = &drain.progress;
    let nodes = [
        (nodes.queued, "queued"),
        (nodes.draining, "draining"),
        (nodes.done, "done"),
        (nodes.released, "released"),
        (nodes.gone, "gone"),
        (nodes.failed, "failed"),
        (nodes.cancelled, "cancelled"),
    ];
    let pods = [
        (pods.gone, "gone"),
        (pods.left, "left in place"),
        (pods.unconfirmed, "unconfirmed (never seen to stop)"),
        (pods.terminating, "terminating"),
        (pods.replacing, "being replaced"),
        (pods.pending, "not evicted"),
    ];
    let mut parts = vec![format!("drain {} {} {word} {took}", drain.id, drain.state)];
    parts.extend([tally("node", &nodes), tally("pod", &pods)].into_iter().flatten());
    if drain.warning_count > 0 {
        parts.push(counted(drain.warning_count, "warning"));
    }
    parts.extend(drain.error.clone());
    parts.join("; ")
}

fn tally(noun: &str, counts: &[(usize, &str)]) -> Option<String> {
    let mut counts = counts.iter().filter(|(count, _)| *count > 0);
    let first = counts.next().map(|(count, state)| format!("{} {state}", counted(*count, noun)))?;
    Some(counts.fold(first, |text, (count, state)| format!("{text}, {count} {state}")))
}

/// Whether the health only repeats the state, as `done` does.
fn health_repeats_state(drain: &DrainResponse) -> bool {
    drain.health.code.to_string() == drain.status.state.to_string()
}

/// The state, followed by the health where that says more: `running,stuck`.
pub fn state_and_health(drain: &DrainResponse) -> String {
    if health_repeats_state(drain) || drain.health.code == HealthCode::OnCourse {
        drain.status.state.to_string()
    } else {
        format!("{},{}", drain.status.state, drain.health.code)
    }
}

/// The health and the worst blocker, for under the progress bars.
pub fn headline(drain: &DrainResponse) -> String {
    let health = capitalised(&drain.health.code);
    match drain.status.blocker_groups.first() {
        Some(worst) => format!("{health}: {}", worst.message),
        None => health,
    }
}

/// What `ebbtide status` prints.
pub fn report(drain: &DrainResponse) -> Vec<String> {
    let status = &drain.status;
    let groups = |is_meant: fn(&BlockerGroup) -> bool| {
        let meant = status.blocker_groups.iter().filter(|group| is_meant(group));
        meant
            .flat_map(|group| blockers::group(group, &format!(" (for {})", age(group.since, None))))
            .collect()
    };
    let warnings = status
        .warnings
        .iter()
        .map(|warning| format!("  {}", about(warning.node.as_deref(), &warning.message)));

    let mut lines = vec![if health_repeats_state(drain) {
        verdict(status)
    } else {
        format!("{}: {}", capitalised(&drain.health.code), verdict(status))
    }];
    lines.extend(sections([
        ("Stuck until somebody acts", groups(|group| group.hopeless)),
        ("Blocked", groups(|group| !group.hopeless && !group.routine)),
        ("Routine waits", groups(|group| !group.hopeless && group.routine)),
        ("Warnings", warnings.collect()),
    ]));
    let unlisted = status.blocker_group_count.saturating_sub(status.blocker_groups.len());
    if unlisted > 0 {
        lines.extend([String::new(), format!("More waits, not listed: {unlisted}. --nodes shows each node's first.")]);
    }
    let time = to_the_second(status.requested_at);
    let why = drain.request.reason.as_deref().unwrap_or("no reason given");
    lines.extend([String::new(), format!("Requested by {} at {time} in {}: {why}", status.requester, status.cluster)]);
    if !drain.actions.is_empty() {
        lines.push(format!("You can: {}", drain.actions.iter().map(spaced).collect::<Vec<_>>().join(", ")));
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::wire::{
        Blocker,
        samples::{blocker, running},
    };

    fn held_by(budget: &str, node: usize) -> Blocker {
        Blocker {
            subject: Some(budget.into()),
            node: Some(format!("n{node}").into()),
            message: format!("{budget} holds pod-{node}"),
            ..blocker("budget_exhausted", json!({}))
        }
    }

    fn sent(blockers: &[Blocker], health: &str, actions: Value) -> DrainResponse {
        let mut drain = json!(running(blockers));
        drain["health"] = json!({"code": health, "since": null, "needs_attention": false});
        drain["actions"] = actions;
        from_value(drain).unwrap()
    }

    #[test]
    fn a_cause_that_holds_many_nodes_is_shown_once_with_its_nodes() {
        let blockers: Vec<_> = (0..51).map(|node| held_by(if node == 1 { "db" } else { "web" }, node)).collect();
        let lines = report(&sent(&blockers, "blocked", json!([])));
        let without_age = lines[2..8].iter().filter_map(|line| line.split(" (for ").next());
        let expected = [
            "Blocked:",
            "  n0: web holds pod-0",
            "    also on 49 nodes: n2, n3, n4, n5, n6 and 44 more; 50 pods in all",
            "    remedy: wait",
            "  n1: db holds pod-1",
            "    remedy: wait",
        ];
        assert_eq!((without_age.collect::<Vec<_>>(), lines.len()), (expected.to_vec(), 10));
    }

    #[test]
    fn the_servers_health_is_shown_by_its_name_even_if_it_is_of_a_later_release() {
        for (code, in_status, in_list) in [
            ("on_course", "On course: drain ", "running"),
            ("no_progress", "No progress: drain ", "running,no_progress"),
            ("outside_window", "Outside window: drain ", "running,outside_window"),
            ("running", "drain ", "running"),
        ] {
            let drain = sent(&[], code, json!([]));
            assert!(report(&drain)[0].starts_with(in_status), "{code}");
            assert_eq!(state_and_health(&drain), in_list);
        }
    }

    #[test]
    fn the_verdict_counts_the_pods_that_were_never_seen_to_stop() {
        let mut drain = running(&[]).status;
        (drain.progress.pods.gone, drain.progress.pods.unconfirmed) = (3, 2);
        assert!(verdict(&drain).contains("3 pods gone, 2 unconfirmed (never seen to stop)"));
    }

    #[test]
    fn the_servers_actions_are_listed_even_if_they_are_of_a_later_release() {
        let lines = report(&sent(&[], "on_course", json!(["pause", "hurry_up"])));
        assert_eq!(lines.last().unwrap(), "You can: pause, hurry up");
    }

    #[test]
    fn the_waits_that_the_server_left_out_are_counted() {
        let mut drain = sent(&[held_by("web", 0), held_by("db", 1)], "blocked", json!([]));
        for (count, expected) in [(2, None), (30, Some("28. --nodes shows each node's first."))] {
            drain.status.blocker_group_count = count;
            assert_eq!(report(&drain).iter().find_map(|line| line.strip_prefix("More waits, not listed: ")), expected);
        }
    }
}
