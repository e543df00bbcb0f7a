//! A drain request as flags. Each is named after its field, and a flag that is left out keeps the field's default.

use clap::Args;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use crate::wire::{
    Amount, DrainRequest, Duration, Mode, OnConflict, OnFailure, OnTimeout, Percent, PodAction, ReplaceFirst,
    SelectorText,
};

#[derive(Args)]
pub struct RequestFlags {
    /// The nodes, in the order in which they start
    #[arg(value_name = "NODE", required_unless_present = "selector", conflicts_with = "selector")]
    nodes: Vec<String>,

    /// Choose the nodes by label
    #[arg(short = 'l', long)]
    selector: Option<SelectorText>,

    /// The cluster, where the server has several
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// A label to find the drain by; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = pair)]
    labels: Vec<(String, String)>,

    /// Leave the pods that do not match
    #[arg(long, value_name = "SELECTOR")]
    pod_selector: Option<SelectorText>,

    /// The share of a workload that stays Ready where no budget covers it; 0% lifts the rule [default: 50%]
    #[arg(long, value_name = "SHARE")]
    keep_serving: Option<Percent>,

    /// Keep a Deployment's pod until its replacement is Available: auto, always or never [default: auto]
    #[arg(long, value_name = "WHEN", value_parser = named::<ReplaceFirst>)]
    replace_first: Option<ReplaceFirst>,

    /// Show a node autoscaler the whole demand at the start, by placeholder pods
    #[arg(long)]
    reserve_capacity: bool,

    #[command(flatten)]
    fleet: FleetFlags,

    #[command(flatten)]
    times: TimeFlags,

    #[command(flatten)]
    pods: PodFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Many nodes, and what to do when one goes wrong")]
struct FleetFlags {
    /// retire: replace the nodes; rolling: wait for each to be released and Ready before the next [default: retire]
    #[arg(long, value_parser = named::<Mode>)]
    mode: Option<Mode>,

    /// How many nodes are out at once, such as 3 or 25% [default: 10; 1 if rolling]
    #[arg(long, value_name = "AMOUNT")]
    max_parallel: Option<Amount>,

    /// After more failed nodes than this, no further node starts [default: 0]
    #[arg(long, value_name = "COUNT")]
    max_failures: Option<u32>,

    /// A node label, such as the zone, of which only one value is out at a time
    #[arg(long, value_name = "LABEL")]
    one_at_a_time_by: Option<String>,

    /// When a node runs out of time: fail, pause, or force, which deletes pods past their budgets [default: fail]
    #[arg(long, value_name = "ACTION", value_parser = named::<OnTimeout>)]
    on_timeout: Option<OnTimeout>,

    /// When a node has failed: keep-cordon or uncordon [default: keep-cordon]
    #[arg(long, value_name = "ACTION", value_parser = named::<OnFailure>)]
    on_failure: Option<OnFailure>,

    /// When an active drain holds a node: fail, attach to that drain, or take-over [default: fail]
    #[arg(long, value_name = "ACTION", value_parser = named::<OnConflict>)]
    on_conflict: Option<OnConflict>,

    /// Go on even if no schedulable node is left; lifts --keep-serving
    #[arg(long)]
    allow_empty_cluster: bool,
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

    /// Replace each pod's own grace period
    #[arg(long, value_name = "TIME")]
    grace_period: Option<Duration>,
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

impl From<RequestFlags> for DrainRequest {
    fn from(flags: RequestFlags) -> Self {
        let RequestFlags { fleet, times, pods, .. } = flags;
        let mut request = Self {
            // A quoted `$(kubectl get nodes ...)` arrives as one argument.
            nodes: flags.nodes.iter().flat_map(|names| names.split_whitespace()).map(Into::into).collect(),
            selector: flags.selector,
            cluster: flags.cluster.map(|name| name.trim().into()),
            reason: flags.reason,
            labels: flags.labels.into_iter().collect(),
            max_parallel: fleet.max_parallel,
            one_at_a_time_by: fleet.one_at_a_time_by.map(|key| key.as_str().into()),
            allow_empty_cluster: fleet.allow_empty_cluster,
            pod_selector: flags.pod_selector,
            grace_period: times.grace_period,
            reserve_capacity: flags.reserve_capacity,
            ..Self::default()
        };
        set(&mut request.mode, fleet.mode);
        set(&mut request.max_failures, fleet.max_failures);
        set(&mut request.on_timeout, fleet.on_timeout);
        set(&mut request.on_failure, fleet.on_failure);
        set(&mut request.on_conflict, fleet.on_conflict);
        set(&mut request.keep_serving, flags.keep_serving);
        set(&mut request.replace_first, flags.replace_first);
        set(&mut request.detach_timeout, times.detach_timeout);
        set(&mut request.capacity_timeout, times.capacity_timeout);
        set(&mut request.timeout, times.timeout);
        set(&mut request.settle, times.settle);
        set(&mut request.delay_timeout, times.delay_timeout);
        set(&mut request.stuck_timeout, times.stuck_timeout);
        set(&mut request.pods.tolerating, pods.tolerating);
        set(&mut request.pods.protected, pods.protected);
        set(&mut request.pods.unreplicated, pods.unreplicated);
        set(&mut request.pods.custom_controller, pods.custom_controller);
        set(&mut request.pods.job, pods.job);
        set(&mut request.pods.local_storage, pods.local_storage);
        request.pods.local_volume = pods.local_volume;
        request
    }
}

/// The flag that sets a field such as `pods.local_storage`.
pub fn flag_for(field: &str) -> Option<String> {
    let command = RequestFlags::augment_args(clap::Command::new("drain"));
    let flag = command.get_arguments().find(|flag| flag.get_id() == field.trim_start_matches("pods."))?;
    flag.get_long().map(|long| format!("--{long}"))
}

fn set<T>(field: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *field = value;
    }
}

/// An enum's variant, by its name in the API.
fn named<T: DeserializeOwned>(text: &str) -> Result<T, value::Error> {
    T::deserialize(text.trim().replace('-', "_").into_deserializer())
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()));
    pair.filter(|(key, _)| !key.is_empty()).ok_or("a label is KEY=VALUE")
}
