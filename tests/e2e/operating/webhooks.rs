//! Notices to receivers on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use ebbtide_sandbox::{Port, text, wait};
use http::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use crate::support::{Stage, assert_mentions, assert_refuses_to_start, column, configure, db, time};

const SECRET: &str = "whsec_c2FuZGJveC13ZWJob29rLXNlY3JldC1mb3ItdGVzdHM=";
const SECRET_PATH: &str = "/hooks/secret-path";

#[derive(Clone)]
struct Delivery {
    target: String,
    headers: HeaderMap,
    body: Vec<u8>,
}

#[derive(Default)]
struct Inbox {
    /// Without a status, requests are left unanswered.
    status: Option<u16>,
    deliveries: Vec<Delivery>,
    unanswered: Vec<TcpStream>,
}

struct Receiver {
    inbox: Arc<Mutex<Inbox>>,
    port: Port,
}

impl Receiver {
    fn answering(status: Option<u16>) -> Self {
        let (port, inbox) = (Port::claim().unwrap(), Arc::new(Mutex::new(Inbox { status, ..Inbox::default() })));
        let (listener, shared) = (TcpListener::bind(port.address()).unwrap(), inbox.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                receive(socket, &shared);
            }
        });
        Self { inbox, port }
    }

    fn answer(&self, status: u16) {
        self.inbox.lock().unwrap().status = Some(status);
    }

    /// Every attempt so far, each checked as a receiver would.
    fn notices(&self) -> Vec<Value> {
        let (verifier, deliveries) =
            (standardwebhooks::Webhook::new(SECRET), self.inbox.lock().unwrap().deliveries.clone());
        let verifier = verifier.unwrap();
        let check = |Delivery { target, headers, body }| {
            verifier.verify(&body, &headers).unwrap();
            let notice: Value = serde_json::from_slice(&body).unwrap();
            assert_eq!(target, format!("POST {SECRET_PATH} HTTP/1.1"));
            assert_eq!(headers["content-type"], "application/cloudevents+json");
            assert_eq!(headers["webhook-id"], text(&notice["id"]));
            notice
        };
        deliveries.into_iter().map(check).collect()
    }

    #[track_caller]
    fn gets(&self, kind: &str, count: usize) -> Vec<Value> {
        wait::until_some(&format!("{count} of {kind} arrive"), || {
            let matching = self
                .notices()
                .into_iter()
                .filter(|notice| notice["type"] == format!("ebbtide.drain.{kind}"));
            Some(matching.collect::<Vec<_>>()).filter(|notices| notices.len() >= count)
        })
    }
}

fn receive(mut socket: TcpStream, inbox: &Mutex<Inbox>) -> Option<()> {
    let mut reader = BufReader::new(&socket);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let fields = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HeaderMap = fields
        .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()))
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .and_then(|length| length.to_str().ok()?.parse().ok())
            .unwrap_or(0)
    ];
    reader.read_exact(&mut body).ok()?;
    let mut inbox = inbox.lock().unwrap();
    inbox.deliveries.push(Delivery { target: head.first()?.clone(), headers, body });
    match inbox.status {
        Some(status) => {
            write!(socket, "HTTP/1.1 {status} -\r\nLocation: /moved\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
                .ok()?
        }
        None => inbox.unanswered.push(socket),
    }
    Some(())
}

fn hook(port: &Port, mut fields: Value) -> Value {
    fields["url"] = json!(format!("http://{port}{SECRET_PATH}"));
    fields["secret_file"] = json!("secret");
    fields
}

fn unstarted() -> Stage {
    let stage = Stage::unstarted([db(1)]);
    stage.server.folder().write("secret", format!("{SECRET}\r\n")).unwrap();
    stage
}

fn with_webhooks(webhooks: Value) -> Stage {
    let mut stage = unstarted();
    configure(&mut stage, &json!({"webhooks": webhooks}));
    stage.start();
    stage
}

#[test]
fn a_receiver_hears_once_that_a_drain_starts_stays_blocked_and_ends() {
    let [eager, patient] = [(); 2].map(|()| Receiver::answering(Some(204)));
    let stage = with_webhooks(json!({
        "eager": hook(&eager.port, json!({"blocked_after": "1s"})),
        "patient": hook(&patient.port, json!({"events": ["blocked", "cancelled"]})),
    }));
    stage.add_budget("strict", "db", json!({"maxUnavailable": 0}));
    let drain = stage.drain_with(json!({"settle": "0s"}));
    wait::until("the blocker is reported", || {
        eager.gets("blocked", 1).iter().any(|notice| notice.to_string().contains("strict"))
    });
    drain.cancel();

    let notice = eager.gets("cancelled", 1).remove(0);
    assert_eq!((&notice["specversion"], &notice["datacontenttype"]), (&json!("1.0"), &json!("application/json")));
    assert_eq!(
        (text(&notice["source"]), text(&notice["subject"])),
        (format!("/v1/drains/{}", drain.id()), drain.id().into())
    );
    assert_eq!(time(&notice["time"]), time(&drain.records("cancelled")["time"]));
    assert_eq!(notice["data"]["state"], "cancelled");
    assert_eq!(notice["data"]["health"]["code"], "cancelled");
    let mut ids = column(&eager.notices(), "id");
    ids.sort();
    assert!(ids.windows(2).all(|pair| pair[0] != pair[1]), "{ids:?}");
    assert_eq!(eager.gets("started", 1).len(), 1);
    assert_eq!(patient.gets("cancelled", 1), patient.notices());

    stage.drain_with(json!({"timeout": "2s"})).ends("failed");
    assert!(eager.gets("failed", 1)[0]["data"]["error"].is_string());
}

#[test]
fn a_refused_notice_is_sent_again_after_ever_longer_pauses_and_no_redirect_is_followed() {
    let receiver = Receiver::answering(Some(307));
    let stage = with_webhooks(json!({"pager": hook(&receiver.port, json!({"events": ["done"]}))}));
    stage.drain().ends("done");
    receiver.gets("done", 3);
    receiver.answer(200);
    wait::until("it is delivered", || stage.database.query("SELECT due_at IS NULL FROM outbox").unwrap() == "t");

    let notices = receiver.notices();
    assert!(notices.iter().all(|notice| *notice == notices[0]));
    let inbox = receiver.inbox.lock().unwrap();
    let sent = |index: usize| {
        inbox.deliveries[index].headers["webhook-timestamp"]
            .to_str()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    assert!((0..3).all(|index| sent(index + 1) - sent(index) >= 1 << index));
}

#[test]
fn a_notice_in_flight_survives_a_kill() {
    let receiver = Receiver::answering(None);
    let mut stage = with_webhooks(json!({"pager": hook(&receiver.port, json!({}))}));
    let drain = stage.delayed_drain();
    receiver.gets("started", 1);
    stage.server.kill();
    receiver.answer(200);
    stage.start();
    stage.end_delay();
    drain.ends("done");
    receiver.gets("done", 1);
    let attempts = receiver.gets("started", 2);
    assert_eq!(attempts[0], attempts[1]);
}

#[test]
fn dead_and_hanging_receivers_hold_up_neither_a_drain_nor_another_receiver() {
    let (dead, hanging, live) = (Port::claim().unwrap(), Receiver::answering(None), Receiver::answering(Some(200)));
    let [a, b, c] = [&dead, &hanging.port, &live.port].map(|port| hook(port, json!({})));
    let stage = with_webhooks(json!({"dead": a, "hanging": b, "live": c}));
    let drain = stage.delayed_drain();
    hanging.gets("started", 1);
    stage.end_delay();
    drain.ends("done");
    live.gets("done", 1);

    let waiting = "SELECT DISTINCT receiver FROM outbox WHERE due_at IS NOT NULL ORDER BY 1";
    wait::until("only their notices wait", || stage.database.query(waiting).unwrap() == "dead\nhanging");
    let log = stage.server.log();
    assert_mentions(&log, &["a webhook was not delivered", "dead"]);
    assert!(!log.contains(SECRET_PATH) && !log.contains(SECRET.trim_start_matches("whsec_")), "{log}");
}

#[test]
fn a_receiver_with_a_wrong_setting_is_named_without_its_secrets() {
    let (mut stage, port) = (unstarted(), Port::claim().unwrap());
    stage.server.folder().write("short", "c2hvcnQ=").unwrap();
    for (field, value, said) in [
        ("url", json!(SECRET_PATH), "webhook pager: its url"),
        ("secret_file", json!("short"), "fewer than 24 bytes"),
        ("secret_file", json!(SECRET), "secret_file cannot be read"),
        ("secret_env", json!("SECRET"), "either secret_file or secret_env"),
        ("secret", json!(SECRET), "unknown field"),
        ("events", json!(["finished"]), "finished"),
        ("clusters", json!(["nord"]), "unknown cluster nord"),
    ] {
        let mut hook = hook(&port, json!({}));
        hook[field] = value;
        configure(&mut stage, &json!({"webhooks": {"pager": hook}}));
        assert_refuses_to_start(&mut stage, &[said]);
    }
    assert!(!stage.server.log().contains(SECRET) && !stage.server.log().contains(SECRET_PATH));
}
