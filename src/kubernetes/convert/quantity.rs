//! Resource quantities, and the total that a pod requests.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::pod_fields::{PodSpec, Requirements};
use crate::domain::snapshot::{OtherResources, Resources};

/// Thousandths of each resource's unit.
pub type Millis<'a> = BTreeMap<&'a str, u128>;

/// The thousandths in a quantity such as `100m`, `1.5`, `64Mi` or `1e3`, rounded up.
fn millis(text: &str) -> Option<u128> {
    let (number, suffix) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit() && letter != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .iter()
        .position(|known| *known == suffix);
    let (factor, exponent): (u128, i32) = match (binary, decimal) {
        (Some(place), _) => (1 << (10 * (place + 1)), 0),
        (_, Some(place)) => (1, 3 * i32::try_from(place).ok()? - 9),
        _ => (1, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
    };
    let digits = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(factor)?;
    let exponent = exponent + 3 - i32::try_from(fraction.len()).ok()?;
    let power = 10_u128.checked_pow(exponent.unsigned_abs())?;
    if exponent < 0 { Some(digits.div_ceil(power)) } else { digits.checked_mul(power) }
}

pub fn amounts(list: Option<&BTreeMap<String, Quantity>>) -> Millis<'_> {
    list.into_iter()
        .flatten()
        .filter_map(|(name, quantity)| Some((name.as_str(), millis(&quantity.0)?)))
        .collect()
}

/// What the scheduler reserves for a pod: the most that runs at any one time, plus its overhead.
pub fn effective_requests(spec: &PodSpec) -> Millis<'_> {
    fn of(resources: &Option<Requirements>) -> Millis<'_> {
        amounts(resources.as_ref().and_then(|resources| resources.requests.as_ref()))
    }
    fn merge<'a>(mut all: Millis<'a>, more: Millis<'a>, how: fn(u128, u128) -> u128) -> Millis<'a> {
        for (name, amount) in more {
            let known = all.entry(name).or_default();
            *known = how(*known, amount);
        }
        all
    }
    let (mut sidecars, mut peak) = (Millis::new(), Millis::new());
    for init in spec.init_containers.iter().flatten() {
        let running = merge(sidecars.clone(), of(&init.resources), u128::saturating_add);
        if init.restart_policy.as_deref() == Some("Always") {
            sidecars = running;
        } else {
            peak = merge(peak, running, u128::max);
        }
    }
    let steady = spec
        .containers
        .iter()
        .flatten()
        .fold(sidecars, |all, container| merge(all, of(&container.resources), u128::saturating_add));
    let of_pod = merge(merge(steady, peak, u128::max), of(&spec.resources), |_, stated| stated);
    merge(of_pod, amounts(spec.overhead.as_ref()), u128::saturating_add)
}

pub fn resources(amounts: &Millis<'_>) -> Resources {
    let of = |name: &str, unit: u128| (amounts.get(name).unwrap_or(&0) / unit).try_into().unwrap_or(u64::MAX);
    Resources { millicores: of("cpu", 1), memory_bytes: of("memory", 1000), pods: of("pods", 1000) }
}

/// All that [`resources`] leaves out, in whole units.
pub fn other_resources(amounts: &Millis<'_>) -> OtherResources {
    let others = amounts
        .iter()
        .filter(|(name, amount)| !["cpu", "memory", "pods"].contains(name) && **amount > 0);
    others
        .map(|(name, amount)| ((*name).into(), amount.div_ceil(1000).try_into().unwrap_or(u64::MAX)))
        .collect()
}

/// Whether a pod fits the quota that has refused it with `error`, once a pod of the same size has gone. That is so unless
/// more is in use than the quota allows. The error ends in `used: cpu=2,pods=5, limited: cpu=1,pods=5`.
pub fn is_freed_by_eviction(error: &str) -> bool {
    fn listed(text: &str) -> Millis<'_> {
        let amounts = text.split(',').filter_map(|entry| entry.trim().split_once('='));
        amounts.filter_map(|(name, amount)| Some((name, millis(amount)?))).collect()
    }
    let lists = error.split_once(", used: ").and_then(|(_, lists)| lists.split_once(", limited: "));
    lists.is_some_and(|(used, limited)| {
        let limits = listed(limited);
        listed(used)
            .iter()
            .all(|(name, used)| limits.get(name).is_some_and(|limit| used <= limit))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_a_quantity_is_read() {
        let read = ["100m", "1.5", "64Mi", "2k", "1e3", "1E", "100u", "0.5Gi"].map(|text| millis(text).unwrap());
        assert_eq!(read, [100, 1500, 67_108_864_000, 2_000_000, 1_000_000, 10_u128.pow(21), 1, 536_870_912_000]);
        assert_eq!(["", "Mi", "1x", "1.2.3", "1e99"].map(millis), [None; 5]);
    }

    #[test]
    fn a_pod_asks_for_its_peak_plus_its_overhead() {
        let asking = |cpu: &str, policy: Option<&str>| json!({"name": "c", "restartPolicy": policy, "resources": {"requests": {"cpu": cpu}}});
        let cpu = |init: &str| {
            let spec = json!({
                "initContainers": [asking("1", Some("Always")), asking(init, None)],
                "containers": [asking("2", None), asking("500m", None)],
                "overhead": {"cpu": "10m"},
            });
            effective_requests(&serde_json::from_value(spec).unwrap())["cpu"]
        };
        assert_eq!((cpu("1"), cpu("4")), (3510, 5010));
    }

    #[test]
    fn an_eviction_frees_a_quota_unless_more_is_in_use_than_it_allows() {
        let is_freed = |(used, limited)| {
            is_freed_by_eviction(&format!("exceeded quota: q, requested: cpu=1, used: {used}, limited: {limited}"))
        };
        let quotas =
            [("cpu=4", "cpu=4"), ("cpu=3500m", "cpu=4"), ("cpu=5", "cpu=4"), ("cpu=4,memory=2Gi", "cpu=4,memory=1Gi")];
        assert_eq!(quotas.map(is_freed), [true, true, false, false]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_text_makes_the_reader_panic_and_thousandths_survive(text in "[0-9.eEKMGimé+-]{0,50}", number: u64) {
            millis(&text);
            prop_assert_eq!(millis(&format!("{number}m")), Some(number.into()));
        }
    }
}
