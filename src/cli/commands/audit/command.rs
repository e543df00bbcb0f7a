//! `ebbtide audit`. The client computes the digests itself, so it does not have to trust the server.

use std::pin::pin;

use futures::TryStreamExt;
use serde_json::json;

use super::digest::{Checkpoint, HistoryDigest};
use crate::{
    cli::{
        commands::{events, events::Scope},
        exit::{Exit, Failure},
        input::source::Source,
        server::connection::Connection,
        terminal::{Screen, output::Output},
    },
    wire::{EventQuery, PodEventType},
};

const REMOVALS: &[PodEventType] = &[
    PodEventType::EvictionRequested,
    PodEventType::EvictionAccepted,
    PodEventType::ForceRequested,
    PodEventType::DeletionRequested,
    PodEventType::DeletionAccepted,
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show who had a pod evicted or deleted, when, and why
    Who {
        /// NAME, NAMESPACE/NAME or a UID
        pod: String,

        #[command(flatten)]
        scope: Box<Scope>,
    },
    /// Print a position and the digest of all events up to it, to keep elsewhere
    Checkpoint {
        #[command(flatten)]
        output: Output,

        #[command(flatten)]
        connection: Connection,
    },
    /// Check that no event up to a checkpoint was altered, removed or inserted; exits with 1 if one was
    Verify {
        /// What `audit checkpoint` printed
        #[arg(required_unless_present = "file", conflicts_with = "file")]
        checkpoint: Vec<String>,

        /// Read the checkpoint from a file, or -
        #[arg(short, long)]
        file: Option<Source>,

        #[command(flatten)]
        output: Output,

        #[command(flatten)]
        connection: Connection,
    },
}

pub async fn run(command: Command, screen: &Screen) -> Result<Exit, Failure> {
    match command {
        Command::Who { pod, scope } => events::run(events::Arguments::of_pod(pod, REMOVALS, *scope), screen).await,
        Command::Checkpoint { output, connection } => {
            let checkpoint = digest_up_to(&connection, u64::MAX, screen).await?.checkpoint();
            output.show(screen, &checkpoint, || vec![checkpoint.to_string()]);
            Ok(Exit::Done)
        }
        Command::Verify { checkpoint, file, output, connection } => {
            let kept: Checkpoint = match file {
                Some(file) => file.parse(str::parse)?,
                None => checkpoint.join(" ").parse().map_err(Failure::usage)?,
            };
            let digest = digest_up_to(&connection, kept.position, screen).await?;
            let found = digest.checkpoint();
            let fault = fault(&digest, &kept);
            let verdict = match &fault {
                Some(fault) => format!("CHANGED: {fault}"),
                None => format!("intact: the events up to position {} match the checkpoint", kept.position),
            };
            let result = json!({"intact": fault.is_none(), "fault": fault, "expected": kept, "found": found});
            output.show(screen, &result, || vec![verdict]);
            Ok(if fault.is_none() { Exit::Done } else { Exit::Failed })
        }
    }
}

fn fault(digest: &HistoryDigest, kept: &Checkpoint) -> Option<String> {
    if digest.checkpoint() != *kept {
        return Some(format!("an event up to position {} was altered, removed or inserted", kept.position));
    }
    digest
        .misquoted
        .map(|position| format!("event {position} is shown with a reason that its request did not have"))
}

async fn digest_up_to(connection: &Connection, last: u64, screen: &Screen) -> Result<HistoryDigest, Failure> {
    let client = connection.open(screen).await?;
    if client.whoami().await?.clusters.is_some() {
        let failure =
            Failure::new(Exit::Refused, "a checkpoint covers every cluster, and this token is limited to some");
        return Err(failure.and("Use one made without --cluster. The role viewer is enough."));
    }
    // No `after`, not even 0, so that an event inserted before the first is read too.
    let mut pages = pin!(client.feed(EventQuery::default()));
    let mut digest = HistoryDigest::default();
    while let Some(events) = pages.try_next().await? {
        for event in events {
            if event.position > last {
                return Ok(digest);
            }
            digest.add(&event);
        }
    }
    Ok(digest)
}
