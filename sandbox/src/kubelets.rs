//! Stand-in kubelets for every node. They run no containers, and report for each pod what a kubelet would:
//! Running and Ready after its start time; once it is deleted, Succeeded after its stop time, and then its removal.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    sync::{Semaphore, oneshot, watch},
    task::JoinSet,
    time::sleep,
};

use crate::{
    Call, Client, PodRecord,
    background::Task,
    record::{Presence, Record, uid_of},
};

/// Pod annotations with a duration: until the pod is Ready, and until it exits once it is told to.
pub const START_TIME: &str = "sandbox/start-time";
pub const STOP_TIME: &str = "sandbox/stop-time";
/// A pod with this annotation runs, but never becomes Ready.
pub const NEVER_READY: &str = "sandbox/never-ready";

const RETRY: Duration = Duration::from_millis(200);
const REQUESTS_AT_ONCE: usize = 32;

/// A step of a pod's life that a test holds back, so that it need not race against a clock.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hold {
    /// New pods stay Pending.
    Start,
    /// Deleted pods stay Terminating, also past their grace period, as on a node whose kubelet is down.
    Stop,
}

/// A hold on the pods of a namespace and an app.
pub type AppHold = (Hold, String, String);

pub struct Kubelets {
    shared: Arc<Shared>,
    _following: Task,
}

struct Shared {
    api: Client,
    requests: Semaphore,
    holds: watch::Sender<HashSet<AppHold>>,
    record: Mutex<Record>,
}

impl Kubelets {
    pub fn start(api: Client) -> Self {
        let requests = Semaphore::new(REQUESTS_AT_ONCE);
        let shared = Arc::new(Shared { api, requests, holds: watch::Sender::default(), record: Mutex::default() });
        let mut follower = Follower { shared: shared.clone(), stop_orders: HashMap::new(), workers: JoinSet::new() };
        let following = Task::spawn(async move {
            loop {
                // An error means that the API server is away or the watch has expired: list again.
                let _ = follower.list_and_watch().await;
                sleep(RETRY).await;
            }
        });
        Self { shared, _following: following }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.shared.record.lock().unwrap()
    }

    pub fn hold(&self, hold: AppHold) {
        self.shared.holds.send_modify(|holds| _ = holds.insert(hold));
    }

    pub fn remove_hold(&self, hold: &AppHold) {
        self.shared.holds.send_modify(|holds| _ = holds.remove(hold));
    }
}

struct Follower {
    shared: Arc<Shared>,
    /// For each pod that has a worker: the way to give it its grace period, until that is done.
    stop_orders: HashMap<String, Option<oneshot::Sender<Duration>>>,
    workers: JoinSet<()>,
}

impl Follower {
    async fn list_and_watch(&mut self) -> Result<()> {
        let pods = self.shared.api.get("/api/v1/pods").fetch().await?.body;
        let listed = pods["items"].as_array().context("not a list")?;
        for vanished in self.missing_from(listed) {
            self.observe(vanished, Presence::Deleted);
        }
        for pod in listed {
            self.observe(pod.clone(), Presence::Exists);
        }
        let version = pods["metadata"]["resourceVersion"].as_str().context("no version")?;
        let mut changes = self
            .shared
            .api
            .get("/api/v1/pods?watch=true")
            .query("resourceVersion", version)
            .open()
            .await?;
        while let Some(line) = changes.next().await {
            let mut change: Value = serde_json::from_str(&line)?;
            ensure!(change["type"] != "ERROR", "the watch has expired");
            let presence = if change["type"] == "DELETED" { Presence::Deleted } else { Presence::Exists };
            self.observe(change["object"].take(), presence);
        }
        Ok(())
    }

    fn missing_from(&self, listed: &[Value]) -> Vec<Value> {
        let listed: HashSet<_> = listed.iter().map(uid_of).collect();
        let record = self.shared.record.lock().unwrap();
        let missing = record.pods().filter(|pod| pod.gone.is_none() && !listed.contains(&pod.uid));
        missing.map(|pod| pod.object.clone()).collect()
    }

    fn observe(&mut self, object: Value, presence: Presence) {
        while self.workers.try_join_next().is_some() {}
        let mut record = self.shared.record.lock().unwrap();
        let pod = record.note(object, presence);
        if pod.gone.is_some() || pod.node.is_none() {
            self.stop_orders.remove(&pod.uid);
            return;
        }
        let stop_order = self.stop_orders.entry(pod.uid.clone()).or_insert_with(|| {
            let (order, ordered) = oneshot::channel();
            self.workers.spawn(Worker { shared: self.shared.clone(), pod: pod.clone() }.run(ordered));
            Some(order)
        });
        if let Some(order) = stop_order.take_if(|_| pod.stopping.is_some()) {
            let _ = order.send(pod.grace.unwrap_or_default());
        }
    }
}

/// Takes one pod through its life.
struct Worker {
    shared: Arc<Shared>,
    pod: PodRecord,
}

impl Worker {
    async fn run(self, mut stop_order: oneshot::Receiver<Duration>) {
        let grace = tokio::select! {
            biased;
            grace = &mut stop_order => grace,
            () = self.start() => stop_order.await,
        };
        // Without an order, the pod was removed outright.
        if let Ok(grace) = grace {
            self.stop(grace).await;
        }
    }

    async fn start(&self) {
        sleep(self.pace(START_TIME)).await;
        self.pass(Hold::Start).await;
        let report = if self.annotation(NEVER_READY).is_some() { Report::Unready } else { Report::Ready };
        self.deliver(|api| report.call(api, &self.pod)).await;
    }

    async fn stop(&self, grace: Duration) {
        sleep(self.pace(STOP_TIME).min(grace)).await;
        self.pass(Hold::Stop).await;
        self.deliver(|api| Report::Succeeded.call(api, &self.pod)).await;
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": self.pod.uid}});
        self.deliver(|api| api.delete(&self.pod.path()).json(&options)).await;
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.pod.object["metadata"]["annotations"][key].as_str()
    }

    fn pace(&self, key: &str) -> Duration {
        self.annotation(key)
            .and_then(|text| text.parse::<SignedDuration>().ok())
            .unwrap_or_default()
            .unsigned_abs()
    }

    async fn pass(&self, hold: Hold) {
        let hold = (hold, self.pod.namespace.clone(), self.pod.app.clone());
        let _ = self.shared.holds.subscribe().wait_for(|holds| !holds.contains(&hold)).await;
    }

    /// Repeats a call until it is granted, or the pod turns out to be gone or a namesake.
    async fn deliver(&self, call: impl Fn(&Client) -> Call) {
        loop {
            let turn = self.shared.requests.acquire().await;
            let reply = call(&self.shared.api).fetch().await;
            drop(turn);
            if reply.is_ok_and(|reply| reply.is_success() || matches!(reply.status, 404 | 409 | 422)) {
                return;
            }
            sleep(RETRY).await;
        }
    }
}

/// A pod status, as a kubelet sends it.
#[derive(Clone, Copy, PartialEq)]
pub enum Report {
    Ready,
    Unready,
    Succeeded,
}

impl Report {
    pub fn call(self, api: &Client, pod: &PodRecord) -> Call {
        let now = Timestamp::now();
        let ready = if self == Self::Ready { "True" } else { "False" };
        let mut status = json!({"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": now}]});
        if self == Self::Succeeded {
            status["phase"] = json!("Succeeded");
        } else {
            status["phase"] = json!("Running");
            status["startTime"] = json!(now);
        }
        let patch = json!({"metadata": {"uid": pod.uid}, "status": status}).to_string();
        api.call(Method::PATCH, &format!("{}/status", pod.path()))
            .body("application/strategic-merge-patch+json", patch)
    }
}
