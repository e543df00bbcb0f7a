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

use crate::{Client, Node, TestNamespace, namespace::POOL_LABEL};

const SCAN_INTERVAL: Duration = Duration::from_millis(200);

/// Orders a node for each unschedulable pod that wants one of the scene's, from whichever namespace, until it is dropped.
pub struct Autoscaler {
    most_at_once: Arc<Mutex<usize>>,
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Autoscaler {
    /// A node joins `delay` after it was ordered.
    pub fn start(namespace: &TestNamespace, delay: Duration) -> Self {
        let (api, namespace) = (namespace.api().clone(), namespace.name().to_owned());
        let mut pool = Pool { api, namespace, delay, ordered: VecDeque::new(), nodes: Vec::new() };
        let ((stop, stopped), most_at_once) = (channel(), Arc::new(Mutex::new(0)));
        let most = most_at_once.clone();
        let scanning = thread::spawn(move || {
            while stopped.recv_timeout(SCAN_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                pool.order();
                let mut most = most.lock().unwrap();
                *most = pool.ordered.len().max(*most);
                drop(most);
                pool.deliver();
            }
        });
        Self { most_at_once, running: Some((stop, scanning)) }
    }

    /// The most nodes that were on order at one time.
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
    ordered: VecDeque<Instant>,
    nodes: Vec<Node>,
}

impl Pool {
    fn order(&mut self) {
        let list = self.api.get("/api/v1/pods").ok();
        let pods = || list["items"].as_array().into_iter().flatten();
        let waiting =
            pods().filter(|pod| pod["spec"]["nodeSelector"][POOL_LABEL] == *self.namespace && is_unschedulable(pod));
        // The scheduler may not have come back to a pod yet, though its node has joined.
        let empty = self.nodes.iter().filter(|node| pods().all(|pod| pod["spec"]["nodeName"] != node.name()));
        let lacking = waiting.count().saturating_sub(empty.count() + self.ordered.len());
        self.ordered.extend(std::iter::repeat_n(Instant::now(), lacking));
    }

    fn deliver(&mut self) {
        while self.ordered.front().is_some_and(|ordered| ordered.elapsed() >= self.delay) {
            self.ordered.pop_front();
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
    /// Installs the placeholders' PriorityClass, and returns a new namespace for this scene's placeholders.
    pub fn add_placeholder_namespace(&self) -> Self {
        let class = json!({"metadata": {"name": "ebbtide-placeholder"}, "value": -10, "preemptionPolicy": "Never"});
        let reply = self.api().post("/apis/scheduling.k8s.io/v1/priorityclasses", &class).send();
        assert!(reply.is_success() || reply.status == 409, "no PriorityClass: {}", reply.body);
        Self::new(self.cluster(), &format!("{}-placeholders", self.name()))
    }
}
