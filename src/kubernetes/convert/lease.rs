//! Leases, as far as they show which pod is a leader.

use serde::Deserialize;

use super::resource::Resource;
use crate::domain::snapshot::Lease;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    holder_identity: Option<String>,
}

pub fn lease(Resource { metadata: meta, spec, .. }: Resource<Spec>) -> Lease {
    // Most controllers add `_` and a random part to their pod's name. No pod's name has that character.
    let holder = spec.holder_identity.as_deref().and_then(|identity| identity.split('_').next());
    Lease { uid: meta.uid, namespace: meta.namespace, name: meta.name, holder: holder.map(Into::into) }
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
}
