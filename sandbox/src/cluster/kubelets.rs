//! Stand-in kubelets for every node. They run no containers, but report each pod's status as a kubelet would. A pod
//! becomes Running and Ready after its start time. A deleted pod becomes Succeeded after its stop time, and is then
//! removed.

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

use super::pod_history::{PodHistory, PodRecord, Presence, uid_of};
use crate::{
    background::Task,
    net::{Call, Client},
};

/// Pod annotations with a duration: how long the pod takes to become Ready, and to exit after its deletion.
pub const START_TIME: &str = "sandbox/start-time";
pub const STOP_TIME: &str = "sandbox/stop-time";
/// A pod with this annotation runs, but never becomes Ready.
pub const NEVER_READY: &str = "sandbox/never-ready";
/// A pod with this annotation ends as Failed when it is stopped, like one that does not handle SIGTERM.
pub const FAILS_WHEN_STOPPED: &str = "sandbox/fails-when-stopped";

const RETRY: Duration = Duration::from_millis(200);
const REQUESTS_AT_ONCE: usize = 32;

/// A step of a pod's life that a test holds back, so that the test does not depend on timing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hold {
    /// New pods stay Pending.
    Start,
    /// Deleted pods stay Terminating, even after their grace period, as on a node whose kubelet is down.
    Stop,
}

/// A hold, with the namespace and the app whose pods it applies to.
pub type AppHold = (Hold, String, String);

pub struct Kubelets {
    shared: Arc<Shared>,
    _watching: Task,
}

struct Shared {
    api: Client,
    requests: Semaphore,
    holds: watch::Sender<HashSet<AppHold>>,
    history: Mutex<PodHistory>,
}

impl Kubelets {
    pub fn start(api: Client) -> Self {
        let requests = Semaphore::new(REQUESTS_AT_ONCE);
        let shared = Arc::new(Shared { api, requests, holds: watch::Sender::default(), history: Mutex::default() });
        let mut watcher = PodWatcher { shared: shared.clone(), stop_senders: HashMap::new(), workers: JoinSet::new() };
        let watching = Task::spawn(async move {
            loop {
                // An error means that the API server is down or that the watch has expired. List again.
                let _ = watcher.list_and_watch().await;
                sleep(RETRY).await;
            }
        });
        Self { shared, _watching: watching }
    }

    pub fn history(&self) -> MutexGuard<'_, PodHistory> {
        self.shared.history.lock().unwrap()
    }

    pub fn hold(&self, hold: AppHold) {
        self.shared.holds.send_modify(|holds| {
            holds.insert(hold);
        });
    }

    pub fn remove_hold(&self, hold: &AppHold) {
        self.shared.holds.send_modify(|holds| {
            holds.remove(hold);
        });
    }
}

struct PodWatcher {
    shared: Arc<Shared>,
    /// For each pod that has a worker: the channel that tells the worker to stop the pod, with the grace period. `None`
    /// once that message is sent.
    stop_senders: HashMap<String, Option<oneshot::Sender<Duration>>>,
    workers: JoinSet<()>,
}

impl PodWatcher {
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
        let history = self.shared.history.lock().unwrap();
        let missing = history.pods().filter(|pod| pod.gone.is_none() && !listed.contains(&pod.uid));
        missing.map(|pod| pod.object.clone()).collect()
    }

    fn observe(&mut self, object: Value, presence: Presence) {
        while self.workers.try_join_next().is_some() {}
        let mut history = self.shared.history.lock().unwrap();
        let pod = history.observe(object, presence);
        if pod.gone.is_some() || pod.node.is_none() {
            self.stop_senders.remove(&pod.uid);
            return;
        }
        let stop_sender = self.stop_senders.entry(pod.uid.clone()).or_insert_with(|| {
            let (sender, receiver) = oneshot::channel();
            self.workers
                .spawn(PodWorker { shared: self.shared.clone(), pod: pod.clone() }.run(receiver));
            Some(sender)
        });
        if pod.stopping.is_some()
            && let Some(sender) = stop_sender.take()
        {
            let _ = sender.send(pod.grace.unwrap_or_default());
        }
    }
}

/// Starts one pod, and stops it when it is deleted.
struct PodWorker {
    shared: Arc<Shared>,
    pod: PodRecord,
}

impl PodWorker {
    async fn run(self, mut stop_receiver: oneshot::Receiver<Duration>) {
        let grace = tokio::select! {
            biased;
            grace = &mut stop_receiver => grace,
            () = self.start() => stop_receiver.await,
        };
        // If the channel closed without a message, the pod was removed with no graceful stop.
        if let Ok(grace) = grace {
            self.stop(grace).await;
        }
    }

    async fn start(&self) {
        sleep(self.annotated_duration(START_TIME)).await;
        self.wait_while_held(Hold::Start).await;
        let status = if self.annotation(NEVER_READY).is_some() { PodStatus::Unready } else { PodStatus::Ready };
        self.send_with_retries(|api| status.call(api, &self.pod)).await;
    }

    async fn stop(&self, grace: Duration) {
        sleep(self.annotated_duration(STOP_TIME).min(grace)).await;
        self.wait_while_held(Hold::Stop).await;
        let status =
            if self.annotation(FAILS_WHEN_STOPPED).is_some() { PodStatus::Failed } else { PodStatus::Succeeded };
        self.send_with_retries(|api| status.call(api, &self.pod)).await;
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": self.pod.uid}});
        self.send_with_retries(|api| api.delete(&self.pod.path()).json(&options)).await;
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.pod.object["metadata"]["annotations"][key].as_str()
    }

    fn annotated_duration(&self, key: &str) -> Duration {
        self.annotation(key)
            .and_then(|text| text.parse::<SignedDuration>().ok())
            .unwrap_or_default()
            .unsigned_abs()
    }

    async fn wait_while_held(&self, hold: Hold) {
        let hold = (hold, self.pod.namespace.clone(), self.pod.app.clone());
        let _ = self.shared.holds.subscribe().wait_for(|holds| !holds.contains(&hold)).await;
    }

    /// Repeats a call until it succeeds, or until the pod is gone or replaced by a pod of the same name.
    async fn send_with_retries(&self, call: impl Fn(&Client) -> Call) {
        loop {
            let permit = self.shared.requests.acquire().await;
            let reply = call(&self.shared.api).fetch().await;
            drop(permit);
            if reply.is_ok_and(|reply| reply.is_success() || matches!(reply.status, 404 | 409 | 422)) {
                return;
            }
            sleep(RETRY).await;
        }
    }
}

/// A pod status, as a kubelet sends it.
#[derive(Clone, Copy, PartialEq)]
pub enum PodStatus {
    Ready,
    Unready,
    Succeeded,
    Failed,
}

impl PodStatus {
    pub fn call(self, api: &Client, pod: &PodRecord) -> Call {
        let now = Timestamp::now();
        let ready = if self == Self::Ready { "True" } else { "False" };
        let mut status = json!({"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": now}]});
        match self {
            Self::Succeeded => status["phase"] = json!("Succeeded"),
            Self::Failed => status["phase"] = json!("Failed"),
            Self::Ready | Self::Unready => {
                status["phase"] = json!("Running");
                status["startTime"] = json!(now);
            }
        }
        let patch = json!({"metadata": {"uid": pod.uid}, "status": status}).to_string();
        api.call(Method::PATCH, &format!("{}/status", pod.path()))
            .body("application/strategic-merge-patch+json", patch)
    }
}
