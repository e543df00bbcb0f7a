//! `ebbtide events`: the history as a table, NDJSON or CSV.

use futures::{StreamExt, TryStreamExt};
use serde_json::json;

use crate::{
    cli::{
        exit::{Exit, Failure},
        input::{
            names::{node_name, pod_name},
            period::Period,
            values::trimmed,
        },
        server::{connection::Connection, lookup},
        terminal::{
            Screen,
            output::{Table, or_dash, to_the_second},
            screen::{escaped, printable},
        },
        text::event::{callers_reason, subtype},
    },
    wire::{Duration, EventQuery, EventView, NodeName, PodEventType},
};

const HEADINGS: [&str; 8] = ["TIME", "DRAIN", "TYPE", "NODE", "POD", "ACTOR", "REQUESTER", "REASON"];
const CSV_HEADINGS: &str =
    "position,time,drain,seq,type,actor,requester,reason,cluster,node,namespace,pod,pod_uid,data";
const RECONNECT_TIMEOUT: Duration = Duration::seconds(300);

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this drain's: its id, or its start or end
    #[arg(value_name = "DRAIN", conflicts_with = "drain")]
    id: Option<String>,

    #[arg(long, hide = true)]
    drain: Option<String>,

    /// Only these types, with commas between
    #[arg(long = "type", value_name = "TYPE")]
    kinds: Vec<String>,

    /// Only this pod's: NAME, NAMESPACE/NAME or a UID
    #[arg(long)]
    pod: Option<String>,

    /// Only what this actor did
    #[arg(long)]
    actor: Option<String>,

    /// Only those of the drains that this actor asked for
    #[arg(long, value_name = "ACTOR")]
    requester: Option<String>,

    /// Only those after this position
    #[arg(long, value_name = "POSITION")]
    after: Option<u64>,

    /// Keep printing events as they happen
    #[arg(short, long, conflicts_with_all = ["until", "during"])]
    follow: bool,

    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct Scope {
    /// Only this cluster's
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// Only this node's
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    node: Option<NodeName>,

    /// Only those of pods in this namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// The form of the events
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t = Format::Text)]
    output: Format,

    #[command(flatten)]
    period: Period,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    #[value(alias = "json")]
    Ndjson,
    Csv,
}

impl Arguments {
    pub fn of_pod(pod: String, kinds: &[PodEventType], scope: Scope) -> Self {
        let pod = Some(pod);
        let kinds = kinds.iter().map(ToString::to_string).collect();
        Self { id: None, drain: None, kinds, pod, actor: None, requester: None, after: None, follow: false, scope }
    }
}

pub async fn run(arguments: Arguments, screen: &Screen) -> Result<Exit, Failure> {
    let Arguments { scope, .. } = arguments;
    let (since, until) = scope.period.bounds()?;
    let mut client = scope.connection.open(screen).await?;
    let drain = match arguments.id.or(arguments.drain) {
        Some(typed) => Some(lookup::drain(&client, &typed).await?),
        None => None,
    };
    let (namespace, pod) = arguments.pod.as_deref().map(pod_name).unzip();
    let query = EventQuery {
        since,
        until,
        kind: Some(arguments.kinds.join(",")).filter(|kinds| !kinds.is_empty()),
        actor: trimmed(arguments.actor),
        requester: trimmed(arguments.requester),
        drain,
        cluster: trimmed(scope.cluster),
        node: scope.node,
        namespace: namespace.flatten().map(Into::into).or(trimmed(scope.namespace)),
        pod: pod.map(Into::into),
        after: arguments.after.map(|position| position.to_string()),
        limit: None,
    };
    let mut batches = if arguments.follow {
        // Fail fast if the address is wrong. Retry for long only once the server has answered.
        client.whoami().await?;
        client = client.retrying_for(RECONNECT_TIMEOUT.as_std());
        client.live_feed(query).boxed_local()
    } else {
        client.feed(query).boxed_local()
    };

    if scope.output == Format::Csv {
        screen.print(CSV_HEADINGS);
    }
    let mut table = Table::new();
    let mut is_first = true;
    while screen.output_error().is_none()
        && let Some(events) = batches.try_next().await?
    {
        let lines: Vec<String> = match scope.output {
            Format::Ndjson => events.iter().map(|event| escaped(&json!(event).to_string())).collect(),
            Format::Csv => events.iter().map(csv_row).collect(),
            Format::Text => {
                let headings = (is_first && !events.is_empty()).then(|| HEADINGS.map(Into::into));
                table.lines(&headings.into_iter().chain(events.iter().map(table_row)).collect::<Vec<_>>())
            }
        };
        screen.print_all(lines);
        is_first &= events.is_empty();
    }
    if is_first {
        screen.note("No event matches.");
    }
    Ok(Exit::Done)
}

fn table_row(event: &EventView) -> [String; 8] {
    let parsed = event.parse();
    let kind = match subtype(&parsed) {
        Some(subtype) => format!("{}:{subtype}", event.kind),
        None => event.kind.clone(),
    };
    [
        to_the_second(event.time),
        lookup::short(event.drain),
        kind,
        or_dash(event.node.as_ref()),
        or_dash(event.pod.as_ref()),
        event.actor.to_string(),
        event.requester.to_string(),
        or_dash(callers_reason(&parsed).or(event.reason.as_deref())),
    ]
}

fn csv_row(event: &EventView) -> String {
    let pod = event.pod.clone().unwrap_or_default();
    let cells: [&str; 14] = [
        &event.position.to_string(),
        &event.time.to_string(),
        &event.drain.to_string(),
        &event.seq.to_string(),
        &event.kind,
        &event.actor,
        &event.requester,
        event.reason.as_deref().unwrap_or_default(),
        &event.cluster,
        event.node.as_deref().unwrap_or_default(),
        &pod.namespace,
        &pod.name,
        &pod.uid,
        &escaped(&event.data.to_string()),
    ];
    cells.map(csv_cell).join(",")
}

/// A leading apostrophe makes a spreadsheet show a formula as text. Some spreadsheets split cells at semicolons, so
/// each part after a semicolon is treated as a cell too.
fn csv_cell(text: &str) -> String {
    let defuse = |part: &str| {
        let is_formula = part
            .trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{}", if is_formula { "'" } else { "" }, part.replace('"', "\"\""))
    };
    format!("\"{}\"", printable(text).split(';').map(defuse).collect::<Vec<_>>().join(";"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::csv_cell;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_one_cell_and_no_formula(text in "[-=+@a,;\" \t\r\n\u{1b}]{0,8}") {
            let row = format!("{},end", csv_cell(&text));
            let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(row.as_bytes());
            let cells = reader.records().next().unwrap().unwrap();
            prop_assert_eq!(cells.len(), 2);
            prop_assert!(cells[0].split(';').all(|part| !part.trim().starts_with(['=', '+', '-', '@'])));
        }
    }
}
