//! Reserves loopback ports, so that tests in different processes never use the same port.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Context, Result};
use tokio::net::TcpSocket;

/// These are below the kernel's range for outgoing connections. A port in that range could be taken while its server
/// restarts.
const PORTS: Range<u16> = 20_000..32_000;

/// A loopback TCP port that no other sandbox takes, even while nothing listens on it.
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock.
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Result<Self> {
        // Continue after the last port that was tried. A client of a port's previous owner may still be connecting to
        // it.
        static TRIED: AtomicUsize = AtomicUsize::new(0);
        let next = || PORTS.start + (TRIED.fetch_add(1, Ordering::Relaxed) % PORTS.len()) as u16;
        std::iter::repeat_with(next)
            .take(PORTS.len())
            .find_map(|number| {
                let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
                let claim = UdpSocket::bind(address).ok()?;
                // The probe must not listen. A child process that another thread is starting keeps a copy of the socket
                // for a moment.
                let probe = TcpSocket::new_v4().ok()?;
                probe.set_reuseaddr(true).ok()?;
                probe.bind(address).ok()?;
                Some(Self { address, _claim: claim })
            })
            .context("no loopback port is free")
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
