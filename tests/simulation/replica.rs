//! One replica's two ports. Every call passes the faults and the checks on its way to the store or the cluster.

use std::{future::pending, time::Duration};

use async_stream::stream;
use async_trait::async_trait;
use ebbtide::{
    domain::{
        self,
        call::{CallResult, Operation},
        capacity::Backoffs,
        drain::{
            Drain,
            command::Rejection,
            event::{Recorded, Target},
        },
        kube_event::KubeEvent,
        names::{Actor, ClusterName, DrainId, NodeName, Uid},
        reconcile::Batch,
        snapshot::{Change, Kind, Node, Object},
        view::DrainView,
    },
    engine::ports::{Cluster, ClusterError, CommandEnvelope, Commit, Creation, Keyed, Lease, Store, StoreError},
};
use futures::{
    StreamExt,
    stream::{BoxStream, once, select_all},
};
use tokio::{sync::watch, time::sleep};
use uuid::Uuid;

use crate::{
    checks::Arrival,
    faults::{LONGEST_DELAY_MILLIS, LONGEST_STALL_MILLIS},
    world::{Shared, World},
};

const UNREACHABLE: &str = "the API server cannot be reached";

#[derive(Clone)]
pub struct Replica {
    pub world: Shared,
    pub process: usize,
}

impl Replica {
    /// Returns once the process runs, which a killed one never does again. Says whether it was frozen.
    async fn awake(&self) -> bool {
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
            // The tasks of a process that thaws go on in any order.
            self.world.pause(0, 20).await;
            was_frozen = true;
        }
    }

    async fn hazard(&self, moment: &str) -> bool {
        self.world.with(|world| world.endanger(self.process, moment));
        self.awake().await
    }

    async fn query<T>(&self, run: impl FnOnce(&mut World) -> T) -> Result<T, StoreError> {
        self.awake().await;
        self.world.with(|world| {
            if world.is_store_down() || world.strikes(|faults| faults.store_error) {
                return Err(StoreError::Unavailable("no connection".into()));
            }
            let result = run(world);
            if world.strikes(|faults| faults.lost_store_reply) {
                world.note(|| format!("replica {} loses the store's reply", self.process));
                return Err(StoreError::Unavailable("the connection was cut".into()));
            }
            Ok(result)
        })
    }

    async fn write<T>(&self, run: impl FnOnce(&mut World) -> T) -> Result<T, StoreError> {
        self.hazard("before a commit").await;
        self.world.pause(1, 20).await;
        let result = self.query(run).await;
        self.hazard("after a commit").await;
        result
    }

    async fn read<T>(&self, run: impl FnOnce(&mut World) -> T) -> Result<T, ClusterError> {
        self.awake().await;
        let result = self.world.with(|world| {
            let fails = world.is_cluster_down() || world.strikes(|faults| faults.failed_read);
            if fails { Err(ClusterError(UNREACHABLE.into())) } else { Ok(run(world)) }
        });
        self.world.pause(1, 40).await;
        self.awake().await;
        result
    }

    /// The request's way through the network and the API server, which goes on whatever becomes of its sender.
    async fn deliver(self, operation: Operation, arrival: Arrival) -> CallResult {
        self.world.pause(1, 80).await;
        let (world, process) = (self.world.clone(), self.process);
        let unknown = CallResult::Unknown("the API server did not answer".into());
        self.world.with(|now| {
            if now.is_cluster_down() {
                CallResult::Unknown(UNREACHABLE.into())
            } else if now.strikes(|faults| faults.refusal) {
                let throttled = CallResult::Throttled(domain::duration::Duration::seconds(now.dice.one_of([1, 2])));
                now.dice.one_of([
                    throttled,
                    CallResult::Refused("an admission webhook denied the request".into()),
                    unknown,
                ])
            } else if !now.strikes(|faults| faults.lost_cluster_reply) {
                now.carry_out(process, &operation, arrival)
            } else if now.dice.chance(0.6) {
                now.carry_out(process, &operation, arrival);
                unknown
            } else {
                tokio::spawn(async move {
                    world.pause(1, LONGEST_DELAY_MILLIS).await;
                    world.with(|world| world.carry_out(process, &operation, arrival.max(Arrival::Delayed)));
                });
                unknown
            }
        })
    }

    async fn lag(&self) {
        let stalls = self.world.with(|world| world.strikes(|faults| faults.stalled_watch));
        self.world.pause(1, if stalls { LONGEST_STALL_MILLIS } else { 60 }).await;
        self.awake().await;
    }

    /// Lists one kind and then follows its log, at a pace of its own.
    fn follow(self, kind: Kind) -> BoxStream<'static, Change> {
        let grown = self.world.with(|world| world.cluster.logs.entry(kind).or_default().grown.clone());
        let length = move |world: &mut World| world.cluster.logs[&kind].changes.len();
        let mut resume_at = None;
        Box::pin(stream! {
            loop {
                let opened = self.read(|world| match resume_at {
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
                            grown.notified().await;
                        }
                        let end = self.world.with(length);
                        self.lag().await;
                        if self.world.with(|world| world.is_cluster_down() || world.strikes(|it| it.broken_watch)) {
                            break;
                        }
                        for change in self.world.with(|world| {
                            world.note(|| format!("replica {} sees {kind:?} changes {position}..{end}", self.process));
                            world.cluster.logs[&kind].changes[position..end].to_vec()
                        }) {
                            yield change;
                        }
                        position = end;
                    }
                    resume_at = self.world.with(|world| world.dice.chance(0.5)).then_some(position);
                }
                self.world.with(|world| world.note(|| format!("replica {} has no {kind:?} watch", self.process)));
                yield Change::Broken(kind, UNREACHABLE.into());
                self.world.pause(200, 3_000).await;
            }
        })
    }
}

fn listing(world: &World, kind: Kind) -> Vec<Change> {
    let present = world.cluster.list(kind).map(|object| object.uid().clone()).collect();
    world
        .cluster
        .list(kind)
        .map(|it| Change::Put(kind, it.clone()))
        .chain([Change::Listed(kind, present)])
        .collect()
}

fn notify_of_command(world: &mut World) {
    if !world.strikes(|faults| faults.lost_notification) {
        world.processes.iter().for_each(|process| process.command_notifications.send_replace(()));
    }
}

#[async_trait]
impl Cluster for Replica {
    async fn identity(&self) -> Result<Uid, ClusterError> {
        self.read(|_| "kube-system".into()).await
    }

    fn watch(&self) -> BoxStream<'static, Change> {
        select_all(Kind::ALL.iter().map(|kind| self.clone().follow(*kind))).boxed()
    }

    fn list(&self, kind: Kind) -> BoxStream<'_, Result<Vec<Object>, ClusterError>> {
        once(self.read(move |world| world.cluster.list(kind).cloned().collect())).boxed()
    }

    async fn pods_on(&self, node: &NodeName) -> Result<Vec<Object>, ClusterError> {
        let is_wanted = |it: &&Object| matches!(it, Object::Pod(pod) if pod.node.as_ref() == Some(node));
        self.read(|world| {
            world.witness_pod_list(self.process, node);
            world.cluster.list(Kind::Pod).filter(is_wanted).cloned().collect()
        })
        .await
    }

    async fn node(&self, name: &NodeName) -> Result<Option<Node>, ClusterError> {
        self.read(|world| {
            world.witness_node_read(self.process, name);
            world.cluster.nodes.get(name).cloned()
        })
        .await
    }

    /// Kubernetes Events bear on no promise.
    async fn publish_event(&self, _: &KubeEvent) -> CallResult {
        CallResult::Done
    }

    async fn perform(&self, operation: &Operation) -> CallResult {
        self.world.with(|world| world.check_call(self.process, operation));
        let arrival = if self.hazard("before a call").await { Arrival::AfterFreeze } else { Arrival::Prompt };
        let delivery = tokio::spawn(self.clone().deliver(operation.clone(), arrival));
        self.hazard("during a call").await;
        let answer = delivery.await.expect("the API server does not panic");
        self.hazard("after a call").await;
        self.world.with(|world| world.witness_answer(self.process, operation, &answer));
        answer
    }
}

#[async_trait]
impl Store for Replica {
    async fn create(&self, drain: &Drain, first: &Recorded) -> Result<Creation, StoreError> {
        self.write(|world| {
            notify_of_command(world);
            world.store.create(drain, first)
        })
        .await
    }

    async fn find_by_key(&self, requester: &Actor, key: &str) -> Result<Option<Keyed>, StoreError> {
        self.query(|world| world.store.find_by_key(requester, key)).await
    }

    async fn holders(
        &self,
        _: &ClusterName,
        nodes: &[NodeName],
    ) -> Result<Vec<(DrainView, Vec<NodeName>)>, StoreError> {
        self.query(|world| world.store.holders(nodes)).await
    }

    async fn held(&self, _: &ClusterName, nodes: &[Target]) -> Result<Vec<(NodeName, DrainId)>, StoreError> {
        let uids: Vec<_> = nodes.iter().map(|node| &node.uid).collect();
        self.query(|world| world.store.held(&uids)).await
    }

    async fn append_command(
        &self,
        id: DrainId,
        envelope: CommandEnvelope,
    ) -> Result<Result<DrainView, Rejection>, StoreError> {
        self.write(|world| {
            notify_of_command(world);
            let command = envelope.command.clone();
            let verdict = world.store.append_command(id, envelope);
            world.note(|| format!("drain {} is told {command:?}: {:?}", id.0.as_u128(), verdict.as_ref().err()));
            verdict
        })
        .await
    }

    async fn open_drains(&self, _: &ClusterName) -> Result<Vec<(DrainId, u64)>, StoreError> {
        self.query(|world| world.store.open_drains()).await
    }

    async fn events_after(&self, id: DrainId, seq: u64) -> Result<Vec<Recorded>, StoreError> {
        self.world.pause(1, 10).await;
        self.query(|world| world.store.events_after(id, seq)).await
    }

    async fn backoffs(&self, _: &ClusterName) -> Result<Backoffs, StoreError> {
        self.query(|world| world.store.backoffs.clone()).await
    }

    async fn commit(&self, lease: &Lease, batches: &[Batch]) -> Result<Commit, StoreError> {
        let outcome = self
            .write(|world| {
                let outcome = world.store.commit(lease, batches);
                if outcome == Commit::Done {
                    world.check_commit(self.process, batches);
                }
                outcome
            })
            .await?;
        self.world.with(|world| world.witness_commit(self.process, outcome));
        Ok(outcome)
    }

    fn command_notifications(&self) -> watch::Receiver<()> {
        self.world.with(|world| world.processes[self.process].command_notifications.subscribe())
    }

    /// With one cluster there is nothing to share out.
    async fn heartbeat(&self, _: Uuid, _: &[ClusterName], _: Duration) -> Result<(), StoreError> {
        self.query(|_| ()).await
    }

    async fn is_surplus(&self, _: &Lease) -> Result<bool, StoreError> {
        self.query(|_| false).await
    }

    async fn acquire(&self, cluster: &ClusterName, replica: Uuid, term: Duration) -> Result<Option<Lease>, StoreError> {
        self.query(|world| {
            let lease = world.store.acquire(cluster, replica, term, world.cluster.now);
            lease.inspect(|lease| world.note(|| format!("replica {} leads in epoch {}", self.process, lease.epoch)))
        })
        .await
    }

    async fn renew(&self, lease: &Lease, term: Duration) -> Result<bool, StoreError> {
        self.query(|world| world.store.extend(lease, term, world.cluster.now)).await
    }

    async fn release(&self, lease: &Lease) -> Result<(), StoreError> {
        self.renew(lease, Duration::ZERO).await.map(drop)
    }

    async fn bind(&self, _: &ClusterName, uid: &Uid) -> Result<Uid, StoreError> {
        self.query(|world| world.store.bound.get_or_insert_with(|| uid.clone()).clone()).await
    }
}
