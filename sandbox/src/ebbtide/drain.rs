//! Reads, commands and waits for one drain through the REST API.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    json::text,
    net::{Call, Client},
    resources::Node,
    wait,
};

/// A handle to one drain. If the test fails, dropping the handle prints the drain and its events.
pub struct Drain {
    api: Client,
    id: String,
}

impl Drain {
    /// `shown` is the drain as `api` returned it.
    #[track_caller]
    pub fn new(api: &Client, shown: &Value) -> Self {
        Self { api: api.clone(), id: shown["id"].as_str().expect("a drain has an id").to_owned() }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// A GET of the drain's path followed by `tail`.
    pub fn get(&self, tail: &str) -> Call {
        self.api.get(&format!("/v1/drains/{}{tail}", self.id))
    }

    /// A command such as `cancel`.
    pub fn command(&self, name: &str, body: &Value) -> Call {
        self.api.post(&format!("/v1/drains/{}/{name}", self.id), body)
    }

    #[track_caller]
    pub fn cancel(&self) {
        self.command("cancel", &json!({})).ok();
    }

    #[track_caller]
    pub fn release(&self) {
        self.command("release", &json!({})).ok();
    }

    #[track_caller]
    pub fn read(&self) -> Value {
        self.get("").ok()
    }

    #[track_caller]
    pub fn nodes(&self) -> Vec<Value> {
        self.api.list(&format!("/v1/drains/{}/nodes", self.id), 100)
    }

    #[track_caller]
    pub fn pods(&self) -> Vec<Value> {
        self.api.list(&format!("/v1/drains/{}/pods", self.id), 100)
    }

    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.api.list(&format!("/v1/drains/{}/events", self.id), 100)
    }

    #[track_caller]
    pub fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == kind).collect()
    }

    #[track_caller]
    pub fn phase(&self, node: &Node) -> String {
        text(&self.get(&format!("/nodes/{}", node.name())).ok()["phase"])
    }

    /// Each pod's state, by its name.
    #[track_caller]
    pub fn pod_states(&self) -> BTreeMap<String, String> {
        self.pods().iter().map(|pod| (text(&pod["name"]), text(&pod["state"]))).collect()
    }

    /// Waits until the drain ends, asserts that it ended in `state`, and returns the drain.
    #[track_caller]
    pub fn ends(&self, state: &str) -> Value {
        let drain = wait::until_some("the drain ends", || Some(self.read()).filter(has_ended));
        assert_eq!(drain["state"], state, "the drain ended in another state");
        drain
    }

    /// Waits until `node` is in `phase`.
    #[track_caller]
    pub fn reaches(&self, node: &Node, phase: &str) {
        wait::until(&format!("{} is in the phase {phase}", node.name()), || self.phase(node) == phase);
    }

    /// Waits for an event of the type `kind`, and returns the first such event.
    #[track_caller]
    pub fn records(&self, kind: &str) -> Value {
        self.wait_for(&format!("the event {kind}"), |_| self.events_of(kind).into_iter().next())
    }

    /// Waits for a blocker that has `code` and contains all of `words`, and returns that blocker.
    #[track_caller]
    pub fn is_blocked_by(&self, code: &str, words: &[&str]) -> Value {
        let fits =
            |blocker: &&Value| blocker["code"] == code && words.iter().all(|word| blocker.to_string().contains(word));
        self.wait_for(&format!("the blocker {code} with {words:?}"), |drain| {
            drain["blockers"].as_array()?.iter().find(fits).cloned()
        })
    }

    /// Waits until `find` finds something in the drain. Panics if the drain ends first.
    #[track_caller]
    fn wait_for(&self, what: &str, find: impl Fn(&Value) -> Option<Value>) -> Value {
        let found = wait::until_some(&format!("the drain shows {what}"), || {
            let drain = self.read();
            let found = find(&drain);
            (found.is_some() || has_ended(&drain)).then_some(found)
        });
        let Some(found) = found else { panic!("the drain ended without {what}") };
        found
    }
}

fn has_ended(drain: &Value) -> bool {
    matches!(drain["state"].as_str(), Some("done" | "failed" | "cancelled"))
}

impl Drop for Drain {
    fn drop(&mut self) {
        if !wait::is_failing() {
            return;
        }
        let read = |tail| self.get(tail).try_send().map(|reply| reply.body).unwrap_or_default();
        eprintln!("the drain: {}", read(""));
        let page = read("/events?limit=100");
        for event in page["items"].as_array().into_iter().flatten() {
            let (node, pod) = (text(&event["node"]), text(&event["pod"]["name"]));
            eprintln!(
                "  {} {} {node} {pod} {:.300}",
                text(&event["time"]),
                text(&event["type"]),
                event["data"].to_string()
            );
        }
    }
}
