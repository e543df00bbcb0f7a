//! Strikes one replica after another, while a drain is under way.

use std::{
    sync::atomic::Ordering,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;
use ebbtide_sandbox::{
    Server,
    wait::{TIMEOUT, try_for},
};
use fastrand::Rng;

use super::Lane;

const CLUSTER: &str = "default";
/// Long enough for a new leader to get to work, so that a strike can find it at any step.
const LONGEST_CALM_MS: u64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill,
    Freeze,
    Terminate,
}

pub struct Strike {
    pub fault: Fault,
    /// If it hit the leader: how long it was until another replica led.
    pub hand_over: Option<Duration>,
}

pub fn strike(lane: &Lane, replicas: &mut [Server], kills: usize, mut random: Rng) -> Result<Vec<Strike>> {
    let (mut strikes, mut killed) = (Vec::new(), 0);
    while killed < kills {
        sleep(Duration::from_millis(random.u64(..LONGEST_CALM_MS)));
        try_for("a drain is under way", TIMEOUT, || Ok(lane.draining.load(Ordering::Relaxed).then_some(())))?;
        let leader = try_for("exactly one replica leads", TIMEOUT, || {
            let leaders = leaders(replicas);
            Ok((leaders.len() == 1).then(|| leaders[0]))
        })?;
        let victim = if random.u8(..3) > 0 { leader } else { random.usize(..replicas.len()) };
        let fault = match random.u8(..8) {
            0 => Fault::Freeze,
            1 => Fault::Terminate,
            _ => Fault::Kill,
        };
        let began = Instant::now();
        match fault {
            Fault::Kill => replicas[victim].kill(),
            Fault::Freeze => replicas[victim].freeze(),
            Fault::Terminate => drop(replicas[victim].terminate()),
        }
        let successor = || Ok(leaders(replicas).iter().any(|leader| *leader != victim).then(|| began.elapsed()));
        let passed = try_for("another replica leads", TIMEOUT, successor)?;
        match fault {
            Fault::Freeze => replicas[victim].thaw(),
            Fault::Kill | Fault::Terminate => replicas[victim].start()?,
        }
        strikes.push(Strike { fault, hand_over: (victim == leader).then_some(passed) });
        killed += usize::from(fault == Fault::Kill);
        if fault == Fault::Kill && killed % 10 == 0 {
            println!("{}: {killed} of {kills} kills", lane.namespace.name());
        }
    }
    Ok(strikes)
}

fn leaders(replicas: &[Server]) -> Vec<usize> {
    (0..replicas.len()).filter(|index| replicas[*index].leads(CLUSTER)).collect()
}
