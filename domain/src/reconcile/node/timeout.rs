//! A node's timeout: when it is paused, and what happens when it expires.

use jiff::Timestamp;

use crate::{
    blocker::Blockers,
    decision::{Decision, NodeContext, Timeout, Until, Wait},
    drain::{
        Clock, DesiredState, Outcome, PodState,
        event::{NodeEvent, WarningCode},
    },
    duration::Duration,
    names::some_of,
    request::OnTimeout,
};

/// The least time that a forced node gets before it fails after all.
const FORCE_PATIENCE: Duration = Duration::seconds(60);
/// How long before a timeout people are told that the node is in trouble, and the least time that it gets before that.
const NOTICE: Duration = Duration::minutes(5);
const BEFORE_NOTICE: Duration = Duration::minutes(10);

/// From when none of the node's waits is routine. A wait may be going as expected, and still outlast the timeout.
pub fn notice_time(ctx: &NodeContext<'_>) -> Option<Timestamp> {
    let notice = NOTICE.min(ctx.request.timeout.minus(BEFORE_NOTICE));
    let deadline = deadline(ctx).filter(|_| notice > Duration::ZERO)?;
    Some(deadline + Duration::seconds(-notice.as_seconds()))
}

/// The timeout is paused while the drain is, and while the node's waits say so. `of_waits` is what they say.
pub fn pause_or_resume(ctx: &NodeContext<'_>, of_waits: Timeout) -> Decision {
    if !ctx.state.phase.is_draining() || ctx.state.ending.is_some() {
        return Decision::nothing();
    }
    let limit = ctx.request.timeout;
    let outage_ended_at = if will_force(ctx) { ctx.scratch.outages.last_ended_at } else { None };
    let last_progress = match of_waits {
        // Nobody uses a budget during a pause or an outage, so that time says nothing about whether the budget recovers.
        Timeout::Paused { last_progress } if limit != Duration::ZERO => {
            Some(last_progress).max(ctx.drain.resumed_at).max(outage_ended_at)
        }
        _ => None,
    };
    let paused_until = last_progress.map(|time| time + limit).filter(|until| ctx.now < *until);
    let decision = Decision::nothing().wait(paused_until.map(|time| Wait::unreported(Until::Time(time))));
    match (ctx.state.clock, ctx.drain.desired_state == DesiredState::Pause || paused_until.is_some()) {
        (Clock::Running { .. }, true) => decision.record(ctx.node_event(NodeEvent::ClockStopped {})),
        (Clock::Stopped { at, .. }, false) => {
            // If no pod of the budget moved for a whole timeout, the time since its last eviction counts.
            let as_of = last_progress.map_or(ctx.now, |time| time.max(at));
            decision.record(ctx.node_event(NodeEvent::ClockStarted { as_of })).wait(requeue_now(ctx))
        }
        _ => decision,
    }
}

pub fn act_if_expired(ctx: &NodeContext<'_>) -> Decision {
    let Some(deadline) = deadline(ctx) else { return Decision::nothing() };
    if ctx.now < deadline {
        return Wait::unreported(Until::Time(deadline)).into();
    }
    let reason = explain(ctx);
    match ctx.request.on_timeout {
        action @ (OnTimeout::Pause | OnTimeout::Force) if !ctx.state.forced => Decision::nothing()
            .record(ctx.node_event(NodeEvent::NodeTimedOut { action }))
            .record(ctx.warning(WarningCode::TimedOut, format!("on_timeout is {action}, and {reason}")))
            .wait(requeue_now(ctx)),
        _ => ctx
            .node_event(NodeEvent::NodeEnding { outcome: Outcome::Failed, reason, by_hand: false })
            .into(),
    }
}

fn deadline(ctx: &NodeContext<'_>) -> Option<Timestamp> {
    let state = ctx.state;
    let limit = ctx.request.timeout;
    let Clock::Running { since, spent } = state.clock else { return None };
    if limit == Duration::ZERO || !state.phase.is_draining() || ctx.drain.desired_state == DesiredState::Pause {
        return None;
    }
    if will_force(ctx) {
        // Pods lose their budget's protection only after a whole timeout in which Ebbtide could ask them to go.
        return ctx
            .snapshot
            .is_current()
            .then(|| since + limit.plus(ctx.scratch.outages.lost).minus(spent));
    }
    if !state.forced {
        return Some(since + limit.minus(spent));
    }
    // A forced pod keeps its grace period, however long that is.
    let is_stopping_pods =
        ctx.snapshot.is_current() && state.records().any(|record| record.state() == PodState::Terminating);
    (!is_stopping_pods).then(|| since + limit.max(FORCE_PATIENCE).minus(spent))
}

fn will_force(ctx: &NodeContext<'_>) -> bool {
    ctx.request.on_timeout == OnTimeout::Force && !ctx.state.forced
}

fn explain(ctx: &NodeContext<'_>) -> String {
    let own = Blockers::default().updated(&ctx.scratch.waits, None, ctx.now);
    let causes = some_of(ctx.drain.blockers.iter().chain(own.iter()).map(|blocker| &blocker.message));
    let colon = if causes.is_empty() { "" } else { ": " };
    format!("the timeout of {} passed in {}{colon}{causes}", ctx.request.timeout, ctx.state.phase)
}

/// The next reconcile sets the timer for the new deadline.
fn requeue_now(ctx: &NodeContext<'_>) -> Wait {
    Wait::unreported(Until::Time(ctx.now))
}
