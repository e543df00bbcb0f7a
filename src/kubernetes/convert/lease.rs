//! Leases, as far as they show which pod is a leader.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde::Deserialize;

use super::resource::Resource;
use crate::domain::{duration::Duration, snapshot::Lease};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    holder_identity: Option<String>,
    renew_time: Option<MicroTime>,
    lease_duration_seconds: Option<i32>,
}

pub fn lease(Resource { metadata: meta, spec, .. }: Resource<Spec>) -> Lease {
    // Most controllers add `_` and a random part to their pod's name. No pod's name has that character.
    let holder = spec.holder_identity.as_deref().and_then(|identity| identity.split('_').next());
    let term = spec.renew_time.zip(spec.lease_duration_seconds);
    let expires_at = term.map(|(renewed, seconds)| renewed.0 + Duration::seconds(seconds.into()));
    Lease { uid: meta.uid, namespace: meta.namespace, name: meta.name, holder: holder.map(Into::into), expires_at }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_holder_is_the_pods_name_with_or_without_a_random_part() {
        let holder =
            |identity: Option<&str>| lease(from_value(json!({"spec": {"holderIdentity": identity}})).unwrap()).holder;
        assert_eq!(
            [Some("web-0"), Some("web-0_5f3c"), None].map(holder),
            [Some("web-0".into()), Some("web-0".into()), None]
        );
    }

    #[test]
    fn a_lease_expires_its_duration_after_its_last_renewal() {
        let spec = json!({"renewTime": "2027-01-01T00:00:00.000000Z", "leaseDurationSeconds": 15});
        assert_eq!(lease(from_value(json!({"spec": spec})).unwrap()).expires_at, "2027-01-01T00:00:15Z".parse().ok());
    }
}
