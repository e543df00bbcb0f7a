//! Callers that hang up, or that stay.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
    time::{Duration, Instant},
};

use ebbtide_sandbox::{Server, wait};

use crate::support::{Lock, Stage, wait_for_waiters};

fn send(stage: &Stage, call: &str) -> TcpStream {
    let mut socket = TcpStream::connect(stage.server.port().address()).unwrap();
    socket.set_read_timeout(Some(wait::TIMEOUT)).unwrap();
    let headers = format!("Host: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: 0", Server::TOKEN);
    socket.write_all(format!("{call} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    socket
}

#[test]
fn a_wait_whose_caller_has_left_frees_its_place() {
    let mut stage = Stage::unstarted([]);
    stage.server.set("EBBTIDE_MAX_STREAMS", "1");
    stage.start();
    let drain = stage.delayed_drain();
    let lock = Lock::take(&stage, "LOCK drain_nodes");
    let waiter = send(&stage, &format!("GET /v1/drains/{}/nodes/{}?wait=1h", drain.id(), stage.node.name()));
    wait_for_waiters(&stage, "SELECT view", 1);
    drop(lock);
    assert_eq!(drain.get("?wait=0s").send().status, 429);
    drop(waiter);
    wait::until("the place is free", || drain.get("?wait=0s").succeeds());
}

#[test]
fn a_rebuild_goes_on_when_its_caller_has_left() {
    let stage = Stage::with([]);
    let drain = stage.drain();
    drain.ends("done");
    let lock = Lock::take(&stage, "DELETE FROM drain_nodes; COMMIT; BEGIN; LOCK drains");
    let mut caller = send(&stage, "POST /v1/admin/rebuild");
    wait_for_waiters(&stage, "DELETE FROM drains", 1);
    caller.shutdown(Shutdown::Write).unwrap();
    assert_eq!(caller.read(&mut [0]).unwrap(), 0);
    drop(lock);
    wait::until("the node is back", || drain.nodes().len() == 1);
}

#[test]
fn an_idle_connection_does_not_hold_up_a_shutdown() {
    let mut stage = Stage::with([]);
    let mut idle = send(&stage, "GET /healthz");
    idle.read_exact(&mut [0]).unwrap();
    let began = Instant::now();
    assert!(stage.server.terminate().success());
    assert!(began.elapsed() < Duration::from_secs(5), "it waited for as long as it would for a call");
}
