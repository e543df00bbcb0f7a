//! Query parameters. An unknown parameter is refused, so that a misspelt filter never widens an answer.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::codes::{DrainState, PodState};
use crate::domain::{
    duration::Duration,
    names::{Actor, ClusterName, DrainId, Name, NodeName},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The `next` of the page before.
    pub after: Option<String>,
    /// From 1 to 1,000; 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DrainQuery {
    pub state: Option<DrainState>,
    pub cluster: Option<ClusterName>,
    pub node: Option<NodeName>,
    pub requester: Option<Actor>,
    /// The start or the end of the id.
    pub id_part: Option<String>,
    /// `key=value`.
    pub label: Option<String>,
    /// Requested at or after this time.
    pub since: Option<Timestamp>,
    /// Requested before this time.
    pub until: Option<Timestamp>,
    pub after: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PodQuery {
    pub node: Option<NodeName>,
    pub state: Option<PodState>,
    /// A part of `namespace/name`.
    pub search: Option<String>,
    pub after: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WaitQuery {
    /// Answers when the drain or node has ended, or after this long: at most `1h`.
    #[param(value_type = Option<String>, example = "5s")]
    pub wait: Option<Duration>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// At or after this time.
    pub since: Option<Timestamp>,
    /// Before this time.
    pub until: Option<Timestamp>,
    /// One type, or several with commas between.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub actor: Option<Actor>,
    pub requester: Option<Actor>,
    pub drain: Option<DrainId>,
    pub cluster: Option<ClusterName>,
    pub node: Option<NodeName>,
    pub namespace: Option<Name>,
    /// A pod's name or UID.
    pub pod: Option<Name>,
    /// A position.
    pub after: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}
