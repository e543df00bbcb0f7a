//! Jobs, and what an eviction costs them.

use k8s_openapi::api::batch::v1::{PodFailurePolicy, PodFailurePolicyRule, UncountedTerminatedPods};
use serde::Deserialize;

use super::{resource::Resource, workload::Template};
use crate::domain::snapshot::{Job, Retries};

const DEFAULT_BACKOFF_LIMIT: u32 = 6;
/// An evicted container most likely ends by SIGKILL or by SIGTERM.
const EXIT_CODES: [i32; 2] = [137, 143];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    template: Option<Template>,
    backoff_limit: Option<u32>,
    backoff_limit_per_index: Option<u32>,
    pod_failure_policy: Option<PodFailurePolicy>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    failed: Option<u32>,
    uncounted_terminated_pods: Option<UncountedTerminatedPods>,
}

pub fn job(Resource { metadata, spec, status }: Resource<Spec, Status>) -> Job {
    Job { uid: metadata.uid, node: spec.template.as_ref().and_then(Template::node), retries: retries(&spec, status) }
}

fn retries(spec: &Spec, status: Status) -> Retries {
    let rules = || spec.pod_failure_policy.iter().flat_map(|policy| &policy.rules);
    // The first rule that matches decides, and the worse of the two exit codes is assumed.
    let actions = EXIT_CODES.map(|code| rules().find(|rule| matches_eviction(rule, code)).map(|rule| &*rule.action));
    if actions.iter().any(|action| matches!(action, Some("FailJob" | "FailIndex"))) {
        return Retries::Left(0);
    }
    if actions == [Some("Ignore"); 2] {
        return Retries::Unlimited;
    }
    if let Some(limit) = spec.backoff_limit_per_index {
        return Retries::PerIndex(limit);
    }
    let uncounted = status.uncounted_terminated_pods.and_then(|pods| pods.failed).map_or(0, |pods| pods.len());
    let failed = status.failed.unwrap_or_default().saturating_add(uncounted.try_into().unwrap_or(u32::MAX));
    Retries::Left(spec.backoff_limit.unwrap_or(DEFAULT_BACKOFF_LIMIT).saturating_sub(failed))
}

fn matches_eviction(rule: &PodFailurePolicyRule, exit_code: i32) -> bool {
    let by_code = rule
        .on_exit_codes
        .as_ref()
        .is_some_and(|codes| codes.values.contains(&exit_code) == (codes.operator == "In"));
    let mut conditions = rule.on_pod_conditions.iter().flatten();
    by_code || conditions.any(|condition| condition.type_ == "DisruptionTarget" && condition.status == "True")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn read(spec: Value, status: Value) -> Retries {
        job(from_value(json!({"spec": spec, "status": status})).unwrap()).retries
    }

    #[test]
    fn each_failure_so_far_has_used_a_retry() {
        assert_eq!(read(json!({}), json!({})), Retries::Left(6));
        let status = json!({"failed": 1, "uncountedTerminatedPods": {"failed": ["a"]}});
        assert_eq!(read(json!({"backoffLimit": 2}), status.clone()), Retries::Left(0));
        assert_eq!(read(json!({"backoffLimitPerIndex": 1}), status), Retries::PerIndex(1));
    }

    #[test]
    fn the_first_rule_of_a_failure_policy_that_an_eviction_matches_decides() {
        let on_eviction = |action: &str| json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
        let on_codes = |action: &str, operator: &str, values: &[i32]| json!({"action": action, "onExitCodes": {"operator": operator, "values": values}});
        for (rules, expected) in [
            (vec![on_eviction("Ignore")], Retries::Unlimited),
            (vec![on_eviction("FailJob")], Retries::Left(0)),
            (vec![on_eviction("Count")], Retries::Left(3)),
            (vec![on_codes("FailJob", "In", &[42]), on_eviction("Ignore")], Retries::Unlimited),
            (vec![on_codes("FailJob", "NotIn", &[0]), on_eviction("Ignore")], Retries::Left(0)),
            (vec![on_eviction("Ignore"), on_codes("FailJob", "NotIn", &[0])], Retries::Unlimited),
            (vec![on_codes("Ignore", "In", &[137])], Retries::Left(3)),
            (vec![on_codes("Ignore", "In", &[137, 143])], Retries::Unlimited),
        ] {
            assert_eq!(
                read(json!({"backoffLimit": 3, "podFailurePolicy": {"rules": rules}}), json!({})),
                expected,
                "{rules:?}"
            );
        }
    }
}
