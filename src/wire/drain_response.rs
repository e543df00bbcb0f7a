//! A drain as it is sent: its stored view, and the parts that depend on the time and on the caller.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    codes::DrainAction,
    drain::{DrainStatus, DrainView},
    health::DrainHealth,
    tolerant::{Lenient, Open},
};
use crate::domain::{access::Role, request::DrainRequest};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = DrainView)]
pub struct DrainResponse {
    #[serde(flatten)]
    pub status: DrainStatus,
    pub health: DrainHealth,
    /// The commands that the caller may give now, and that would change something.
    #[schema(value_type = Vec<DrainAction>)]
    pub actions: Vec<Open<DrainAction>>,
    #[schema(value_type = DrainRequest)]
    pub request: Lenient<DrainRequest>,
}

impl DrainResponse {
    pub fn new(drain: DrainView, role: Role, now: Timestamp) -> Self {
        // A drain in a state of a later release has no facts, and this replica refuses every command to it.
        let actions = drain.facts().map(|facts| facts.allowed_actions(role)).unwrap_or_default();
        Self {
            health: DrainHealth::of(&drain.status, now),
            actions: actions.into_iter().map(Into::into).collect(),
            status: drain.status,
            request: drain.request,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::wire::samples::{at, running};

    #[test]
    fn a_later_releases_health_and_actions_are_read_and_written_again_unchanged() {
        let mut sent = json!(DrainResponse::new(running(&[]), Role::Operator, at(30)));
        assert_eq!(sent["actions"], json!(["pause", "change", "cancel"]));
        sent["actions"] = json!(["pause", "hurry"]);
        sent["health"] = json!({"code": "outside_window", "since": null, "needs_attention": true, "until": at(99)});
        assert_eq!(json!(from_value::<DrainResponse>(sent.clone()).unwrap()), sent);
    }
}
