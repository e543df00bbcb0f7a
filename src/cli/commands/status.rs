//! `ebbtide list` and `ebbtide status`.

use std::num::NonZeroUsize;

use jiff::Timestamp;

use crate::{
    cli::{
        exit::{Exit, Failure},
        input::{
            names::node_name,
            period::Period,
            values::{named, pair, trimmed},
        },
        server::{connection::Connection, lookup},
        terminal::{
            Screen,
            output::{Output, Table, or_dash, to_the_second},
        },
        text::narration::{about, age, by_cause, verdict},
    },
    wire::{Blocker, DrainQuery, DrainState, DrainStatus, DrainView, Duration, NodeName, NodeView},
};

/// Routine waits that lead nowhere for this long are no longer routine.
const PATIENCE: Duration = Duration::seconds(120);

#[derive(clap::Args)]
pub struct List {
    /// queued, running, paused, done, failed or cancelled
    #[arg(long, value_parser = named::<DrainState>)]
    state: Option<DrainState>,

    /// Only this cluster's
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// Only those with this node
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    node: Option<NodeName>,

    /// Only those that this actor asked for
    #[arg(long, value_name = "ACTOR")]
    requester: Option<String>,

    /// Only those with this label
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    label: Option<(String, String)>,

    /// The most drains to show
    #[arg(long, value_name = "COUNT", default_value = "50")]
    limit: NonZeroUsize,

    #[command(flatten)]
    period: Period,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Status {
    /// The drain's id, or its start or end [default: the newest drain]
    drain: Option<String>,

    /// List the nodes instead
    #[arg(long)]
    nodes: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    connection: Connection,
}

pub async fn list(arguments: List, screen: &Screen) -> Result<Exit, Failure> {
    let (since, until) = arguments.period.bounds()?;
    let filter = DrainQuery {
        state: arguments.state,
        cluster: trimmed(arguments.cluster),
        node: arguments.node,
        requester: trimmed(arguments.requester),
        label: arguments.label.map(|(key, value)| format!("{key}={value}")),
        since,
        until,
        ..DrainQuery::default()
    };
    let most = arguments.limit.get();
    let mut drains = arguments.connection.open(screen).await?.drains(filter, most.saturating_add(1)).await?;
    if drains.len() > most {
        drains.truncate(most);
        screen.note("There are older drains: see --limit.");
    }
    let headings = ["ID", "STATE", "CLUSTER", "NODES", "PODS", "REQUESTED", "BY", "REASON"];
    arguments
        .output
        .show(screen, &drains, || Table::whole(headings, drains.iter().map(drain_row)));
    Ok(Exit::Done)
}

fn drain_row(DrainView { status, request }: &DrainView) -> [String; 8] {
    let (nodes, pods) = (&status.progress.nodes, &status.progress.pods);
    let is_blocked = status.state == DrainState::Running && status.blockers.iter().any(|blocker| !blocker.routine);
    [
        lookup::short(status.id),
        format!("{}{}", status.state, if is_blocked { ",blocked" } else { "" }),
        status.cluster.to_string(),
        format!("{}/{}", nodes.done + nodes.released + nodes.gone, nodes.total),
        format!("{}/{}", pods.gone, pods.total.saturating_sub(pods.left)),
        to_the_second(status.requested_at),
        status.requester.to_string(),
        or_dash(request.reason.as_ref()),
    ]
}

pub async fn show(arguments: Status, screen: &Screen) -> Result<Exit, Failure> {
    let client = arguments.connection.open(screen).await?;
    let id = lookup::drain_or_newest(&client, arguments.drain.as_deref()).await?;
    if arguments.nodes {
        let (nodes, headings) = (client.nodes(id).await?, ["NODE", "PHASE", "PODS", "NOTE"]);
        arguments
            .output
            .show(screen, &nodes, || Table::whole(headings, nodes.iter().map(node_row)));
    } else {
        let drain = client.drain(id, None).await?;
        arguments.output.show(screen, &drain, || report(&drain));
    }
    Ok(Exit::Done)
}

fn node_row(node: &NodeView) -> [String; 4] {
    let pods = format!("{}/{}", node.pods.gone, node.pods.total.saturating_sub(node.pods.left));
    let note = node.error.as_ref().or(node.blockers.first().map(|blocker| &blocker.message));
    [node.name.to_string(), node.phase.to_string(), pods, or_dash(note)]
}

fn report(DrainView { status, request }: &DrainView) -> Vec<String> {
    let of_kind = |is_meant: fn(&Blocker) -> bool| {
        by_cause(status.blockers.iter().filter(|it| is_meant(it)), |it| format!(" (for {})", age(it.since, None)))
    };
    let warnings = status.warnings.iter().map(|it| format!("  {}", about(it.node.as_deref(), &it.message)));
    let sections: [(_, Vec<_>); 4] = [
        ("Stuck until somebody acts", of_kind(|it| it.hopeless)),
        ("Blocked", of_kind(|it| !it.hopeless && !it.routine)),
        ("Routine waits", of_kind(|it| !it.hopeless && it.routine)),
        ("Warnings", warnings.collect()),
    ];
    let mut lines = vec![format!("{}{}", outlook(status), verdict(status))];
    for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        lines.extend([String::new(), format!("{heading}:")].into_iter().chain(body));
    }
    let unlisted = status.blocker_counts.values().sum::<usize>().saturating_sub(status.blockers.len());
    if unlisted > 0 {
        lines.extend([String::new(), format!("More waits, not listed: {unlisted}. --nodes shows each node's first.")]);
    }
    let (time, why) = (to_the_second(status.requested_at), request.reason.as_deref().unwrap_or("no reason given"));
    lines.extend([String::new(), format!("Requested by {} at {time} in {}: {why}", status.requester, status.cluster)]);
    lines
}

fn outlook(drain: &DrainStatus) -> &'static str {
    match drain.state.known() {
        Some(DrainState::Queued | DrainState::Running) if drain.blockers.iter().any(|it| it.hopeless) => "Stuck: ",
        Some(DrainState::Queued | DrainState::Running) if drain.blockers.iter().any(|it| !it.routine) => "Blocked: ",
        Some(DrainState::Running) if drain.stuck_since().is_some_and(|since| since + PATIENCE < Timestamp::now()) => {
            "No progress: "
        }
        Some(DrainState::Running) => "On course: ",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::wire::{BlockerCode, Progress};

    fn held_by(budget: &str, node: usize, routine: bool) -> Value {
        let counts =
            json!({"namespace": "shop", "name": budget, "allowed": 0, "healthy": 1, "desired": 1, "expected": 2});
        json!({
            "code": "budget_exhausted", "cause": {"budget": counts}, "node": format!("n{node}"), "pods": [],
            "pod_count": 1, "since": Timestamp::now(), "message": format!("{budget} holds pod-{node}"),
            "remedy": "wait", "hopeless": false, "routine": routine,
        })
    }

    fn running(blockers: &[Value]) -> DrainView {
        let drain = json!({
            "id": uuid::Uuid::nil(), "state": "running", "wish": "run", "version": 1, "cluster": "default",
            "requester": "admin", "requested_at": Timestamp::now(), "progressed_at": Timestamp::MAX,
            "progress": Progress::default(), "blockers": blockers, "blocker_counts": {}, "warnings": [], "warning_count": 0, "request": {},
        });
        from_value(drain).unwrap()
    }

    #[test]
    fn a_cause_that_holds_many_nodes_is_shown_once_with_its_nodes() {
        let blockers: Vec<_> = (0..51).map(|node| held_by(if node == 1 { "db" } else { "web" }, node, false)).collect();
        let lines = report(&running(&blockers));
        let without_age = lines[2..8].iter().filter_map(|line| line.split(" (for ").next());
        let expected = [
            "Blocked:",
            "  n0: web holds pod-0",
            "    also on 49 nodes: n2, n3, n4, n5, n6 and 44 more",
            "    remedy: wait",
            "  n1: db holds pod-1",
            "    remedy: wait",
        ];
        assert_eq!((without_age.collect::<Vec<_>>(), lines.len()), (expected.to_vec(), 10));
    }

    #[test]
    fn routine_waits_are_on_course_until_nothing_has_moved_for_long() {
        let mut drain = running(&[held_by("web", 0, true)]);
        assert!(report(&drain)[0].starts_with("On course: "));
        drain.status.progressed_at = Timestamp::now() - 2 * PATIENCE.as_std();
        assert!(report(&drain)[0].starts_with("No progress: "));
    }

    #[test]
    fn the_waits_that_the_server_left_out_are_counted() {
        let mut drain = running(&[held_by("web", 0, true), held_by("web", 1, true)]);
        for (count, expected) in [(2, None), (30, Some("28. --nodes shows each node's first."))] {
            drain.status.blocker_counts.insert(BlockerCode::BudgetExhausted.into(), count);
            assert_eq!(report(&drain).iter().find_map(|line| line.strip_prefix("More waits, not listed: ")), expected);
        }
    }
}
