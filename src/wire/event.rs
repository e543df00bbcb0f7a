//! An event, as the API shows it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::value::MapDeserializer};
use serde_json::Value;
use strum::VariantNames;
use utoipa::ToSchema;

use super::{
    event_data::{DrainEvent, NodeEvent, PodEvent},
    tolerant::UnknownFields,
};
use crate::domain::names::{Actor, ClusterName, DrainId, NodeName, PodRef};

/// One entry of the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventView {
    /// The event's place among the events of all drains, in commit order.
    pub position: u64,
    pub drain: DrainId,
    /// 1, 2, 3, ... within its drain.
    pub seq: u64,
    #[serde(rename = "type")]
    pub kind: String,
    pub time: Timestamp,
    pub actor: Actor,
    pub requester: Actor,
    /// The reason that the drain was requested with.
    pub reason: Option<String>,
    pub cluster: ClusterName,
    pub node: Option<NodeName>,
    pub pod: Option<PodRef>,
    /// Depends on `type`: see the schemas `DrainEvent`, `NodeEvent` and `PodEvent`.
    #[schema(value_type = Object)]
    pub data: Value,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

/// An event's `type` and `data`, parsed.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Drain(DrainEvent),
    Node(NodeEvent),
    Pod(PodEvent),
    /// This release does not know the type, or cannot read the data.
    Unknown,
}

impl Event {
    /// Every `type` that this release knows.
    pub fn types() -> impl Iterator<Item = &'static str> {
        [DrainEvent::VARIANTS, NodeEvent::VARIANTS, PodEvent::VARIANTS]
            .into_iter()
            .flatten()
            .copied()
    }
}

impl EventView {
    pub fn parse(&self) -> Event {
        let kind = Value::from(self.kind.as_str());
        let tagged = MapDeserializer::new([("type", &kind), ("data", &self.data)].into_iter());
        let event = match (&self.node, &self.pod) {
            (Some(_), Some(_)) => PodEvent::deserialize(tagged).map(Event::Pod),
            (Some(_), None) => NodeEvent::deserialize(tagged).map(Event::Node),
            (None, _) => DrainEvent::deserialize(tagged).map(Event::Drain),
        };
        event.unwrap_or(Event::Unknown)
    }
}
