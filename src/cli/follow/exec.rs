//! `--exec`: runs a command for each drained node.
//!
//! There is no limit on parallel commands here. A node counts against `max_parallel` until it is released.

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
    wire::{
        DesiredState, DrainId, DrainResponse, Duration, EventQuery, EventView, Mode, NodeEventType, NodeName,
        NodePhase, PauseCause, PausedBy,
    },
};

const POLL: Duration = Duration::millis(250);

pub struct Maintenance<'a> {
    pub client: &'a Client,
    pub drain: DrainId,
    pub command: &'a str,
    pub screen: &'a Screen,
    pub output: Output,
}

impl Maintenance<'_> {
    /// Runs until the drain has ended or a command has failed, then waits for the commands that are still running.
    pub async fn run(&self, drain: &DrainResponse) -> Result<(), Failure> {
        if drain.request.mode != Mode::Rolling {
            return Err(Failure::usage(format!("--exec works on a rolling drain, and drain {} is not", self.drain)));
        }
        if drain.status.paused_by == Some(PausedBy::Maintenance.into()) {
            // With the cause, the server keeps a pause that a person has asked for since the drain was read.
            let resume = DrainCommand::Resume(Some(PauseCause::MaintenanceFailed));
            self.client.send_command(self.drain, &resume, Some("--exec is run again".into())).await?;
        }
        let mut begun = self.released_earlier().await?;
        let mut running = FuturesUnordered::new();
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

    /// The nodes that an earlier run, or anybody else, has asked to release.
    async fn released_earlier(&self) -> Result<HashSet<NodeName>, Error> {
        let kind = Some(NodeEventType::NodeReleaseRequested.to_string());
        let query = EventQuery { drain: Some(self.drain), kind, ..EventQuery::default() };
        let events: Vec<EventView> = self.client.feed(query).try_concat().await?;
        Ok(events.into_iter().filter_map(|event| event.node).collect())
    }

    /// The drained nodes that have had no command yet. `None` once the drain has ended.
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
                    .send_command(self.drain, &DrainCommand::ReleaseNodeAsFound(node), Some("--exec succeeded".into()))
                    .await?;
                return Ok(());
            }
            Ok(status) => format!("--exec failed on {node} with {status}"),
            Err(error) => format!("--exec failed on {node}: {error}"),
        };
        let pause = DrainCommand::Pause(Some(PauseCause::MaintenanceFailed));
        let drain = match self.client.send_command(self.drain, &pause, Some(cause.clone())).await {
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
        // In a terminal the command stays in our process group, because only the foreground group can ask for a
        // password. Ctrl-C reaches that whole group.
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

/// Sends SIGTERM to the command when it is dropped, so that the command does not overlap with a later run.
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
