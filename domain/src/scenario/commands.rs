//! What callers ask of Ebbtide. A command is appended as its event, without the checks that the API makes first.

use serde_json::{Value, from_value, json};
use uuid::Uuid;

use super::{DrainEvent, NodeEvent, PodEvent, Scenario, StoredDrain};
use crate::{
    drain::{
        Drain,
        event::{Event, Recorded, Requested},
    },
    dry_run::{self, Plan},
    names::DrainId,
    request::DrainRequest,
    rules::{
        Rules,
        validation::{Refusal, validate},
    },
    snapshot::Snapshot,
};

/// `options` as a request. It is for the node `a`, unless the options have `nodes` or `selector`.
#[track_caller]
pub fn request(mut options: Value) -> DrainRequest {
    if options.get("nodes").or(options.get("selector")).is_none() {
        options["nodes"] = json!(["a"]);
    }
    from_value::<DrainRequest>(options).unwrap().checked().unwrap()
}

impl Scenario {
    /// Starts a drain, and selects it. `options` are the request's fields, as the API takes them.
    #[track_caller]
    pub fn drain(&mut self, options: Value) -> DrainId {
        self.try_drain(options).unwrap()
    }

    #[track_caller]
    pub fn try_drain(&mut self, options: Value) -> Result<DrainId, Refusal> {
        let request = request(options);
        let nodes = validate(&self.rules(&request, &self.snapshot()))?;
        let requested = Requested { cluster: "default".into(), request: request.into(), nodes, idempotency: None };
        let first = self.recorded(1, Event::Drain(DrainEvent::DrainRequested(requested.into())));
        let id = DrainId(Uuid::from_u128(self.store.len() as u128 + 1));
        self.store
            .insert(id, StoredDrain { state: Drain::begin(id, &first).unwrap(), events: vec![first] });
        self.select(id).notify(id, &[]);
        Ok(id)
    }

    #[track_caller]
    pub fn plan(&self, options: Value) -> Plan {
        dry_run::plan(&request(options), &self.policy, self.snapshot(), self.cluster.now).unwrap()
    }

    pub fn rules<'a>(&'a self, request: &'a DrainRequest, snapshot: &'a Snapshot) -> Rules<'a> {
        Rules { request, scratch_volumes: &self.policy.scratch_volumes, snapshot, now: self.cluster.now }
    }

    /// Makes `drain` the subject of all later commands and queries.
    pub fn select(&mut self, drain: DrainId) -> &mut Self {
        self.selected = Some(drain);
        self
    }

    pub fn cancel(&mut self) {
        self.append(Event::Drain(DrainEvent::CancelRequested { reason: None }));
    }

    pub fn pause(&mut self) {
        self.append(Event::Drain(DrainEvent::PauseRequested { reason: None, cause: None }));
    }

    pub fn resume(&mut self) {
        self.append(Event::Drain(DrainEvent::ResumeRequested { reason: None }));
    }

    pub fn amend(&mut self, changes: Value) {
        self.append(Event::Drain(DrainEvent::RequestChanged(from_value(changes).unwrap())));
    }

    pub fn release(&mut self) {
        self.append(Event::Drain(DrainEvent::ReleaseRequested { reason: None }));
    }

    pub fn release_node(&mut self, node: &str) {
        self.append(Event::Node(node.into(), NodeEvent::NodeReleaseRequested { reason: None }));
    }

    pub fn skip(&mut self, pod: &str) {
        self.append_for_pod(pod, PodEvent::SkipRequested { reason: None });
    }

    pub fn force(&mut self, pod: &str) {
        self.append_for_pod(pod, PodEvent::ForceRequested { reason: None });
    }

    fn append_for_pod(&mut self, name: &str, event: PodEvent) {
        let pod = self.pod(name);
        self.append(Event::Pod(pod.node.clone().unwrap(), pod.id.clone(), event));
    }

    fn append(&mut self, event: Event) {
        let id = self.current().id;
        let recorded = self.recorded(self.current().version + 1, event);
        let stored = self.store.get_mut(&id).unwrap();
        stored.state.evolve(&recorded).unwrap();
        stored.events.push(recorded.clone());
        self.notify(id, &[recorded]);
    }

    fn recorded(&self, seq: u64, event: Event) -> Recorded {
        self.log(format_args!("{event:?}"));
        Recorded { seq, time: self.cluster.now, actor: "admin".into(), event }
    }
}
