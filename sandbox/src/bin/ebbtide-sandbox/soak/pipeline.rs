//! Acts as a pipeline: requests one drain after another, from any replica that answers.

use std::{sync::atomic::Ordering, thread::sleep, time::Duration};

use anyhow::{Context, Result, ensure};
use ebbtide_sandbox::{
    Call, Client, Node, Server, text,
    wait::{TIMEOUT, try_for},
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::lane::Lane;

/// This is long because a drain may lose its leader many times.
const LONGEST_DRAIN: Duration = Duration::from_secs(300);

pub struct Pipeline<'a> {
    lane: &'a Lane,
    replicas: Vec<Client>,
    random: Rng,
    pub accepted: Vec<String>,
    /// The pods that were still detached when their drain ended, summed over all drains.
    pub left_detached: usize,
    /// The nodes that still had a mark after they were released or cancelled, summed over all drains.
    pub left_marked: usize,
}

impl<'a> Pipeline<'a> {
    pub fn new(lane: &'a Lane, replicas: &[Server], random: Rng) -> Self {
        let replicas = replicas.iter().map(|replica| replica.api().clone()).collect();
        Self { lane, replicas, random, accepted: Vec::new(), left_detached: 0, left_marked: 0 }
    }

    /// Drains the two fullest nodes. One drain in five is cancelled midway.
    pub fn drain_and_release(&mut self) -> Result<()> {
        let mut nodes: Vec<_> = self.lane.nodes.iter().collect();
        nodes.sort_by_cached_key(|node| node.pods().len());
        let names: Vec<_> = nodes.iter().rev().take(2).map(|node| node.name()).collect();
        let request = json!({"nodes": names, "max_parallel": self.random.usize(1..=2), "settle": "200ms"});
        let key = self.accepted.len().to_string();
        let id = text(&self.call(|api| api.post("/v1/drains", &request).header("Idempotency-Key", &key))?["id"]);
        let path = format!("/v1/drains/{id}");
        self.accepted.push(id);

        self.lane.draining.store(true, Ordering::Relaxed);
        if self.random.u8(..5) == 0 {
            sleep(Duration::from_millis(self.random.u64(..3000)));
            self.call(|api| api.post(&format!("{path}/cancel"), &json!({})))?;
        }
        self.wait_for(&path, "the drain ends", |drain| drain["ended_at"].is_string())?;
        self.lane.draining.store(false, Ordering::Relaxed);
        self.left_detached += self.detached_pods();

        self.call(|api| api.post(&format!("{path}/release"), &json!({})))?;
        let is_released = |node: &Value| matches!(node["phase"].as_str(), Some("released" | "cancelled"));
        self.wait_for(&format!("{path}/nodes"), "the nodes are released", |nodes| {
            nodes["items"].as_array().is_some_and(|nodes| nodes.iter().all(is_released))
        })?;
        self.left_marked += nodes.into_iter().filter(|node| is_marked(node)).count();
        Ok(())
    }

    fn detached_pods(&self) -> usize {
        let pods = self.lane.namespace.api().get(&self.lane.namespace.path("pods")).ok();
        let is_detached = |metadata: &&Value| {
            metadata["annotations"]["ebbtide/detached"].is_string() && metadata["deletionTimestamp"].is_null()
        };
        pods["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|pod| &pod["metadata"])
            .filter(is_detached)
            .count()
    }

    fn wait_for(&mut self, path: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
        let mut latest = Value::Null;
        let seen = try_for(what, LONGEST_DRAIN, || {
            latest = self.call(|api| api.get(path))?;
            Ok(holds(&latest).then_some(()))
        });
        seen.with_context(|| format!("{path} last read {latest}"))
    }

    /// Tries replicas at random until one answers.
    fn call(&mut self, call: impl Fn(&Client) -> Call) -> Result<Value> {
        let reply = try_for("a replica answers", TIMEOUT, || {
            let replica = &self.replicas[self.random.usize(..self.replicas.len())];
            Ok(call(replica).try_send().ok().filter(|reply| reply.status != 503))
        })?;
        ensure!(reply.is_success(), "a replica answered {}: {}", reply.status, reply.body);
        Ok(reply.body)
    }
}

fn is_marked(node: &Node) -> bool {
    let node = node.read();
    let parts = [&node["metadata"]["annotations"], &node["metadata"]["labels"], &node["spec"]["taints"]];
    let marks = ["ebbtide/", "exclude-from-external-load-balancers"];
    node["spec"]["unschedulable"] == true
        || parts.iter().any(|part| marks.iter().any(|mark| part.to_string().contains(mark)))
}
