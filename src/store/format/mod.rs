//! The stored form of events. Stored events are never rewritten, so never rename or remove anything here.
//! You may add a type of event, or a field that is left out at its default.
//!
//! The API serves an event's data as it is stored. So codes and blockers' causes have one form, the one in `wire`.
//!
//! An unknown type of event, request field or code may change what is safe, so it makes the history unreadable.
//! Blockers and warnings are the exception.

mod blocker;
mod drain;
mod node;
mod owner;
mod pod;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::value::RawValue;

use self::{drain::DrainEvent, node::NodeEvent, pod::PodEvent};
use crate::{
    domain::{drain::event::Event, names::PodRef},
    engine::ports::StoreError,
};

/// The version of the events' JSON. Raise it only for a change that an older reader would misread.
pub const FORMAT: i16 = 1;

/// An event's type, and its data as JSON.
pub fn encode(event: &Event) -> Result<(String, String), StoreError> {
    #[derive(Deserialize)]
    struct Tagged<'a> {
        #[serde(rename = "type")]
        kind: &'a str,
        #[serde(borrow)]
        data: &'a RawValue,
    }
    let text = match event.clone() {
        Event::Drain(event) => serde_json::to_string(&DrainEvent::from(event)),
        Event::Node(_, event) => serde_json::to_string(&NodeEvent::from(event)),
        Event::Pod(_, _, event) => serde_json::to_string(&PodEvent::from(event)),
    }?;
    let tagged: Tagged<'_> = serde_json::from_str(&text)?;
    Ok((tagged.kind.into(), tagged.data.get().into()))
}

pub fn decode(kind: &str, data: &str, node: Option<&str>, pod: Option<PodRef>) -> Result<Event, StoreError> {
    let text = [r#"{"type":""#, kind, r#"","data":"#, data, "}"].concat();
    Ok(match (node, pod) {
        (Some(node), Some(pod)) => Event::Pod(node.into(), pod, serde_json::from_str::<PodEvent>(&text)?.into()),
        (Some(node), None) => Event::Node(node.into(), serde_json::from_str::<NodeEvent>(&text)?.into()),
        (None, _) => Event::Drain(serde_json::from_str::<DrainEvent>(&text)?.into()),
    })
}
