//! Notices as CloudEvents, in structured mode.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::Receiver;
use crate::{
    store::Letter,
    wire::{DrainView, EventView},
};

/// The types of event that are told, each with its occasion.
pub const OCCASIONS: [(&str, Occasion); 4] = [
    ("drain_started", Occasion::Started),
    ("done", Occasion::Done),
    ("failed", Occasion::Failed),
    ("cancelled", Occasion::Cancelled),
];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Occasion {
    Started,
    Blocked,
    Done,
    Failed,
    Cancelled,
}

pub fn of_event(receiver: &Receiver, event: &EventView, drain: DrainView) -> Option<Letter> {
    let (_, occasion) = OCCASIONS.into_iter().find(|(kind, _)| *kind == event.kind)?;
    letter(receiver, occasion, format!("{}-{}", event.drain, event.seq), event.time, drain)
}

/// One for each time that the drain gets stuck.
pub fn of_blockage(receiver: &Receiver, since: Timestamp, drain: DrainView) -> Option<Letter> {
    letter(receiver, Occasion::Blocked, format!("{}-blocked-{}", drain.status.id, since.as_millisecond()), since, drain)
}

fn letter(receiver: &Receiver, occasion: Occasion, id: String, time: Timestamp, drain: DrainView) -> Option<Letter> {
    if !receiver.wants(occasion, &drain.status.cluster) {
        return None;
    }
    let event = json!({
        "specversion": "1.0",
        "id": id,
        "source": format!("/v1/drains/{}", drain.status.id),
        "type": format!("ebbtide.drain.{occasion}"),
        "subject": drain.status.id,
        "time": time,
        "datacontenttype": "application/json",
        "data": drain,
    });
    Some(Letter { id, body: event.to_string() })
}
