//! The rules that every run must keep, and the situations that the seeds must cover.

/// Each of these must happen in at least one default seed. Otherwise the seeds could pass without testing much.
pub const SITUATIONS: &[&str] = &[
    "a crash",
    "a freeze",
    "a call after a freeze",
    "an eviction judged by its budget",
    "an eviction judged by keep_serving",
    "an eviction judged by its replacement",
    "a forced deletion",
    "a hand-back",
    "a placeholder",
    "a take-over",
    "a node gone",
    "a blocker at rest",
    "a drain paused",
    "a drain done",
    "a drain failed",
    "a drain cancelled",
];

/// The nine promises of `docs/promises.md`, in order, and then the other rules.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    NeverLost,
    CommitFirst,
    BudgetsHold,
    ByUid,
    DoneMeansEmpty,
    StopMeansStop,
    OwnMarksOnly,
    SaysWhy,
    ReplayMatches,
    KeepsServing,
    NoLeftovers,
    NoBusyLoop,
    NoPanic,
    NoErrors,
}
