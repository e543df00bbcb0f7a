//! One replica's `Cluster` and `Store` ports. They inject faults into every call, and run the checks on it.

use std::{future::pending, net::IpAddr, ops::RangeInclusive, time::Duration};

use async_stream::stream;
use async_trait::async_trait;
use ebbtide::{
    domain::{
        self,
        backoff::Backoffs,
        call::{CallResult, Operation},
        drain::{
            Drain,
            command::Rejection,
            event::{Recorded, Target},
        },
        kube_event::KubeEvent,
        names::{Actor, ClusterName, DrainId, Name, NodeName, Uid},
        reconcile::Batch,
        rules::empty_cluster::Holding,
        snapshot::{Change, Kind, Node, Object},
    },
    engine::ports::{
        Cluster, ClusterError, CommandEnvelope, Commit, Creation, Keyed, Lease, ListError, Position, Store, StoreError,
        WorkerGuard,
    },
    wire::DrainView,
};
use futures::{
    StreamExt, TryStreamExt,
    stream::{BoxStream, once, select_all},
};
use jiff::Timestamp;
use tokio::{sync::watch, time::sleep};
use uuid::Uuid;

use crate::{
    checks::Arrival,
    faults::{LONGEST_DELAY_MILLIS, LONGEST_STALL_MILLIS},
    world::{SharedWorld, World},
};

const UNREACHABLE: &str = "the API server cannot be reached";

#[derive(Clone)]
pub struct Replica {
    pub world: SharedWorld,
    pub process: usize,
}

impl Replica {
    /// Waits until the process is not frozen, and returns whether it was. Never returns if the process was killed.
    async fn wait_until_running(&self) -> bool {
        let mut was_frozen = false;
        loop {
            let (killed, frozen_for) = self.world.with(|world| {
                let process = &world.processes[self.process];
                (process.killed.is_cancelled(), process.frozen_until.duration_since(world.now()))
            });
            match (killed, frozen_for.is_positive()) {
                (true, _) => pending().await,
                (false, false) => return was_frozen,
                (false, true) => sleep(frozen_for.unsigned_abs()).await,
            }
            // After a freeze, the tasks of a process continue in any order.
            self.world.sleep_between(0, 20).await;
            was_frozen = true;
        }
    }

    /// May crash or freeze the process here. Returns whether the process was frozen.
    async fn fault_point(&self, moment: &str) -> bool {
        self.world.with(|world| world.maybe_crash_or_freeze(self.process, moment));
        self.wait_until_running().await
    }

    async fn store_call<T>(&self, run: impl FnOnce(&mut World) -> T) -> Result<T, StoreError> {
        self.wait_until_running().await;
        self.world.with(|world| {
            if world.is_store_down() || world.roll_fault(|faults| faults.store_error) {
                return Err(StoreError::Unavailable("no connection".into()));
            }
            let result = run(world);
            if world.roll_fault(|faults| faults.lost_store_reply) {
                world.trace(|| format!("replica {} loses the store's reply", self.process));
                return Err(StoreError::Unavailable("the connection was cut".into()));
            }
            Ok(result)
        })
    }

    async fn store_write<T>(&self, run: impl FnOnce(&mut World) -> T) -> Result<T, StoreError> {
        self.fault_point("before a commit").await;
        self.world.sleep_between(1, 20).await;
        let result = self.store_call(run).await;
        self.fault_point("after a commit").await;
        result
    }

    async fn cluster_read<T>(&self, run: impl FnOnce(&mut World) -> T) -> Result<T, ClusterError> {
        self.wait_until_running().await;
        let result = self.world.with(|world| {
            let fails = world.is_cluster_down() || world.roll_fault(|faults| faults.failed_read);
            if fails { Err(ClusterError(UNREACHABLE.into())) } else { Ok(run(world)) }
        });
        self.world.sleep_between(1, 40).await;
        self.wait_until_running().await;
        result
    }

    /// Takes a request through the network and the API server. This continues even if the sender crashes or freezes.
    async fn deliver(self, operation: Operation, arrival: Arrival) -> CallResult {
        self.world.sleep_between(1, 80).await;
        let (shared, process) = (self.world.clone(), self.process);
        let unknown = CallResult::Unknown("the API server did not answer".into());
        self.world.with(|world| {
            if world.is_cluster_down() {
                CallResult::Unknown(UNREACHABLE.into())
            } else if world.roll_fault(|faults| faults.refusal) {
                let throttled = CallResult::Throttled(domain::duration::Duration::seconds(world.rng.one_of([1, 2])));
                world.rng.one_of([
                    throttled,
                    CallResult::Refused("an admission webhook denied the request".into()),
                    unknown,
                ])
            } else if !world.roll_fault(|faults| faults.lost_cluster_reply) {
                world.execute_call(process, &operation, arrival)
            } else if world.rng.chance(0.6) {
                world.execute_call(process, &operation, arrival);
                unknown
            } else {
                tokio::spawn(async move {
                    shared.sleep_between(1, LONGEST_DELAY_MILLIS).await;
                    shared.with(|world| world.execute_call(process, &operation, arrival.max(Arrival::Delayed)));
                });
                unknown
            }
        })
    }

    async fn lag(&self) {
        let stalls = self.world.with(|world| world.roll_fault(|faults| faults.stalled_watch));
        self.world.sleep_between(1, if stalls { LONGEST_STALL_MILLIS } else { 60 }).await;
        self.wait_until_running().await;
    }

    /// Lists one kind and then follows its changes. Each kind has its own lag.
    fn follow(self, kind: Kind) -> BoxStream<'static, Change> {
        let appended = self.world.with(|world| world.cluster.logs.entry(kind).or_default().appended.clone());
        let length = move |world: &mut World| world.cluster.logs[&kind].changes.len();
        let mut resume_at = None;
        Box::pin(stream! {
            loop {
                let opened = self.cluster_read(|world| match resume_at {
                    Some(position) => (position, Vec::new()),
                    None => (length(world), listing(world, kind)),
                });
                if let Ok((mut position, changes)) = opened.await {
                    for change in changes {
                        yield change;
                    }
                    yield Change::Watching(kind);
                    loop {
                        if self.world.with(|world| length(world) == position && !world.is_cluster_down()) {
                            appended.notified().await;
                        }
                        let end = self.world.with(length);
                        self.lag().await;
                        if self.world.with(watch_breaks) {
                            break;
                        }
                        for change in self.world.with(|world| {
                            world.trace(|| format!("replica {} sees {kind:?} changes {position}..{end}", self.process));
                            world.cluster.logs[&kind].changes[position..end].to_vec()
                        }) {
                            yield change;
                        }
                        position = end;
                    }
                    resume_at = self.world.with(|world| world.rng.chance(0.5)).then_some(position);
                }
                self.world.with(|world| world.trace(|| format!("replica {} has no {kind:?} watch", self.process)));
                yield Change::Broken(kind, UNREACHABLE.into());
                self.world.sleep_between(200, 3_000).await;
            }
        })
    }
}

fn watch_breaks(world: &mut World) -> bool {
    world.is_cluster_down() || world.roll_fault(|faults| faults.broken_watch)
}

fn listing(world: &World, kind: Kind) -> Vec<Change> {
    let present = world.cluster.list(kind).map(|object| object.uid().clone()).collect();
    world
        .cluster
        .list(kind)
        .map(|object| Change::Put(kind, object.clone()))
        .chain([Change::Listed(kind, present)])
        .collect()
}

fn notify_of_command(world: &mut World) {
    if !world.roll_fault(|faults| faults.lost_notification) {
        for process in &world.processes {
            process.command_notifications.send_replace(());
        }
    }
}

#[async_trait]
impl Cluster for Replica {
    async fn identity(&self) -> Result<Uid, ClusterError> {
        self.cluster_read(|_| "kube-system".into()).await
    }

    fn time(&self) -> Option<RangeInclusive<Timestamp>> {
        let now = self.world.with(|world| world.cluster.clock());
        Some(now..=now)
    }

    fn watch(&self) -> BoxStream<'static, Change> {
        select_all(Kind::ALL.iter().map(|kind| self.clone().follow(*kind))).boxed()
    }

    fn list(&self, kind: Kind) -> BoxStream<'_, Result<Vec<Object>, ListError>> {
        once(self.cluster_read(move |world| world.cluster.list(kind).cloned().collect()))
            .err_into()
            .boxed()
    }

    async fn pods_on(&self, node: &NodeName) -> Result<Vec<Object>, ClusterError> {
        let is_wanted = |object: &&Object| matches!(object, Object::Pod(pod) if pod.node.as_ref() == Some(node));
        self.cluster_read(|world| {
            world.record_pod_list(self.process, node);
            world.cluster.list(Kind::Pod).filter(is_wanted).cloned().collect()
        })
        .await
    }

    async fn node(&self, name: &NodeName) -> Result<Option<Node>, ClusterError> {
        self.cluster_read(|world| {
            world.record_node_read(self.process, name);
            world.cluster.nodes.get(name).cloned()
        })
        .await
    }

    async fn may_patch_pods(&self, _: Option<&Name>) -> Result<bool, ClusterError> {
        self.cluster_read(|_| true).await
    }

    /// No promise depends on Kubernetes Events.
    async fn publish_event(&self, _: &KubeEvent) -> CallResult {
        CallResult::Done
    }

    async fn perform(&self, operation: &Operation) -> CallResult {
        self.world.with(|world| world.check_call(self.process, operation));
        let arrival = if self.fault_point("before a call").await { Arrival::AfterFreeze } else { Arrival::Prompt };
        let delivery = tokio::spawn(self.clone().deliver(operation.clone(), arrival));
        self.fault_point("during a call").await;
        let result = delivery.await.expect("the API server does not panic");
        self.fault_point("after a call").await;
        self.world.with(|world| world.record_call_result(self.process, operation, &result));
        result
    }
}

#[async_trait]
impl Store for Replica {
    async fn create(
        &self,
        drain: &Drain,
        first: &Recorded,
        guard: Option<&WorkerGuard>,
    ) -> Result<Creation, StoreError> {
        self.store_write(|world| {
            notify_of_command(world);
            world.store.create(drain, first, guard)
        })
        .await
    }

    async fn position(&self) -> Result<Position, StoreError> {
        self.store_call(|world| world.store.position).await
    }

    async fn holdings(&self, _: &ClusterName, since: Position) -> Result<Vec<Holding>, StoreError> {
        self.store_call(|world| world.store.holdings(since)).await
    }

    /// The simulated store runs outside the cluster.
    async fn address(&self) -> Result<Option<IpAddr>, StoreError> {
        self.store_call(|_| None).await
    }

    async fn find_by_key(&self, requester: &Actor, key: &str) -> Result<Option<Keyed>, StoreError> {
        self.store_call(|world| world.store.find_by_key(requester, key)).await
    }

    async fn holders(
        &self,
        _: &ClusterName,
        nodes: &[NodeName],
    ) -> Result<Vec<(DrainView, Vec<NodeName>)>, StoreError> {
        self.store_call(|world| world.store.holders(nodes)).await
    }

    async fn held(&self, _: &ClusterName, nodes: &[Target]) -> Result<Vec<(NodeName, DrainId)>, StoreError> {
        let uids: Vec<_> = nodes.iter().map(|node| &node.uid).collect();
        self.store_call(|world| world.store.held(&uids)).await
    }

    async fn append_command(
        &self,
        id: DrainId,
        envelope: CommandEnvelope,
    ) -> Result<Result<DrainView, Rejection>, StoreError> {
        self.store_write(|world| {
            notify_of_command(world);
            let command = envelope.command.clone();
            let result = world.store.append_command(id, envelope);
            world.trace(|| format!("drain {} is told {command:?}: {:?}", id.0.as_u128(), result.as_ref().err()));
            result
        })
        .await
    }

    async fn open_drains(&self, _: &ClusterName) -> Result<Vec<(DrainId, u64)>, StoreError> {
        self.store_call(|world| world.store.open_drains()).await
    }

    async fn events_after(&self, id: DrainId, seq: u64) -> Result<Vec<Recorded>, StoreError> {
        self.world.sleep_between(1, 10).await;
        self.store_call(|world| world.store.events_after(id, seq)).await
    }

    async fn backoffs(&self, _: &ClusterName) -> Result<Backoffs, StoreError> {
        self.store_call(|world| world.store.backoffs.clone()).await
    }

    async fn commit(&self, lease: &Lease, batches: &[Batch]) -> Result<Commit, StoreError> {
        let outcome = self
            .store_write(|world| {
                let outcome = world.store.commit(lease, batches);
                if outcome == Commit::Done {
                    world.check_commit(self.process, batches);
                }
                outcome
            })
            .await?;
        self.world.with(|world| world.record_commit(self.process, outcome));
        Ok(outcome)
    }

    fn command_notifications(&self) -> watch::Receiver<()> {
        self.world.with(|world| world.processes[self.process].command_notifications.subscribe())
    }

    /// The simulation has one cluster, so there are no clusters to balance between the replicas.
    async fn heartbeat(&self, _: Uuid, _: &[ClusterName], _: Duration) -> Result<(), StoreError> {
        self.store_call(|_| ()).await
    }

    async fn is_surplus(&self, _: &Lease) -> Result<bool, StoreError> {
        self.store_call(|_| false).await
    }

    async fn acquire(&self, cluster: &ClusterName, replica: Uuid, term: Duration) -> Result<Option<Lease>, StoreError> {
        self.store_call(|world| {
            let lease = world.store.acquire(cluster, replica, term, world.cluster.now);
            lease.inspect(|lease| world.trace(|| format!("replica {} leads in epoch {}", self.process, lease.epoch)))
        })
        .await
    }

    async fn renew(&self, lease: &Lease, term: Duration) -> Result<bool, StoreError> {
        self.store_call(|world| world.store.extend(lease, term, world.cluster.now)).await
    }

    async fn release(&self, lease: &Lease) -> Result<(), StoreError> {
        self.renew(lease, Duration::ZERO).await.map(drop)
    }

    async fn bind(&self, _: &ClusterName, uid: &Uid) -> Result<Uid, StoreError> {
        self.store_call(|world| world.store.bound.get_or_insert_with(|| uid.clone()).clone())
            .await
    }
}
