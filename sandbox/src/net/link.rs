//! A TCP relay that a test can cut, so that one client loses a server while other tests keep using it.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Result;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

use super::Port;
use crate::{
    background::{Task, block_on},
    wait,
};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Connected,
    Cut,
    Silent,
}

/// A relay on a loopback port. A test connects the client to this port in place of the server's.
pub struct Link {
    port: Port,
    state: watch::Sender<State>,
    attempts: Arc<AtomicUsize>,
    _accepting: Task,
}

impl Link {
    pub fn to(server: SocketAddr) -> Result<Self> {
        let port = Port::claim()?;
        let listener = block_on(TcpListener::bind(port.address()))?;
        let (state, watched) = watch::channel(State::Connected);
        let attempts = Arc::<AtomicUsize>::default();
        let counted = attempts.clone();
        let accepting = Task::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                counted.fetch_add(1, Ordering::Relaxed);
                let mut state = watched.clone();
                tokio::spawn(async move {
                    let mut upstream = None;
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|state| *state != State::Connected) => {}
                        _ = relay(&mut client, &mut upstream, server) => return,
                    }
                    // Keep both connections open, but forward nothing more.
                    let _ = state.wait_for(|state| *state == State::Cut).await;
                });
            }
        });
        Ok(Self { port, state, attempts, _accepting: accepting })
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Closes every connection, and closes each new connection at once.
    pub fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    /// Drops all traffic but keeps the connections open, as a firewall does. After [`Self::restore`], only new
    /// connections work.
    pub fn silence(&self) {
        self.state.send_replace(State::Silent);
    }

    /// Waits until the client has connected `count` more times.
    #[track_caller]
    pub fn wait_for_attempts(&self, count: usize) {
        let wanted = self.attempts.load(Ordering::Relaxed) + count;
        wait::until("the client tries again", || self.attempts.load(Ordering::Relaxed) >= wanted);
    }

    pub fn restore(&self) {
        self.state.send_replace(State::Connected);
    }
}

async fn relay(client: &mut TcpStream, upstream: &mut Option<TcpStream>, server: SocketAddr) -> Result<()> {
    let server = upstream.insert(TcpStream::connect(server).await?);
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(client, server).await?;
    Ok(())
}
