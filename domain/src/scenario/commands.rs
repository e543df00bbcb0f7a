//! What callers ask of Ebbtide. The caller is an admin.
//!
//! Only the store refuses a node that another drain holds, so a scenario accepts such a request.

use serde_json::{Value, from_value, json};
use uuid::Uuid;

use super::{DrainEvent, Scenario, StoredDrain};
use crate::{
    access::Role,
    drain::{
        Drain, NodeState,
        command::{Command, CommandContext, DrainFacts, NodeFacts, PodFacts, Rejection},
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
        let id = DrainId(Uuid::from_u128(self.first_id + self.store.len() as u128));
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

    #[track_caller]
    pub fn cancel(&mut self) {
        self.send(Command::Cancel).unwrap();
    }

    #[track_caller]
    pub fn pause(&mut self) {
        self.send(Command::Pause(None)).unwrap();
    }

    #[track_caller]
    pub fn resume(&mut self) {
        self.send(Command::Resume(None, Role::Admin)).unwrap();
    }

    #[track_caller]
    pub fn amend(&mut self, changes: Value) {
        self.send(Command::Amend(from_value(changes).unwrap(), Role::Admin)).unwrap();
    }

    #[track_caller]
    pub fn release(&mut self) {
        self.send(Command::Release).unwrap();
    }

    #[track_caller]
    pub fn release_node(&mut self, node: &str) {
        self.send(Command::ReleaseNode(node.into())).unwrap();
    }

    #[track_caller]
    pub fn skip(&mut self, pod: &str) {
        self.send(Command::Skip(self.record(pod).pod.uid.clone())).unwrap();
    }

    #[track_caller]
    pub fn force(&mut self, pod: &str) {
        self.send(Command::Force(self.record(pod).pod.uid.clone())).unwrap();
    }

    /// Sends any command, and returns why it was rejected.
    pub fn send(&mut self, command: Command) -> Result<(), Rejection> {
        if let Some(event) = command.decide(None, &self.context_of(&command))? {
            self.append(event);
        }
        Ok(())
    }

    fn context_of(&self, command: &Command) -> CommandContext {
        let drain = self.current();
        let pod_on = |node: &NodeState| {
            let record = node.pods.get(command.pod()?)?;
            Some(PodFacts { pod: record.pod.clone(), state: record.state() })
        };
        let node = self
            .nodes()
            .find(|node| command.node() == Some(&node.target.name) || pod_on(node).is_some());
        CommandContext {
            drain: DrainFacts {
                state: drain.state,
                desired_state: drain.desired_state,
                paused_by: drain.paused_by,
                nodes: drain.progress.nodes,
                request: Some(drain.request.clone()),
            },
            node: node.map(|node| NodeFacts {
                name: node.target.name.clone(),
                phase: node.phase,
                handed_over_to: node.ownership.handed_over_to(),
            }),
            pod: node.and_then(pod_on),
        }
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
