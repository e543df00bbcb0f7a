//! `--exec`: a command for each drained node. The server keeps to `max_parallel`, since a node that is done has a slot.

use std::{
    collections::HashSet,
    fs::File,
    io,
    process::{ExitStatus, Stdio},
};

use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::{Pid, getpgrp, tcgetpgrp},
};
use tokio::{
    process::{Child, Command},
    select,
    time::sleep,
};

use crate::{
    cli::{
        exit::{Exit, Failure},
        terminal::{Screen, output::Output},
    },
    client::{Client, DrainCommand, Error},
    wire::{DesiredState, DrainId, DrainView, Duration, EventQuery, Mode, NodeName, NodePhase},
};

const POLL: Duration = Duration::millis(250);
/// Starts the reason of the pause that follows a failure. A later run lifts only such a pause.
const FAILED: &str = "--exec failed";

pub struct Maintenance<'a> {
    pub client: &'a Client,
    pub drain: DrainId,
    pub command: &'a str,
    pub screen: &'a Screen,
    pub output: Output,
}

impl Maintenance<'_> {
    /// Ends when the drain has ended or a command has failed, and no command runs any more.
    pub async fn run(&self, drain: &DrainView) -> Result<(), Failure> {
        if drain.request.mode != Mode::Rolling {
            return Err(Failure::usage(format!("--exec works on a rolling drain, and drain {} is not", self.drain)));
        }
        let (mut begun, mut running) = (self.pick_up(drain).await?, FuturesUnordered::new());
        let outcome = loop {
            select! {
                Some(outcome) = running.next() => if let Err(failure) = outcome {
                    break Err(failure);
                },
                due = self.due(&begun) => match due {
                    Ok(Some(nodes)) => {
                        begun.extend(nodes.iter().cloned());
                        running.extend(nodes.into_iter().map(|node| self.maintain(node)));
                    }
                    Ok(None) => break Ok(()),
                    Err(error) => break Err(error.into()),
                },
            }
        };
        let outcomes = [outcome].into_iter().chain(running.collect::<Vec<_>>().await);
        let failures = outcomes.filter_map(Result::err);
        failures
            .reduce(|first, next| next.lines.into_iter().fold(first, Failure::and))
            .map_or(Ok(()), Err)
    }

    /// Goes on from an earlier run, and returns the nodes that it has seen to.
    async fn pick_up(&self, drain: &DrainView) -> Result<HashSet<NodeName>, Error> {
        let kind = Some("pause_requested,resume_requested,node_release_requested".into());
        let query = EventQuery { drain: Some(self.drain), kind, ..EventQuery::default() };
        let events = self.client.feed(query).try_concat().await?;
        let last_wish = events.iter().rfind(|event| event.node.is_none());
        let reason = last_wish.and_then(|event| event.data["reason"].as_str()).unwrap_or_default();
        if drain.status.wish == DesiredState::Pause && reason.starts_with(FAILED) {
            self.client
                .send_command(self.drain, &DrainCommand::Resume, Some("--exec is run again".into()))
                .await?;
        }
        Ok(events.into_iter().filter_map(|event| event.node).collect())
    }

    /// The nodes whose turn has come, or nothing once the drain has ended.
    async fn due(&self, begun: &HashSet<NodeName>) -> Result<Option<Vec<NodeName>>, Error> {
        sleep(POLL.as_std()).await;
        let drain = self.client.drain(self.drain, None).await?.status;
        if drain.state.has_ended() {
            return Ok(None);
        }
        if drain.wish != DesiredState::Run || drain.progress.nodes.done == 0 {
            return Ok(Some(Vec::new()));
        }
        let nodes = self.client.nodes(self.drain).await?.into_iter();
        let empty = nodes.filter(|node| node.phase == NodePhase::Done && node.handed_over_to.is_none());
        Ok(Some(empty.map(|node| node.name).filter(|name| !begun.contains(name)).collect()))
    }

    async fn maintain(&self, node: NodeName) -> Result<(), Failure> {
        self.screen.record(Timestamp::now(), &format!("{node}: running the command"));
        let cause = match self.execute(&node).await {
            Ok(status) if status.success() => {
                self.client
                    .send_command(self.drain, &DrainCommand::ReleaseNode(node), Some("--exec succeeded".into()))
                    .await?;
                return Ok(());
            }
            Ok(status) => format!("{FAILED} on {node} with {status}"),
            Err(error) => format!("{FAILED} on {node}: {error}"),
        };
        let drain = match self.client.send_command(self.drain, &DrainCommand::Pause, Some(cause.clone())).await {
            Ok(_) => "the drain is paused".into(),
            Err(error) => format!("the drain could not be paused: {error}"),
        };
        Err(Failure::new(Exit::Failed, cause).and(format!("{node} stays cordoned, and {drain}.")))
    }

    async fn execute(&self, node: &str) -> io::Result<ExitStatus> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", self.command])
            .env("EBBTIDE_NODE", node)
            .env("EBBTIDE_DRAIN", self.drain.to_string());
        shell
            .stdin(Stdio::null())
            .stdout(if self.output.is_json() { io::stderr().into() } else { Stdio::inherit() });
        // Only the foreground group can ask for a password, and Ctrl-C reaches all of it anyway.
        let has_own_group = !is_in_foreground();
        if has_own_group {
            shell.process_group(0);
        }
        Supervised { shell: shell.spawn()?, has_own_group }.shell.wait().await
    }
}

fn is_in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// Asks its command to stop when nobody waits for it any more, so that a later run does not meet it.
struct Supervised {
    shell: Child,
    has_own_group: bool,
}

impl Drop for Supervised {
    fn drop(&mut self) {
        if let Some(id) = self.shell.id().map(|id| Pid::from_raw(id.cast_signed())) {
            let _ = if self.has_own_group { killpg(id, Signal::SIGTERM) } else { kill(id, Signal::SIGTERM) };
        }
    }
}
