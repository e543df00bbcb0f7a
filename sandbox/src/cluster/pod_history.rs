//! The history of every pod. It comes from a single watch, so its times are in the order in which the API server stored
//! the changes.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::json::text;

/// What the watch has shown of one pod.
#[derive(Clone, Debug)]
pub struct PodRecord {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    /// The label `app`, as it was when the pod was created.
    pub app: String,
    pub node: Option<String>,
    pub created: Instant,
    /// When its deletion began.
    pub stopping: Option<Instant>,
    /// The grace period that its deletion began with.
    pub grace: Option<Duration>,
    pub gone: Option<Instant>,
    /// Ready, and not stopping.
    pub serving: bool,
    /// The pod as last seen.
    pub object: Value,
}

impl PodRecord {
    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }

    pub fn phase(&self) -> &str {
        self.object["status"]["phase"].as_str().unwrap_or_default()
    }

    fn first_seen(object: &Value, now: Instant) -> Self {
        let metadata = &object["metadata"];
        Self {
            uid: uid_of(object),
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            app: text(&metadata["labels"]["app"]),
            node: None,
            created: now,
            stopping: None,
            grace: None,
            gone: None,
            serving: false,
            object: Value::Null,
        }
    }

    fn update(&mut self, object: Value, presence: Presence, now: Instant) {
        self.node = object["spec"]["nodeName"].as_str().map(str::to_owned);
        if presence == Presence::Deleted {
            self.gone = Some(now);
        }
        let metadata = &object["metadata"];
        if self.stopping.is_none() && (self.gone.is_some() || metadata["deletionTimestamp"].is_string()) {
            self.stopping = Some(now);
            self.grace = metadata["deletionGracePeriodSeconds"].as_u64().map(Duration::from_secs);
        }
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        self.serving = self.stopping.is_none()
            && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
        self.object = object;
    }
}

pub fn uid_of(object: &Value) -> String {
    text(&object["metadata"]["uid"])
}

#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Exists,
    Deleted,
}

#[derive(Default)]
pub struct PodHistory {
    pods: HashMap<String, PodRecord>,
    /// For each namespace and app: each change in the number of serving pods, with its time.
    serving: HashMap<(String, String), Vec<(Instant, usize)>>,
}

impl PodHistory {
    pub fn observe(&mut self, object: Value, presence: Presence) -> &PodRecord {
        let now = Instant::now();
        let pod = self.pods.entry(uid_of(&object)).or_insert_with(|| PodRecord::first_seen(&object, now));
        let was_serving = pod.serving;
        pod.update(object, presence, now);
        if pod.serving != was_serving {
            let counts = self.serving.entry((pod.namespace.clone(), pod.app.clone())).or_default();
            let before = counts.last().map_or(0, |&(_, count)| count);
            counts.push((now, if pod.serving { before + 1 } else { before - 1 }));
        }
        pod
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodRecord> {
        self.pods.values()
    }

    pub fn serving(&self, namespace: &str, app: &str) -> Vec<(Instant, usize)> {
        self.serving.get(&(namespace.to_owned(), app.to_owned())).cloned().unwrap_or_default()
    }
}
