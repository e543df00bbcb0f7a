//! Runs a drain on the model, round by round.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use uuid::Uuid;

use super::{Downtime, Method, ideal_cluster::IdealCluster};
use crate::{
    blocker::Blocker,
    call::{Action, CallResult, Operation},
    drain::{
        Drain, NodeSet, NodeState,
        event::{DrainEvent, Event, Recorded, Requested, Target},
    },
    duration::Duration,
    names::{Actor, ClusterName, DrainId, Uid},
    reconcile::{Planner, Policy},
    request::{DrainRequest, Mode, PodAction},
    snapshot::{Change, Pod, Snapshot},
};

const ID: DrainId = DrainId(Uuid::nil());
/// Long enough for blockers to be published, and for every retry and patience of the planner's to run out.
const TICK: Duration = Duration::seconds(61);

#[derive(Default)]
pub struct Outcome {
    pub moves: HashMap<Uid, (Method, u32)>,
    pub stuck: Vec<Blocker>,
    pub downtime: Vec<Downtime>,
}

pub struct DryRun {
    model: IdealCluster,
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
            .map(|it| (it.uid.clone(), it.clone()))
            .collect();
        let mut model = IdealCluster::new(Planner::new(policy.clone(), snapshot, Default::default()));
        budgets.into_values().for_each(|budget| model.recount(budget));
        let requested = Requested {
            cluster: ClusterName::default(),
            request: Arc::new(without_timeouts(request)),
            nodes,
            idempotency: None,
        };
        let event = Event::Drain(DrainEvent::DrainRequested(Box::new(requested)));
        Drain::begin(ID, &Recorded { seq: 1, time: now, actor: Actor::ebbtide(), event })
            .into_iter()
            .for_each(|drain| model.planner.load(drain));
        Self { model, began: now, now, round: 1, outcome: Outcome::default() }
    }

    pub fn run(mut self) -> Outcome {
        loop {
            self.work();
            if self.finish_awaited() {
                continue;
            }
            if self.model.end_round() {
                self.round += 1;
                continue;
            }
            // Nothing is under way. Only time can still help, and then the blockers are the final ones.
            if !(self.tick() || self.tick() || self.give_up_stuck_nodes()) {
                return self.outcome;
            }
        }
    }

    /// Steps the planner until it has nothing more to ask, and returns whether anything came of it.
    fn work(&mut self) -> bool {
        let mut progressed = false;
        loop {
            let calls = self.model.planner.step(self.now).calls;
            if calls.is_empty() {
                return progressed;
            }
            for call in calls {
                let moved = self.about_to_move(&call.action);
                let result = self.model.perform(call.action);
                progressed |= result == CallResult::Done;
                if let (Some((pod, method, downtime)), CallResult::Done) = (moved, &result) {
                    self.outcome.moves.entry(pod).or_insert((method, self.round));
                    self.outcome.downtime.extend(downtime);
                }
                self.model.planner.handle_result(call.id, result, self.now);
            }
        }
    }

    fn tick(&mut self) -> bool {
        self.now = self.now + TICK;
        self.work()
    }

    fn about_to_move(&self, action: &Action) -> Option<(Uid, Method, Option<Downtime>)> {
        let snapshot = self.model.planner.snapshot();
        match action {
            Action::Change(Operation::Detach { pod, .. }) => Some((pod.uid.clone(), Method::ReplaceFirst, None)),
            Action::Change(Operation::Evict { pod, .. }) => {
                Some((pod.uid.clone(), Method::Evict, downtime(snapshot, snapshot.pod(&pod.uid)?)))
            }
            _ => None,
        }
    }

    fn draining(&self) -> impl Iterator<Item = &NodeState> {
        let drain = self.model.planner.drain(ID);
        drain
            .into_iter()
            .flat_map(|drain| drain.set(NodeSet::Draining).iter().map(|index| drain.node(*index)))
    }

    /// Lets the pods that are only waited for finish, and returns whether there were any.
    fn finish_awaited(&mut self) -> bool {
        let records = self.draining().flat_map(|node| node.pods.values());
        let awaited = records.filter(|record| record.remains() && record.found.verdict.action == PodAction::Wait);
        let pods: Vec<Pod> = awaited
            .filter_map(|record| self.model.planner.snapshot().pod(&record.pod.uid))
            .cloned()
            .collect();
        pods.iter().for_each(|pod| self.model.remove(pod));
        !pods.is_empty()
    }

    /// Takes the stuck nodes out of the model, so that those queued behind them get their turn.
    fn give_up_stuck_nodes(&mut self) -> bool {
        let present = self
            .draining()
            .filter(|node| self.model.planner.snapshot().node(&node.target.uid).is_some());
        let stuck: Vec<NodeState> = present.cloned().collect();
        for node in &stuck {
            let blockers = node.blockers.iter().map(|it| Blocker {
                since: self.began,
                hopeless: true,
                routine: false,
                ..it.clone()
            });
            self.outcome.stuck.extend(blockers);
            self.model.planner.observe(Change::Removed(node.target.uid.clone()));
        }
        !stuck.is_empty()
    }
}

/// The request without its clocks, and with no pod that would stop it from being accepted.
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
