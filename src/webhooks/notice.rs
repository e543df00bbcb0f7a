//! Notices as CloudEvents, in structured mode.

use jiff::Timestamp;
use serde_json::json;

use super::receiver::{NoticeType, Receiver};
use crate::{
    domain::access::Role,
    store::OutboxMessage,
    wire::{DrainEventType, DrainResponse, DrainView, Event, EventView},
};

/// The types of event that cause a notice.
pub const NOTIFIED_EVENTS: [(DrainEventType, NoticeType); 4] = [
    (DrainEventType::DrainStarted, NoticeType::Started),
    (DrainEventType::Done, NoticeType::Done),
    (DrainEventType::Failed, NoticeType::Failed),
    (DrainEventType::Cancelled, NoticeType::Cancelled),
];

pub fn of_event(receiver: &Receiver, event: &EventView, drain: DrainView) -> Option<OutboxMessage> {
    let Event::Drain(parsed) = event.parse() else { return None };
    let event_type = DrainEventType::from(parsed);
    let (_, notice_type) = NOTIFIED_EVENTS.into_iter().find(|(notified, _)| *notified == event_type)?;
    message(receiver, notice_type, format!("{}-{}", event.drain, event.seq), event.time, drain)
}

/// The id contains `since`, so each time that the drain gets stuck gives one notice.
pub fn of_stuck_drain(receiver: &Receiver, since: Timestamp, drain: DrainView) -> Option<OutboxMessage> {
    let id = format!("{}-blocked-{}", drain.status.id, since.as_millisecond());
    message(receiver, NoticeType::Blocked, id, since, drain)
}

fn message(
    receiver: &Receiver,
    notice_type: NoticeType,
    id: String,
    time: Timestamp,
    drain: DrainView,
) -> Option<OutboxMessage> {
    if !receiver.wants(notice_type, &drain.status.cluster) {
        return None;
    }
    let event = json!({
        "specversion": "1.0",
        "id": id,
        "source": format!("/v1/drains/{}", drain.status.id),
        "type": format!("ebbtide.drain.{notice_type}"),
        "subject": drain.status.id,
        "time": time,
        "datacontenttype": "application/json",
        // A receiver has no role, so it is told what an operator could do.
        "data": DrainResponse::new(drain, Role::Operator, Timestamp::now()),
    });
    Some(OutboxMessage { id, body: event.to_string() })
}
