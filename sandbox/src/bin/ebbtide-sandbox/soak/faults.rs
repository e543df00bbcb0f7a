//! Kills, freezes or terminates one replica after another, while a drain is under way.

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

use super::lane::Lane;

const CLUSTER: &str = "default";
/// The longest pause between two faults. A new leader has time to start work, so a fault can hit it at any step.
const LONGEST_PAUSE_MS: u64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill,
    Freeze,
    Terminate,
}

pub struct InjectedFault {
    pub fault: Fault,
    /// If the fault hit the leader: the time until another replica held the lease.
    pub failover: Option<Duration>,
}

pub fn inject(lane: &Lane, replicas: &mut [Server], kills: usize, mut random: Rng) -> Result<Vec<InjectedFault>> {
    let (mut injected_faults, mut killed) = (Vec::new(), 0);
    while killed < kills {
        sleep(Duration::from_millis(random.u64(..LONGEST_PAUSE_MS)));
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
            Fault::Terminate => {
                replicas[victim].terminate();
            }
        }
        let new_leader = || Ok(leaders(replicas).iter().any(|leader| *leader != victim).then(|| began.elapsed()));
        let passed = try_for("another replica leads", TIMEOUT, new_leader)?;
        match fault {
            Fault::Freeze => replicas[victim].thaw(),
            Fault::Kill | Fault::Terminate => replicas[victim].start()?,
        }
        injected_faults.push(InjectedFault { fault, failover: (victim == leader).then_some(passed) });
        killed += usize::from(fault == Fault::Kill);
        if fault == Fault::Kill && killed % 10 == 0 {
            println!("{}: {killed} of {kills} kills", lane.namespace.name());
        }
    }
    Ok(injected_faults)
}

fn leaders(replicas: &[Server]) -> Vec<usize> {
    (0..replicas.len()).filter(|index| replicas[*index].leads(CLUSTER)).collect()
}
