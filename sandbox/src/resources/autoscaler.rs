//! A stand-in node autoscaler, for pods that each need a node of their own.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        mpsc::{RecvTimeoutError, Sender, channel},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    TestNamespace,
    node::{Node, POOL_LABEL},
};
use crate::net::Client;

const SCAN_INTERVAL: Duration = Duration::from_millis(200);

/// Adds a node for each unschedulable pod that selects the test's nodes, whatever the pod's namespace. Stops when
/// dropped.
pub struct Autoscaler {
    most_at_once: Arc<Mutex<usize>>,
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Autoscaler {
    /// A node joins the cluster `delay` after the autoscaler requests it.
    pub fn start(namespace: &TestNamespace, delay: Duration) -> Self {
        let (api, namespace) = (namespace.api().clone(), namespace.name().to_owned());
        let mut pool = Pool { api, namespace, delay, requested: VecDeque::new(), nodes: Vec::new() };
        let ((stop, stopped), most_at_once) = (channel(), Arc::new(Mutex::new(0)));
        let most = most_at_once.clone();
        let scanning = thread::spawn(move || {
            while stopped.recv_timeout(SCAN_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                pool.request_nodes();
                let mut most = most.lock().unwrap();
                *most = pool.requested.len().max(*most);
                drop(most);
                pool.register_nodes();
            }
        });
        Self { most_at_once, running: Some((stop, scanning)) }
    }

    /// The largest number of nodes that were requested, and had not joined yet, at one time.
    pub fn most_at_once(&self) -> usize {
        *self.most_at_once.lock().unwrap()
    }
}

impl Drop for Autoscaler {
    fn drop(&mut self) {
        if let Some((stop, scanning)) = self.running.take() {
            drop(stop);
            let _ = scanning.join();
        }
    }
}

struct Pool {
    api: Client,
    namespace: String,
    delay: Duration,
    requested: VecDeque<Instant>,
    nodes: Vec<Node>,
}

impl Pool {
    fn request_nodes(&mut self) {
        let list = self.api.get("/api/v1/pods").ok();
        let pods = || list["items"].as_array().into_iter().flatten();
        let waiting =
            pods().filter(|pod| pod["spec"]["nodeSelector"][POOL_LABEL] == *self.namespace && is_unschedulable(pod));
        // A node may have joined before the scheduler has retried the pod, so an empty node counts as that pod's node.
        let empty = self.nodes.iter().filter(|node| pods().all(|pod| pod["spec"]["nodeName"] != node.name()));
        let lacking = waiting.count().saturating_sub(empty.count() + self.requested.len());
        self.requested.extend(std::iter::repeat_n(Instant::now(), lacking));
    }

    fn register_nodes(&mut self) {
        while self.requested.front().is_some_and(|requested| requested.elapsed() >= self.delay) {
            self.requested.pop_front();
            let name = format!("{}-added-{}", self.namespace, self.nodes.len() + 1);
            self.nodes.push(Node::register(&self.api, &self.namespace, name, json!({})));
        }
    }
}

fn is_unschedulable(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "PodScheduled" && condition["reason"] == "Unschedulable")
}

impl TestNamespace {
    /// Installs the placeholders' PriorityClass, and returns a new namespace for this test's placeholders.
    pub fn add_placeholder_namespace(&self) -> Self {
        let class = json!({"metadata": {"name": "ebbtide-placeholder"}, "value": -10, "preemptionPolicy": "Never"});
        let reply = self.api().post("/apis/scheduling.k8s.io/v1/priorityclasses", &class).send();
        assert!(reply.is_success() || reply.status == 409, "no PriorityClass: {}", reply.body);
        Self::new(self.cluster(), &format!("{}-placeholders", self.name()))
    }
}
