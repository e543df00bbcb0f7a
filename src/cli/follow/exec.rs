//! `--exec`: runs a command for each drained node, once the server has checked that node.
//!
//! There is no limit on parallel commands here. A node counts against `max_parallel` until it is released.

use std::{cell::RefCell, collections::HashSet};

use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use tokio::{select, time::sleep};

use super::{ending::check, shell};
use crate::{
    cli::{
        exit::{Exit, Failure},
        terminal::{Screen, output::Output},
    },
    client::{Client, DrainCommand, Error},
    wire::{
        CheckCode, DesiredState, DrainId, DrainResponse, Duration, Event, EventQuery, EventView, Mode, NodeEvent,
        NodeEventType, NodeName, NodePhase, PauseCause, PausedBy,
    },
};

const POLL: Duration = Duration::millis(250);

pub struct Maintenance<'a> {
    client: &'a Client,
    drain: DrainId,
    command: &'a str,
    screen: &'a Screen,
    output: Output,
    /// The nodes on which the command has succeeded in this run. The history may not show that: a command that
    /// uncordons its own node leaves nothing to release.
    succeeded: RefCell<HashSet<NodeName>>,
    /// The nodes that have been reported as skipped.
    skipped: RefCell<HashSet<NodeName>>,
}

/// What came of a node's turn, if nothing failed.
enum Turn {
    /// The node has been maintained, or skipped for good.
    Over,
    /// The command did not run. The node gets another turn if it is still due at the next poll.
    Postponed(NodeName),
}

impl<'a> Maintenance<'a> {
    pub fn new(client: &'a Client, drain: DrainId, command: &'a str, screen: &'a Screen, output: Output) -> Self {
        Self { client, drain, command, screen, output, succeeded: RefCell::default(), skipped: RefCell::default() }
    }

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
        let mut begun = self.released_after_maintenance().await?;
        let mut running = FuturesUnordered::new();
        let outcome = loop {
            select! {
                Some(turn) = running.next() => match turn {
                    Ok(Turn::Over) => {}
                    Ok(Turn::Postponed(node)) => drop(begun.remove(&node)),
                    Err(failure) => break Err(failure),
                },
                due = self.due(&begun) => match due {
                    Ok(Some(nodes)) => {
                        begun.extend(nodes.iter().cloned());
                        running.extend(nodes.into_iter().map(|node| self.take_turn(node)));
                    }
                    Ok(None) => break Ok(()),
                    Err(error) => break Err(error.into()),
                },
            }
        };
        let later_failures = running.collect::<Vec<_>>().await.into_iter().filter_map(Result::err);
        outcome
            .err()
            .into_iter()
            .chain(later_failures)
            .reduce(Failure::followed_by)
            .map_or(Ok(()), Err)
    }

    /// The nodes of a drain that is done on which the command has not succeeded, in this run or in an earlier run.
    pub async fn missed_nodes(&self) -> Result<Vec<NodeName>, Error> {
        let mut maintained = self.released_after_maintenance().await?;
        maintained.extend(self.succeeded.borrow().iter().cloned());
        let nodes = self.client.nodes(self.drain).await?.into_iter();
        let missed = nodes.filter(|node| node.phase != NodePhase::Gone && !maintained.contains(&node.name));
        Ok(missed.map(|node| node.name).collect())
    }

    /// A maintenance loop releases a node `as_found`. A person's release does not, and proves no maintenance.
    async fn released_after_maintenance(&self) -> Result<HashSet<NodeName>, Error> {
        let kind = Some(NodeEventType::NodeReleaseRequested.to_string());
        let query = EventQuery { drain: Some(self.drain), kind, ..EventQuery::default() };
        let events: Vec<EventView> = self.client.feed(query).try_concat().await?;
        let is_as_found = |event: &EventView| {
            matches!(event.parse(), Event::Node(NodeEvent::NodeReleaseRequested { as_found: true, .. }))
        };
        Ok(events.into_iter().filter(is_as_found).filter_map(|event| event.node).collect())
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
        let mut due = Vec::new();
        for node in self
            .client
            .nodes(self.drain)
            .await?
            .into_iter()
            .filter(|node| !begun.contains(&node.name))
        {
            match node.phase.known() {
                Some(NodePhase::Done) if node.handed_over_to.is_none() => due.push(node.name),
                Some(NodePhase::Released) => self.report_skipped(&node.name),
                _ => {}
            }
        }
        Ok(Some(due))
    }

    async fn take_turn(&self, node: NodeName) -> Result<Turn, Failure> {
        let check = check(self.client, self.drain, Some(&node)).await?;
        // A check is retried for minutes while the cluster is out of reach, and a person may pause the drain meanwhile.
        if check.wish != DesiredState::Run {
            return Ok(Turn::Postponed(node));
        }
        if check.passed {
            return self.maintain(node).await.map(|()| Turn::Over);
        }
        let code = check.failures.first().and_then(|failure| failure.code.known());
        if let Some(code @ (CheckCode::Released | CheckCode::Uncordoned)) = code {
            self.report_skipped(&node);
            // The worker takes an uncordon as a release, unless the cordon is back before the worker looks.
            return Ok(if code == CheckCode::Released { Turn::Over } else { Turn::Postponed(node) });
        }
        let reasons: Vec<_> = check.failures.iter().map(|failure| &*failure.message).collect();
        let cause = format!("--exec was not run: {}", reasons.join("; "));
        let failure = Failure::new(Exit::Failed, &cause)
            .and(format!("{node} cannot be switched off, and {}.", self.pause(cause).await));
        Err(check.failures.into_iter().map(|failure| failure.remedy).fold(failure, Failure::and))
    }

    fn report_skipped(&self, node: &NodeName) {
        if self.skipped.borrow_mut().insert(node.clone()) {
            self.screen
                .record(Timestamp::now(), &format!("{node}: skipped, because somebody released it by hand"));
        }
    }

    async fn maintain(&self, node: NodeName) -> Result<(), Failure> {
        self.screen.record(Timestamp::now(), &format!("{node}: running the command"));
        let cause = match shell::run(self.command, self.drain, &node, self.output).await {
            Ok(status) if status.success() => {
                self.succeeded.borrow_mut().insert(node.clone());
                self.client
                    .send_command(self.drain, &DrainCommand::ReleaseNodeAsFound(node), Some("--exec succeeded".into()))
                    .await?;
                return Ok(());
            }
            Ok(status) => format!("--exec failed on {node} with {status}"),
            Err(error) => format!("--exec failed on {node}: {error}"),
        };
        Err(Failure::new(Exit::Failed, &cause).and(format!("{node} stays cordoned, and {}.", self.pause(cause).await)))
    }

    /// Pauses the drain, and says in words whether that worked.
    async fn pause(&self, reason: String) -> String {
        let pause = DrainCommand::Pause(Some(PauseCause::MaintenanceFailed));
        match self.client.send_command(self.drain, &pause, Some(reason)).await {
            Ok(_) => "the drain is paused".into(),
            Err(error) => format!("the drain could not be paused: {error}"),
        }
    }
}
