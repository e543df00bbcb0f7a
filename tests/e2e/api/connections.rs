//! Callers that disconnect early, or that keep an idle connection.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
    thread,
};

use ebbtide_sandbox::{Server, wait};

use crate::support::{Lock, Stage, wait_for_waiters};

fn send(stage: &Stage, call: &str) -> TcpStream {
    send_head(stage, call, "Content-Length: 0")
}

fn send_head(stage: &Stage, call: &str, body_headers: &str) -> TcpStream {
    let mut socket = TcpStream::connect(stage.server.port().address()).unwrap();
    socket.set_read_timeout(Some(wait::TIMEOUT)).unwrap();
    let headers = format!("Host: localhost\r\nAuthorization: Bearer {}\r\n{body_headers}", Server::TOKEN);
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

/// At its deadline, a shutdown closes all connections together. So a call that is answered after the idle connection
/// was closed shows that the idle one went earlier. If a slow machine misses the deadline, the test tries again.
#[test]
fn a_shutdown_closes_an_idle_connection_at_once_and_still_answers_a_call() {
    let mut stage = Stage::unstarted([]);
    wait::until("a call is answered after the idle connection was closed", || {
        stage.start();
        let mut idle = send(&stage, "GET /healthz");
        idle.read_exact(&mut [0]).unwrap();
        let mut caller = send_head(&stage, "POST /v1/plans", "Content-Length: 2\r\nExpect: 100-continue");
        caller.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| assert!(stage.server.terminate().success()));
            idle.read_to_end(&mut Vec::new()).unwrap();
            caller.write_all(b"{}").and_then(|()| caller.read_exact(&mut [0])).is_ok()
        })
    });
}
