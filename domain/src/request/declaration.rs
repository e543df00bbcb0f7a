//! Every field of a drain request, with its description and its default.
//!
//! One entry gives the struct's field, its default, its JSON, its text in the OpenAPI document, its flag and its place
//! in the dashboard's form. An entry under `changeable` can also be set by `PATCH` and `ebbtide change`.
//!
//! A field of a new type needs one line in `field.rs`. A rule about its value goes into `checks.rs`. Tests then ask for
//! a new `openapi.json`, and for a row in `docs/api.md`.

use std::collections::BTreeMap;

use super::{
    choices::{Mode, OnConflict, OnFailure, OnTimeout, PodAction, ReplaceFirst},
    declare::declare,
    field::Field,
};
use crate::{
    amount::{Amount, Percent},
    duration::Duration,
    names::{ClusterName, Name, NodeName},
    selector::SelectorText,
};

declare! {
    /// A request to drain nodes. Give either `nodes` or `selector`; everything else has a default.
    pub struct DrainRequest {
        fixed {
            /// The nodes, in the order in which they start.
            nodes: Vec<NodeName> = Vec::new(),
            /// Chooses the nodes by label, once, when the request is accepted.
            selector: Option<SelectorText> = None,
            /// The cluster's name. Needed only where the server manages several.
            cluster: Option<ClusterName> = None,
            /// Why, for the history.
            reason: Option<String> = None,
            /// Your own labels, to find the drain by.
            labels: BTreeMap<String, String> = BTreeMap::new(),
            /// `retire` replaces the nodes. `rolling` waits until a node is released and Ready, then starts the next.
            mode: Mode = Mode::Retire,
            /// A node label, such as the zone, of which only one value is out at a time.
            one_at_a_time_by: Option<Name> = None,
            /// Accepts a request that leaves no schedulable node, and switches `keep_serving` off.
            allow_empty_cluster: bool = false,
            /// What to do if an active drain holds one of the nodes.
            on_conflict: OnConflict = OnConflict::Fail,
            /// Pods that do not match are left on the node.
            pod_selector: Option<SelectorText> = None,
            /// Shows a node autoscaler the whole demand at the start, by placeholder pods.
            reserve_capacity: bool = false,
        }
        changeable {
            /// How many nodes are out at once, such as `3` or `25%`.
            max_parallel: Option<Amount> = None, // Its default depends on the mode: see `parallel`.
            /// After more failed nodes than this, no further node starts.
            max_failures: u32 = 0,
            /// How long one node may take, from its cordon. `0s` sets no limit.
            timeout: Duration = Duration::minutes(30),
            /// What to do when a node runs out of time. `force` deletes pods past their budgets.
            on_timeout: OnTimeout = OnTimeout::Fail,
            /// What to do with a node that has failed.
            on_failure: OnFailure = OnFailure::KeepCordon,
            /// The wait after the cordon, in which late pods arrive and other controllers can react.
            settle: Duration = Duration::seconds(1),
            /// How long delay-deletion annotations are honoured. `0s` ignores them.
            delay_timeout: Duration = Duration::minutes(2),
            /// How long past its deletion time a pod is waited for, before it is reported as unconfirmed.
            stuck_timeout: Duration = Duration::minutes(1),
            /// How long the evicted pods' volumes are given to leave the node.
            detach_timeout: Duration = Duration::minutes(2),
            /// How long a pod waits for its placeholder to find room.
            capacity_timeout: Duration = Duration::minutes(10),
            /// Replaces each pod's own grace period. Less than a second is sent as one second.
            grace_period: Option<Duration> = None,
            /// The share of a workload's replicas that stays Ready where no PodDisruptionBudget covers it.
            /// A StatefulSet loses one pod at a time. `0%` switches both rules off.
            keep_serving: Percent = Percent::HALF,
            /// Whether a Deployment's pod keeps serving until its replacement is Available.
            replace_first: ReplaceFirst = ReplaceFirst::Auto,
        }
        nested {
            pods: PodPolicy => PodPolicyAmendment,
        }
    }

    /// Each field replaces the request's field of that name. A field that is left out stays as it is.
    pub struct Amendment {
        /// Why it is changed, for the history.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reason: Option<String>,
    }
}

declare! {
    /// What is done with each class of pod that needs a decision.
    pub struct PodPolicy {
        fixed {}
        changeable {
            /// Pods that tolerate the cordon. Each is moved once, since its successor may come back to the node.
            tolerating: PodAction = PodAction::Evict,
            /// Pods whose annotations or labels ask not to be disrupted.
            protected: PodAction = PodAction::Wait,
            /// Pods with no controller, which nothing would recreate.
            unreplicated: PodAction = PodAction::Refuse,
            /// Pods of a controller that is not built into Kubernetes.
            custom_controller: PodAction = PodAction::Evict,
            /// Pods of a Job. By default a pod is evicted if its Job survives that, and is otherwise waited for.
            job: Option<PodAction> = None,
            /// Pods with an `emptyDir` on disk.
            local_storage: PodAction = PodAction::Refuse,
            /// Pods with a volume that exists on this node only.
            local_volume: Option<PodAction> = None, // Its default depends on the mode: see `on_local_volume`.
        }
        nested {}
    }

    /// The classes of pod whose action is changed.
    pub struct PodPolicyAmendment {}
}

impl DrainRequest {
    pub fn parallel(&self) -> Amount {
        self.max_parallel.unwrap_or(match self.mode {
            Mode::Retire => Amount::Count(10),
            Mode::Rolling => Amount::Count(1),
        })
    }

    pub fn on_local_volume(&self) -> PodAction {
        self.pods.local_volume.unwrap_or(match self.mode {
            Mode::Retire => PodAction::Refuse,
            Mode::Rolling => PodAction::Evict,
        })
    }

    /// `grace_period` as it is sent. With no grace at all, a pod would vanish while its containers may still run.
    pub fn grace_seconds(&self) -> Option<i64> {
        self.grace_period.map(|grace| grace.as_seconds().max(1))
    }

    /// The share of each workload that has to keep serving.
    pub fn share_to_keep(&self) -> Percent {
        if self.allow_empty_cluster { Percent::NONE } else { self.keep_serving }
    }

    /// The selector, if the nodes that it matches are to go for good.
    pub fn retired_pool(&self) -> Option<&SelectorText> {
        self.selector.as_ref().filter(|_| self.mode == Mode::Retire)
    }

    /// Writes out the defaults that depend on the mode.
    pub(super) fn with_mode_defaults(mut self) -> Self {
        self.max_parallel = Some(self.parallel());
        self.pods.local_volume = Some(self.on_local_volume());
        self
    }

    /// Every field, for the programs that offer them to people.
    pub fn fields() -> Vec<Field> {
        let rolling = Self { mode: Mode::Rolling, ..Self::default() }.with_mode_defaults();
        let rolling = Self { mode: Self::default().mode, ..rolling }.describe();
        let mut fields = Self::default().with_mode_defaults().describe();
        for (field, rolling) in fields.iter_mut().zip(rolling) {
            if rolling.default != field.default {
                field.default_if_rolling = Some(rolling.default);
            }
        }
        fields
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// Idempotency keys are stored with a hash of this JSON, and the first release refuses any other field in it.
    #[test]
    fn a_request_with_only_defaults_has_only_the_fields_of_the_first_release() {
        let written = json!({
            "mode": "retire", "max_failures": 0, "allow_empty_cluster": false, "on_timeout": "fail",
            "on_failure": "keep_cordon", "on_conflict": "fail", "timeout": "30m", "settle": "1s", "delay_timeout": "2m",
            "stuck_timeout": "1m", "detach_timeout": "2m", "keep_serving": "50%", "replace_first": "auto",
            "reserve_capacity": false, "capacity_timeout": "10m",
            "pods": {
                "tolerating": "evict", "protected": "wait", "unreplicated": "refuse", "custom_controller": "evict",
                "local_storage": "refuse",
            },
        });
        assert_eq!(json!(DrainRequest::default()), written);
        assert_eq!(json!(Amendment::default()), json!({"pods": {}}));
    }

    #[test]
    fn an_amendment_changes_the_fields_that_it_has_and_no_others() {
        let request = DrainRequest { nodes: vec!["a".into()], ..DrainRequest::default() }.checked().unwrap();
        let amendment: Amendment = from_value(json!({"grace_period": "5s", "pods": {"job": "wait"}})).unwrap();
        let mut expected = DrainRequest { grace_period: Some(Duration::seconds(5)), ..request.clone() };
        expected.pods.job = Some(PodAction::Wait);
        assert_eq!(amendment.applied_to(&request), Ok(expected));
        assert!(from_value::<Amendment>(json!({"mode": "rolling"})).is_err());
    }

    #[test]
    fn a_default_that_depends_on_the_mode_is_described_for_both() {
        let fields = DrainRequest::fields();
        let by_mode = fields.iter().filter(|field| field.default_if_rolling.is_some());
        let described: Vec<_> = by_mode.map(|field| (field.path(), field.default_text().unwrap())).collect();
        let expected = [("max_parallel", "10; 1 if rolling"), ("pods.local_volume", "refuse; evict if rolling")];
        assert_eq!(described, expected.map(|(path, text)| (path.to_owned(), text.to_owned())));
    }
}
