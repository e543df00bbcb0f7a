//! Runs a drain on the ideal cluster. A round lasts until the replacements that it has started are Available.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;

use crate::{
    blocker::{Blocker, Cause},
    call::{Action, CallResult, Operation},
    drain::{
        Drain, NodePhase, NodeSet, NodeState,
        event::{DrainEvent, Event, NodeEvent, Recorded, Requested, Target},
    },
    dry_run::{
        downtime,
        fit::Placements,
        ideal_cluster::{ID, IdealCluster},
        report::{Downtime, Method},
    },
    duration::Duration,
    names::{Actor, ClusterName, NodeName, Uid},
    reconcile::{Planner, Policy},
    request::{DrainRequest, Mode, PodAction},
    rules::never_finishes,
    snapshot::{Change, Pod, Snapshot},
};

/// Long enough for blockers to be published, and for each of the planner's backoffs and bounded waits to end.
const TICK: Duration = Duration::seconds(61);

#[derive(Default)]
pub struct Outcome {
    pub moves: HashMap<Uid, (Method, u32)>,
    pub stuck: Vec<Blocker>,
    /// The waits that an operator or a node autoscaler is expected to end.
    pub open_waits: Vec<Blocker>,
    /// The pods that were evicted with no other node to go to.
    pub without_other_node: HashSet<Uid>,
    pub downtime: Vec<Downtime>,
}

/// Whether any call has changed the cluster.
#[derive(PartialEq)]
enum Progress {
    None,
    Some,
}

/// What one call means for the plan.
struct Move {
    pod: Uid,
    method: Method,
    downtime: Option<Downtime>,
    has_other_node: bool,
}

pub struct DryRun {
    cluster: IdealCluster,
    began: Timestamp,
    now: Timestamp,
    round: u32,
    outcome: Outcome,
}

impl DryRun {
    pub fn new(
        request: &DrainRequest,
        policy: &Policy,
        snapshot: Snapshot,
        nodes: Vec<Target>,
        placements: Placements,
        now: Timestamp,
    ) -> Self {
        let pods = nodes.iter().flat_map(|node| snapshot.pods_on(&node.name));
        let budgets: HashMap<_, _> = pods
            .flat_map(|pod| snapshot.budgets_of(pod))
            .map(|budget| (budget.uid.clone(), budget.clone()))
            .collect();
        let mut cluster = IdealCluster::new(Planner::new(policy.clone(), snapshot, Default::default()), placements);
        for budget in budgets.into_values() {
            cluster.recount(budget);
        }
        cluster.collect_pods_of_deleted_nodes();
        for node in &nodes {
            cluster.renew_leases(&node.name, now);
            // The rest of a plan says what would happen once no other drain has the nodes.
            cluster.edit_node(&node.name, |node| node.marks.annotation = None);
        }
        let requested = Requested {
            cluster: ClusterName::default(),
            request: Arc::new(without_timeouts(request)),
            nodes,
            idempotency: None,
        };
        let event = Event::Drain(DrainEvent::DrainRequested(Box::new(requested)));
        if let Ok(drain) = Drain::begin(ID, &Recorded { seq: 1, time: now, actor: Actor::ebbtide(), event }) {
            cluster.planner.load(drain);
        }
        Self { cluster, began: now, now, round: 1, outcome: Outcome::default() }
    }

    pub fn run(mut self) -> Outcome {
        loop {
            self.work();
            let (awaited, done) = (self.awaited_pods(), self.nodes_to_release());
            if !awaited.is_empty() || !done.is_empty() {
                for pod in &awaited {
                    self.cluster.remove(pod);
                }
                for node in done {
                    self.release(node);
                }
            } else if self.cluster.has_starting_pods() {
                self.cluster.end_round();
                self.round += 1;
            } else if self.let_time_pass() == Progress::None {
                // Nothing is under way and time does not help, so the blockers are the final ones.
                let stuck = self.present_nodes();
                if stuck.is_empty() {
                    return self.outcome;
                }
                let open_waits = open_waits(&stuck);
                if open_waits.is_empty() {
                    self.give_up(&stuck);
                }
                for wait in open_waits {
                    self.end(wait);
                }
            }
        }
    }

    /// Steps the planner until it makes no more calls.
    fn work(&mut self) -> Progress {
        let mut progress = Progress::None;
        loop {
            let calls = self.cluster.planner.step(self.now).calls;
            if calls.is_empty() {
                return progress;
            }
            for call in calls {
                let moved = self.about_to_move(&call.action);
                let result = self.cluster.perform(call.action);
                if result == CallResult::Done {
                    progress = Progress::Some;
                    self.note(moved);
                }
                self.cluster.planner.handle_result(call.id, result, self.now);
            }
        }
    }

    /// The first tick can end a wait, and the second publishes the blocker of the wait that follows.
    fn let_time_pass(&mut self) -> Progress {
        for _ in 0..2 {
            self.now = self.now + TICK;
            if self.work() == Progress::Some {
                return Progress::Some;
            }
        }
        Progress::None
    }

    fn about_to_move(&self, action: &Action) -> Option<Move> {
        match action {
            Action::Change(Operation::Detach { pod, .. }) => {
                Some(Move { pod: pod.uid.clone(), method: Method::ReplaceFirst, downtime: None, has_other_node: true })
            }
            Action::Change(Operation::Evict { pod, .. }) => {
                Some(self.eviction(self.cluster.planner.snapshot().pod(&pod.uid)?))
            }
            _ => None,
        }
    }

    fn eviction(&self, pod: &Pod) -> Move {
        let downtime = downtime::of_eviction(self.cluster.planner.snapshot(), pod);
        let has_other_node = downtime.is_none() || !self.cluster.needs_own_node(pod);
        Move { pod: pod.id.uid.clone(), method: Method::Evict, downtime, has_other_node }
    }

    fn note(&mut self, moved: Option<Move>) {
        let Some(Move { pod, method, downtime, has_other_node }) = moved else { return };
        if !has_other_node {
            self.outcome.without_other_node.insert(pod.clone());
        }
        self.outcome.moves.entry(pod).or_insert((method, self.round));
        self.outcome.downtime.extend(downtime);
    }

    /// In a rolling drain, each node is released the moment that it is done.
    fn nodes_to_release(&self) -> Vec<NodeName> {
        let drain = self.cluster.planner.drain(ID).filter(|drain| drain.request.mode == Mode::Rolling);
        let out = drain.into_iter().flat_map(|drain| drain.nodes_in(NodeSet::Out));
        out.filter(|node| node.phase == NodePhase::Done && node.is_at_rest())
            .map(|node| node.target.name.clone())
            .collect()
    }

    fn release(&mut self, node: NodeName) {
        self.cluster.bring_back(&node);
        let seq = self.cluster.planner.drain(ID).map_or(0, |drain| drain.version) + 1;
        let event = Event::Node(node, NodeEvent::NodeReleaseRequested { reason: None, as_found: false });
        let _a_release_is_always_legal = self
            .cluster
            .planner
            .catch_up(ID, &[Recorded { seq, time: self.now, actor: Actor::ebbtide(), event }]);
    }

    fn draining(&self) -> impl Iterator<Item = &NodeState> {
        let drain = self.cluster.planner.drain(ID);
        drain.into_iter().flat_map(|drain| drain.nodes_in(NodeSet::Draining))
    }

    /// The pods that the drain only waits for, and that can finish. The dry run lets them finish at once.
    fn awaited_pods(&self) -> Vec<Pod> {
        let snapshot = self.cluster.planner.snapshot();
        let records = self.draining().flat_map(NodeState::records);
        let awaited = records.filter(|record| record.remains() && record.action() == PodAction::Wait);
        awaited
            .filter_map(|record| {
                snapshot
                    .pod(&record.pod.uid)
                    .filter(|pod| !never_finishes(snapshot, pod, record.found.verdict.reason))
            })
            .cloned()
            .collect()
    }

    /// The draining nodes that the dry run has not given up yet.
    fn present_nodes(&self) -> Vec<NodeState> {
        let snapshot = self.cluster.planner.snapshot();
        self.draining()
            .filter(|node| snapshot.node(&node.target.uid).is_some())
            .cloned()
            .collect()
    }

    /// Does what the operator or the autoscaler would do in the end.
    fn end(&mut self, wait: Blocker) {
        for id in &wait.pods {
            let snapshot = self.cluster.planner.snapshot();
            let Some(pod) = snapshot.pod(&id.uid).cloned() else { continue };
            if matches!(wait.cause, Cause::NoRoom { .. }) {
                self.note(Some(self.eviction(&pod)));
                self.cluster.remove(&pod);
            } else {
                for budget in snapshot.budgets_of(&pod).map(|budget| budget.uid.clone()).collect::<Vec<Uid>>() {
                    self.cluster.planner.observe(Change::Removed(budget));
                }
            }
        }
        self.outcome.open_waits.push(Blocker { since: self.began, hopeless: false, ..wait });
    }

    /// Takes stuck nodes out of the cluster, so that the nodes queued behind them get their turn.
    fn give_up(&mut self, stuck: &[NodeState]) {
        for node in stuck {
            let as_final =
                |blocker: &Blocker| Blocker { since: self.began, hopeless: true, routine: false, ..blocker.clone() };
            // The plan lists a node that is down by itself, and that wait does end.
            let blockers = node.blockers.iter().filter(|blocker| !matches!(blocker.cause, Cause::NodeDown { .. }));
            self.outcome.stuck.extend(blockers.map(as_final));
            self.cluster.set_aside(&node.target.name, &node.target.uid);
        }
    }
}

fn open_waits(nodes: &[NodeState]) -> Vec<Blocker> {
    let blockers = nodes.iter().flat_map(|node| node.blockers.iter());
    blockers
        .filter(|blocker| {
            matches!(blocker.cause, Cause::BudgetNeverAllows { operator: Some(_), .. } | Cause::NoRoom { .. })
        })
        .cloned()
        .collect()
}

/// The request with no timeouts or fixed waits. Pods that it would refuse are evicted, so that the plan covers them.
fn without_timeouts(request: &DrainRequest) -> DrainRequest {
    let zero = Duration::ZERO;
    let mut request = DrainRequest {
        timeout: zero,
        settle: zero,
        delay_timeout: zero,
        detach_timeout: zero,
        reserve_capacity: false,
        ..request.clone()
    };
    let pods = &mut request.pods;
    let classes = [
        &mut pods.tolerating,
        &mut pods.protected,
        &mut pods.unreplicated,
        &mut pods.custom_controller,
        &mut pods.local_storage,
    ];
    for action in classes
        .into_iter()
        .chain(&mut pods.job)
        .chain(&mut pods.local_volume)
        .filter(|action| **action == PodAction::Refuse)
    {
        *action = PodAction::Evict;
    }
    request
}
