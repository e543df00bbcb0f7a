//! How a drain is doing, in one code. Every client shows this code, and none works it out again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    blocker::Blocker,
    codes::{BlockerCode, DesiredState, DrainState},
    drain::DrainStatus,
    tolerant::{Open, UnknownFields},
};
use crate::domain::duration::Duration;

/// Routine waits need attention when nothing has moved for this long.
const LONGEST_WITHOUT_PROGRESS: Duration = Duration::minutes(2);

/// How the drain is doing, by the server's clock at the time of the read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DrainHealth {
    #[schema(value_type = HealthCode)]
    pub code: Open<HealthCode>,
    /// When this began. Null where the time is not recorded, as for `on_course`, `pausing` and `cancelling`.
    pub since: Option<Timestamp>,
    /// The drain should be moving and is not, so a person should look at its blockers.
    pub needs_attention: bool,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

/// The first code in this list that applies is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HealthCode {
    Done,
    Failed,
    Cancelled,
    Cancelling,
    Paused,
    Pausing,
    /// A blocker is hopeless.
    Stuck,
    /// A blocker is not routine, but may clear by itself.
    Blocked,
    Queued,
    /// A rolling drain waits only for its drained nodes to be released.
    AwaitingRelease,
    /// All blockers are routine, but nothing has moved for two minutes.
    NoProgress,
    OnCourse,
}

impl DrainHealth {
    pub fn of(drain: &DrainStatus, now: Timestamp) -> Self {
        let (code, since) = match &drain.state {
            Open::Known(state) => {
                let (code, since) = assess(drain, *state, now);
                (Open::Known(code), since)
            }
            // A later release stored this state. Its name is the best description that this release has.
            Open::Unknown(state) => (Open::Unknown(state.clone()), drain.ended_at),
        };
        let needs_attention =
            matches!(code.known(), Some(HealthCode::Stuck | HealthCode::Blocked | HealthCode::NoProgress));
        Self { code, since, needs_attention, unknown: UnknownFields::default() }
    }
}

fn assess(drain: &DrainStatus, state: DrainState, now: Timestamp) -> (HealthCode, Option<Timestamp>) {
    let oldest = |is_meant: fn(&Blocker) -> bool| {
        drain
            .blockers
            .iter()
            .filter(|blocker| is_meant(blocker))
            .map(|blocker| blocker.since)
            .min()
    };
    match (state, drain.wish.known()) {
        (DrainState::Done, _) => return (HealthCode::Done, drain.ended_at),
        (DrainState::Failed, _) => return (HealthCode::Failed, drain.ended_at),
        (DrainState::Cancelled, _) => return (HealthCode::Cancelled, drain.ended_at),
        (_, Some(DesiredState::Cancel)) => return (HealthCode::Cancelling, None),
        (DrainState::Paused, _) => {
            return (HealthCode::Paused, oldest(|blocker| blocker.cause.code == BlockerCode::Paused));
        }
        (_, Some(DesiredState::Pause)) => return (HealthCode::Pausing, None),
        (DrainState::Queued | DrainState::Running, _) => {}
    }
    if let Some(since) = oldest(|blocker| blocker.hopeless) {
        return (HealthCode::Stuck, Some(since));
    }
    if let Some(since) = oldest(|blocker| !blocker.routine) {
        return (HealthCode::Blocked, Some(since));
    }
    if state == DrainState::Queued {
        return (HealthCode::Queued, Some(drain.requested_at));
    }
    match drain.stuck_since() {
        Some(since) if since + LONGEST_WITHOUT_PROGRESS < now => (HealthCode::NoProgress, Some(since)),
        None if !drain.blockers.is_empty() => (HealthCode::AwaitingRelease, oldest(|_| true)),
        _ => (HealthCode::OnCourse, None),
    }
}

#[cfg(test)]
mod tests {
    use HealthCode::*;
    use serde_json::json;

    use super::*;
    use crate::wire::samples::{at, blocker, running};

    fn routine(code: &str) -> Blocker {
        Blocker { routine: true, ..blocker(code, json!({})) }
    }

    /// The code, the second since which it applies, and whether it needs attention.
    fn health(drain: &DrainStatus, now: i64) -> (HealthCode, Option<i64>, bool) {
        let health = DrainHealth::of(drain, at(now));
        (health.code.known().unwrap(), health.since.map(Timestamp::as_second), health.needs_attention)
    }

    #[test]
    fn routine_waits_are_on_course_until_nothing_has_moved_for_two_minutes() {
        let drain = running(&[routine("settling"), routine("awaiting_release")]).status;
        assert_eq!(health(&drain, 125), (OnCourse, None, false));
        assert_eq!(health(&drain, 126), (NoProgress, Some(5), true));
        assert_eq!(health(&running(&[]).status, 9999), (OnCourse, None, false));
    }

    #[test]
    fn waiting_only_for_a_release_never_needs_attention() {
        assert_eq!(health(&running(&[routine("awaiting_release")]).status, 9999), (AwaitingRelease, Some(10), false));
    }

    #[test]
    fn the_worst_blocker_decides_and_gives_the_time() {
        let blocked = blocker("node_not_ready", json!({}));
        let hopeless = Blocker { hopeless: true, since: at(20), ..blocked.clone() };
        assert_eq!(health(&running(&[routine("settling"), blocked.clone()]).status, 30), (Blocked, Some(10), true));
        assert_eq!(health(&running(&[hopeless, blocked]).status, 30), (Stuck, Some(20), true));
    }

    #[test]
    fn a_queued_drain_is_blocked_only_if_something_holds_it() {
        let queued = |blockers| DrainStatus { state: DrainState::Queued.into(), ..running(blockers).status };
        assert_eq!(health(&queued(&[]), 9999), (Queued, Some(0), false));
        assert_eq!(health(&queued(&[blocker("cluster_busy", json!({"cap": 1}))]), 30), (Blocked, Some(10), true));
    }

    #[test]
    fn a_drain_that_is_told_to_stop_or_has_ended_needs_no_attention_whatever_blocks_it() {
        let blockers = [
            Blocker { hopeless: true, since: at(7), ..blocker("a_later_code", json!({})) },
            blocker("paused", json!({})),
        ];
        for (state, wish, code, since) in [
            (DrainState::Running, DesiredState::Pause, Pausing, None),
            (DrainState::Paused, DesiredState::Pause, Paused, Some(10)),
            (DrainState::Paused, DesiredState::Cancel, Cancelling, None),
            (DrainState::Cancelled, DesiredState::Cancel, Cancelled, Some(20)),
            (DrainState::Done, DesiredState::Pause, Done, Some(20)),
            (DrainState::Failed, DesiredState::Run, Failed, Some(20)),
        ] {
            let drain = DrainStatus {
                state: state.into(),
                wish: wish.into(),
                ended_at: Some(at(20)),
                ..running(&blockers).status
            };
            assert_eq!(health(&drain, 9999), (code, since, false));
        }
    }

    #[test]
    fn a_state_of_a_later_release_is_passed_on_as_the_code() {
        let drain = DrainStatus { state: Open::Unknown("soaking".into()), ..running(&[]).status };
        assert_eq!(
            json!(DrainHealth::of(&drain, at(30))),
            json!({"code": "soaking", "since": null, "needs_attention": false})
        );
    }
}
