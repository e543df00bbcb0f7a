//! `ebbtide list` and `ebbtide status`.

use std::num::NonZeroUsize;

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
        text::drain::{report, state_and_health},
    },
    wire::{DrainQuery, DrainResponse, DrainState, NodeName, NodeView, Progress},
};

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

fn drain_row(drain: &DrainResponse) -> [String; 8] {
    let DrainResponse { status, request, .. } = drain;
    let Progress { nodes, pods, .. } = &status.progress;
    [
        lookup::short(status.id),
        state_and_health(drain),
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
        let nodes = client.nodes(id).await?;
        let headings = ["NODE", "PHASE", "PODS", "NOTE"];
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
