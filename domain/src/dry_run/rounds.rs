//! Runs a drain on the ideal cluster. A round lasts until the replacements that it has started are Available.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use uuid::Uuid;

use crate::{
    blocker::{Blocker, Cause},
    call::{Action, CallResult, Operation},
    drain::{
        Drain, NodeSet, NodeState,
        event::{DrainEvent, Event, Recorded, Requested, Target},
    },
    dry_run::{
        ideal_cluster::IdealCluster,
        report::{Downtime, Method},
    },
    duration::Duration,
    names::{Actor, ClusterName, DrainId, Uid},
    reconcile::{Planner, Policy},
    request::{DrainRequest, Mode, PodAction},
    snapshot::{Change, Pod, Snapshot},
};

const ID: DrainId = DrainId(Uuid::nil());
/// Long enough for blockers to be published, and for each of the planner's backoffs and bounded waits to end.
const TICK: Duration = Duration::seconds(61);

#[derive(Default)]
pub struct Outcome {
    pub moves: HashMap<Uid, (Method, u32)>,
    pub stuck: Vec<Blocker>,
    /// The budgets that an operator is expected to lift.
    pub operator_waits: Vec<Blocker>,
    pub downtime: Vec<Downtime>,
}

/// Whether any call has changed the cluster.
#[derive(PartialEq)]
enum Progress {
    None,
    Some,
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
        now: Timestamp,
    ) -> Self {
        let pods = nodes.iter().flat_map(|node| snapshot.pods_on(&node.name));
        let budgets: HashMap<_, _> = pods
            .flat_map(|pod| snapshot.budgets_of(pod))
            .map(|budget| (budget.uid.clone(), budget.clone()))
            .collect();
        let mut cluster = IdealCluster::new(Planner::new(policy.clone(), snapshot, Default::default()));
        for budget in budgets.into_values() {
            cluster.recount(budget);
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
            let awaited = self.awaited_pods();
            if !awaited.is_empty() {
                for pod in &awaited {
                    self.cluster.remove(pod);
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
                let for_operators = waits_for_operators(&stuck);
                if for_operators.is_empty() {
                    self.give_up(&stuck);
                } else {
                    self.lift_budgets(for_operators);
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
                }
                if let (Some((pod, method, downtime)), CallResult::Done) = (moved, &result) {
                    self.outcome.moves.entry(pod).or_insert((method, self.round));
                    self.outcome.downtime.extend(downtime);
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

    fn about_to_move(&self, action: &Action) -> Option<(Uid, Method, Option<Downtime>)> {
        let snapshot = self.cluster.planner.snapshot();
        match action {
            Action::Change(Operation::Detach { pod, .. }) => Some((pod.uid.clone(), Method::ReplaceFirst, None)),
            Action::Change(Operation::Evict { pod, .. }) => {
                Some((pod.uid.clone(), Method::Evict, downtime(snapshot, snapshot.pod(&pod.uid)?)))
            }
            _ => None,
        }
    }

    fn draining(&self) -> impl Iterator<Item = &NodeState> {
        let drain = self.cluster.planner.drain(ID);
        drain.into_iter().flat_map(|drain| drain.nodes_in(NodeSet::Draining))
    }

    /// The pods that the drain only waits for. The dry run lets them finish at once.
    fn awaited_pods(&self) -> Vec<Pod> {
        let records = self.draining().flat_map(NodeState::records);
        let awaited = records.filter(|record| record.remains() && record.action() == PodAction::Wait);
        awaited
            .filter_map(|record| self.cluster.planner.snapshot().pod(&record.pod.uid))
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

    /// Does what the operators would do in the end.
    fn lift_budgets(&mut self, waits: Vec<Blocker>) {
        for wait in waits {
            let snapshot = self.cluster.planner.snapshot();
            let pods = wait.pods.iter().filter_map(|pod| snapshot.pod(&pod.uid));
            let budgets: Vec<Uid> =
                pods.flat_map(|pod| snapshot.budgets_of(pod)).map(|budget| budget.uid.clone()).collect();
            for budget in budgets {
                self.cluster.planner.observe(Change::Removed(budget));
            }
            self.outcome.operator_waits.push(Blocker { since: self.began, ..wait });
        }
    }

    /// Takes stuck nodes out of the cluster, so that the nodes queued behind them get their turn.
    fn give_up(&mut self, stuck: &[NodeState]) {
        for node in stuck {
            let as_final =
                |blocker: &Blocker| Blocker { since: self.began, hopeless: true, routine: false, ..blocker.clone() };
            self.outcome.stuck.extend(node.blockers.iter().map(as_final));
            self.cluster.planner.observe(Change::Removed(node.target.uid.clone()));
        }
    }
}

fn waits_for_operators(nodes: &[NodeState]) -> Vec<Blocker> {
    let blockers = nodes.iter().flat_map(|node| node.blockers.iter());
    blockers
        .filter(|blocker| matches!(blocker.cause, Cause::BudgetNeverAllows { operator: Some(_), .. }))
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
        // Each node counts as released the moment that it is done.
        mode: Mode::Retire,
        ..request.clone()
    };
    let pods = &mut request.pods;
    let classes = [
        &mut pods.tolerating,
        &mut pods.protected,
        &mut pods.unreplicated,
        &mut pods.custom_controller,
        &mut pods.job,
        &mut pods.local_storage,
    ];
    for action in classes
        .into_iter()
        .chain(&mut pods.local_volume)
        .filter(|action| **action == PodAction::Refuse)
    {
        *action = PodAction::Evict;
    }
    request
}

/// Whether evicting `pod` leaves its workload with nothing that serves.
fn downtime(snapshot: &Snapshot, pod: &Pod) -> Option<Downtime> {
    let workload = snapshot.workload_of(pod);
    let serving = match (workload, &pod.owner) {
        (Some(workload), _) => snapshot.groups_of(workload).map(|group| group.ready.len()).sum(),
        (None, _) if pod.is_worker() => return None,
        (None, Some(owner)) => snapshot.group(&owner.uid).ready.len(),
        (None, None) => 1,
    };
    let workload = workload.map(|workload| workload.id.clone()).or_else(|| pod.owner.clone());
    (pod.is_serving() && serving == 1).then(|| Downtime {
        namespace: pod.id.namespace.clone(),
        workload,
        pod: pod.id.clone(),
    })
}
