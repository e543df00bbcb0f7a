//! The flags for the fields that can still be changed while a drain runs.

use clap::Args;

use crate::{
    cli::input::values::named,
    wire::{Amendment, Amount, Duration, OnFailure, OnTimeout, Percent, PodAction, PodPolicyAmendment, ReplaceFirst},
};

#[derive(Args)]
#[command(next_help_heading = "Limits, and what to do when a node goes wrong")]
pub struct LimitFlags {
    /// How many nodes are out at once, such as 3 or 25% [default: 10; 1 if rolling]
    #[arg(long, value_name = "AMOUNT")]
    max_parallel: Option<Amount>,

    /// After more failed nodes than this, no further node starts [default: 0]
    #[arg(long, value_name = "COUNT")]
    max_failures: Option<u32>,

    /// When a node runs out of time: fail, pause, or force, which deletes pods past their budgets [default: fail]
    #[arg(long, value_name = "ACTION", value_parser = named::<OnTimeout>)]
    on_timeout: Option<OnTimeout>,

    /// When a node has failed: keep-cordon or uncordon [default: keep-cordon]
    #[arg(long, value_name = "ACTION", value_parser = named::<OnFailure>)]
    on_failure: Option<OnFailure>,

    /// The share of a workload that stays Ready where no budget covers it; 0% lifts the rule [default: 50%]
    #[arg(long, value_name = "SHARE")]
    keep_serving: Option<Percent>,

    /// Keep a Deployment's pod until its replacement is Available: auto, always or never [default: auto]
    #[arg(long, value_name = "WHEN", value_parser = named::<ReplaceFirst>)]
    replace_first: Option<ReplaceFirst>,

    #[command(flatten)]
    times: TimeFlags,

    #[command(flatten)]
    pods: PodFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Times, such as 90s, 5m or 1h30m")]
struct TimeFlags {
    /// How long one node may take, from its cordon; 0 sets no limit [default: 30m]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Duration>,

    /// The pause after the cordon [default: 1s]
    #[arg(long, value_name = "TIME")]
    settle: Option<Duration>,

    /// How long delay-deletion annotations are honoured [default: 2m]
    #[arg(long, value_name = "TIME")]
    delay_timeout: Option<Duration>,

    /// How long past its deletion time a pod is waited for [default: 1m]
    #[arg(long, value_name = "TIME")]
    stuck_timeout: Option<Duration>,

    /// How long the evicted pods' volumes are given to leave the node [default: 2m]
    #[arg(long, value_name = "TIME")]
    detach_timeout: Option<Duration>,

    /// How long a pod waits for its placeholder to find room [default: 10m]
    #[arg(long, value_name = "TIME")]
    capacity_timeout: Option<Duration>,

    /// Replace each pod's own grace period; a bare number is seconds, and -1 keeps the pod's own
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, value_parser = grace)]
    grace_period: Option<Grace>,
}

#[derive(Args)]
#[command(next_help_heading = "Pods that need a decision: evict, wait, leave or refuse")]
struct PodFlags {
    /// Pods that tolerate the cordon [default: leave]
    #[arg(long, value_name = "ACTION", value_parser = named::<PodAction>)]
    tolerating: Option<PodAction>,

    /// Pods that ask not to be disrupted [default: wait]
    #[arg(long, value_name = "ACTION", value_parser = named::<PodAction>)]
    protected: Option<PodAction>,

    /// Pods with no controller [default: refuse]
    #[arg(long, value_name = "ACTION", value_parser = named::<PodAction>)]
    unreplicated: Option<PodAction>,

    /// Pods of a controller that is not built into Kubernetes [default: evict]
    #[arg(long, value_name = "ACTION", value_parser = named::<PodAction>)]
    custom_controller: Option<PodAction>,

    /// Pods of a Job [default: evict]
    #[arg(long, value_name = "ACTION", value_parser = named::<PodAction>)]
    job: Option<PodAction>,

    /// Pods with an emptyDir on disk [default: refuse]
    #[arg(long, value_name = "ACTION", value_parser = named::<PodAction>)]
    local_storage: Option<PodAction>,

    /// Pods with a volume that exists on this node only [default: refuse; evict if rolling]
    #[arg(long, value_name = "ACTION", value_parser = named::<PodAction>)]
    local_volume: Option<PodAction>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Grace {
    PodsOwn,
    Of(Duration),
}

fn grace(text: &str) -> Result<Grace, String> {
    match text.trim().parse::<i64>() {
        Ok(..0) => Ok(Grace::PodsOwn),
        Ok(seconds) => format!("{seconds}s").parse().map(Grace::Of),
        Err(_) => text.parse().map(Grace::Of),
    }
}

impl LimitFlags {
    pub fn keeps_own_grace(&self) -> bool {
        self.times.grace_period == Some(Grace::PodsOwn)
    }
}

impl From<LimitFlags> for Amendment {
    fn from(flags: LimitFlags) -> Self {
        let LimitFlags { times, pods, .. } = flags;
        Self {
            max_parallel: flags.max_parallel,
            max_failures: flags.max_failures,
            on_timeout: flags.on_timeout,
            on_failure: flags.on_failure,
            keep_serving: flags.keep_serving,
            replace_first: flags.replace_first,
            timeout: times.timeout,
            settle: times.settle,
            delay_timeout: times.delay_timeout,
            stuck_timeout: times.stuck_timeout,
            detach_timeout: times.detach_timeout,
            capacity_timeout: times.capacity_timeout,
            grace_period: match times.grace_period {
                Some(Grace::Of(period)) => Some(period),
                Some(Grace::PodsOwn) | None => None,
            },
            pods: PodPolicyAmendment {
                tolerating: pods.tolerating,
                protected: pods.protected,
                unreplicated: pods.unreplicated,
                custom_controller: pods.custom_controller,
                job: pods.job,
                local_storage: pods.local_storage,
                local_volume: pods.local_volume,
            },
            reason: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_bare_grace_period_is_seconds_and_a_negative_one_the_pods_own(seconds in -9..9999_i64) {
            let expected = if seconds < 0 { Grace::PodsOwn } else { Grace::Of(Duration::seconds(seconds)) };
            prop_assert_eq!(grace(&format!(" {seconds}\r")), Ok(expected));
        }

        #[test]
        fn any_text_gives_an_error_or_a_grace_period_that_reads_back(text in "[-+]?[0-9]{1,20}[hms]?|.{0,8}") {
            if let Ok(Grace::Of(period)) = grace(&text) {
                prop_assert_eq!(grace(&period.to_string()), Ok(Grace::Of(period)));
            }
        }
    }
}
