//! A server that is missing, or whose answer makes no sense.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener},
    thread,
};

use crate::Cli;

#[test]
fn a_server_that_is_not_there_is_named() {
    let cli = Cli::new();
    cli.run("drain a", 5, &[&cli.address().to_string()]);
}

#[test]
fn an_answer_that_cannot_be_read_leaves_it_open_whether_the_drain_has_started() {
    let cli = Cli::new();
    let listener = TcpListener::bind(cli.address()).unwrap();
    thread::spawn(move || {
        let (mut caller, _) = listener.accept()?;
        caller.read_exact(&mut [0])?;
        caller.write_all(b"HTTP/1.1 202 Accepted\r\n\r\n{}")?;
        caller.shutdown(Shutdown::Write)?;
        caller.read_to_end(&mut Vec::new())
    });
    cli.run("drain a", 5, &["this version", "If the request did arrive", "--idempotency-key="]);
}
