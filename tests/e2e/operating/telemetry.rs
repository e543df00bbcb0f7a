//! Metrics, logs and traces, as the programs that collect them see them.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use ebbtide_sandbox::{Client, Database, Drain, Folder, Method, Port, Process, Server, Signal, text, tools, wait};
use serde_json::{Value, json};

use crate::support::{Stage, assert_refuses_to_start, db, link_to_cluster, link_to_postgres};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const LEASE: &str = r#"lease_held{cluster="default"}"#;
const WATCHES: &str = r#"watches_healthy{cluster="default"}"#;
const RUNNING: &str = r#"drains{cluster="default",state="running"}"#;

/// Each series, without the prefix that every name must have.
fn scrape(stage: &Stage) -> BTreeMap<String, f64> {
    let page = text(&stage.server.api().with_token(None).get("/metrics").ok());
    let samples = page
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap());
    samples
        .map(|(series, value)| (series.strip_prefix("ebbtide_").unwrap().into(), value.parse().unwrap()))
        .collect()
}

#[track_caller]
fn wait_for(stage: &Stage, series: &str, holds: impl Fn(f64) -> bool) {
    wait::until(&format!("{series} is as expected"), || scrape(stage).get(series).copied().is_some_and(&holds));
}

#[test]
fn metrics_follow_a_drain_and_name_no_pod_node_or_drain() {
    let stage = Stage::with([db(2)]);
    let evicted = r#"evictions_total{cluster="default",outcome="done"}"#;
    wait_for(&stage, evicted, |count| count == 0.0);
    let drain = stage.delayed_drain();
    let blockers = r#"blockers{cluster="default",code="delay_annotation"}"#;
    for series in [LEASE, WATCHES, RUNNING, blockers, r#"nodes{cluster="default",state="draining"}"#] {
        wait_for(&stage, series, |value| value == 1.0);
    }
    wait_for(&stage, r#"blocker_age_seconds{cluster="default",code="delay_annotation"}"#, |age| age > 0.0);
    wait_for(&stage, r#"stuck_seconds{cluster="default"}"#, |age| age > 0.0);
    let during = scrape(&stage);

    stage.end_delay();
    drain.ends("done");
    wait_for(&stage, evicted, |count| count == 2.0);
    for phase in ["cordoning", "delay_wait", "evicting_non_critical", "finishing"] {
        let series = format!(r#"node_phase_duration_seconds_count{{cluster="default",phase="{phase}"}}"#);
        wait_for(&stage, &series, |count| count == 1.0);
    }
    let after = scrape(&stage);
    assert_eq!((after[RUNNING], after[r#"drains{cluster="default",state="done"}"#]), (0.0, 1.0));
    assert_eq!((after.get(blockers), after[r#"stuck_seconds{cluster="default"}"#]), (None, 0.0));
    for series in [
        r#"node_phase_duration_seconds_sum{cluster="default",phase="delay_wait"}"#,
        r#"append_duration_seconds_sum{cluster="default"}"#,
        r#"planning_step_duration_seconds_sum{cluster="default"}"#,
        r#"events_appended_total{cluster="default"}"#,
        r#"cluster_calls_total{cluster="default",verb="mark",outcome="done"}"#,
        r#"http_request_duration_seconds_sum{method="GET",route="/v1/drains/{id}",status="200"}"#,
    ] {
        assert!(after.get(series).is_some_and(|value| *value > 0.0), "{series} in {after:#?}");
    }
    for series in during.keys().chain(after.keys()) {
        assert!(![stage.name(), "db-", drain.id()].iter().any(|name| series.contains(name)), "{series}");
    }
}

#[test]
fn made_up_paths_and_methods_make_no_new_series() {
    let stage = Stage::with([]);
    let series_after = |word: &str| {
        for api in [stage.server.api(), &stage.server.api().with_token(None)] {
            for method in [Method::GET, word.parse().unwrap()] {
                for path in ["/", "/v1/", "/v1/drains/", "/docs/", "/ui/"] {
                    let reply = api.call(method.clone(), &format!("{path}{word}?{word}")).send();
                    assert!(reply.header("x-request-id").is_some(), "{method} {path}: {reply:?}");
                }
            }
        }
        let is_of_these = |series: &String| series.starts_with("http_") && !series.contains("/metrics");
        scrape(&stage).into_keys().filter(is_of_these).collect::<Vec<_>>()
    };
    let first = series_after("ONE");
    assert!(first.iter().any(|series| series.contains(r#"status="401""#)), "{first:#?}");
    assert_eq!(series_after("TWO"), first);
}

#[test]
fn without_postgres_the_metrics_show_no_leader_and_no_stale_drains() {
    let mut stage = Stage::unstarted([]);
    let link = link_to_postgres(&mut stage);
    stage.start();
    wait_for(&stage, LEASE, |held| held == 1.0);
    link.silence();
    assert_eq!(scrape(&stage).get(RUNNING), None);
    link.cut();
    wait_for(&stage, LEASE, |held| held == 0.0);
    link.restore();
    wait_for(&stage, RUNNING, |count| count == 0.0);
}

#[test]
fn a_cluster_out_of_reach_shows_as_a_lease_without_watches() {
    let mut stage = Stage::unstarted([]);
    let link = link_to_cluster(&mut stage);
    link.cut();
    stage.start();
    wait_for(&stage, LEASE, |held| held == 1.0);
    assert_eq!(scrape(&stage)[WATCHES], 0.0);
    link.restore();
    wait_for(&stage, WATCHES, |open| open == 1.0);
    link.cut();
    wait_for(&stage, WATCHES, |open| open == 0.0);
}

#[test]
fn every_query_of_the_grafana_dashboard_has_data_in_a_real_prometheus() {
    let stage = Stage::with([db(1)]);
    let (folder, port) = (Folder::new("prometheus").unwrap(), Port::claim().unwrap());
    let targets = json!([{"targets": [stage.server.port().to_string()]}]);
    let config =
        json!({"scrape_configs": [{"job_name": "ebbtide", "scrape_interval": "1s", "static_configs": targets}]});
    folder.write("prometheus.yml", config.to_string()).unwrap();
    let mut command = tools::command("prometheus").unwrap();
    command.current_dir(folder.path()).arg(format!("--web.listen-address={port}"));
    let mut prometheus = Process::start("prometheus", command, &folder, Signal::SIGKILL).unwrap();
    let api = Client::new(format!("http://{port}/api/v1"), &[]).unwrap();
    let has_data = |query: &str| {
        let answer = api
            .get("/query")
            .query("query", query)
            .try_send()
            .map(|reply| reply.body)
            .unwrap_or_default();
        answer["data"]["result"]
            .as_array()
            .is_some_and(|found| found.iter().any(|series| series["value"][1] != "NaN"))
    };
    prometheus.wait_until_ready(|| has_data("ebbtide_lease_held")).unwrap();

    stage.add_budget("frozen", "db", json!({"maxUnavailable": 0}));
    stage.drain().is_blocked_by("budget_never_allows", &[]);
    let dashboard: Value = serde_json::from_str(include_str!("../../../monitoring/grafana.json")).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = text(&target["expr"]).replace("$cluster", "default").replace("$__rate_interval", "10m");
            wait::until(&format!("{query} has data"), || has_data(&query));
        }
    }
}

#[test]
fn json_logs_carry_the_request_and_the_drain_and_no_secret() {
    let mut stage = Stage::unstarted([db(1)]);
    stage.server.set("EBBTIDE_LOG_FORMAT", "json");
    stage.server.set("RUST_LOG", "warn,ebbtide=trace");
    stage.start();
    let accepted = stage.ask(json!({}));
    let id = text(&accepted.body["id"]);
    let drain = Drain::new(stage.server.api(), &accepted.body);
    drain.ends("done");
    let read = drain.get("").send();
    // The line follows the commit, and a signal in between would end the worker first.
    wait::until("the end is logged", || stage.server.log().contains(r#""state":"done""#));
    assert!(stage.server.terminate().success());

    let log = stage.server.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let of = |request: Option<&str>| lines.iter().find(|line| line["span"]["request_id"] == request.unwrap()).unwrap();
    assert_eq!(of(accepted.header("x-request-id"))["drain"], id);
    assert_eq!(of(read.header("x-request-id"))["span"]["drain"], id);
    assert!(lines.iter().any(|line| line["drain"] == id && line["state"] == "done"), "{log}");
    assert!(!log.contains(Server::TOKEN) && !log.contains(Database::PASSWORD));
}

/// Keeps the bytes of every HTTP request. OTLP's protobuf holds ids and names verbatim, so a test can search them.
struct Collector {
    port: Port,
    received: Arc<Mutex<Vec<u8>>>,
}

impl Collector {
    fn start() -> Self {
        let (port, received) = (Port::claim().unwrap(), Arc::default());
        let (listener, kept) = (TcpListener::bind(port.address()).unwrap(), Arc::clone(&received));
        thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(Self::answer(&stream, &kept))));
        Self { port, received }
    }

    fn answer(mut stream: &TcpStream, kept: &Mutex<Vec<u8>>) -> std::io::Result<()> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut request = head.concat().into_bytes();
        reader.take(length.unwrap_or_default()).read_to_end(&mut request)?;
        kept.lock().unwrap().extend(request);
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
    }

    fn url(&self) -> String {
        format!("http://{}", self.port)
    }

    fn has(&self, bytes: impl AsRef<[u8]>) -> bool {
        self.received
            .lock()
            .unwrap()
            .windows(bytes.as_ref().len())
            .any(|window| window == bytes.as_ref())
    }
}

#[test]
fn traces_reach_the_collector_and_continue_the_callers() {
    let (mut stage, collector) = (Stage::unstarted([db(1)]), Collector::start());
    stage.server.set(ENDPOINT, format!("{}/", collector.url()));
    stage.start();
    let (trace, parent) = (b"a caller's trace", b"its span");
    let header = format!("00-{}-{}-01", hex::encode(trace), hex::encode(parent));
    let reply = stage.server.api().get("/v1/drains").header("traceparent", &header).send();
    let drain = stage.drain();
    drain.ends("done");
    assert!(stage.server.terminate().success());

    assert!(collector.has(trace) && collector.has(parent), "{}", stage.server.log());
    for words in ["POST /v1/traces ", reply.header("x-request-id").unwrap(), drain.id(), "commit", "evict"] {
        assert!(collector.has(words), "no {words}");
    }
    assert!(!collector.has(Server::TOKEN) && !collector.has(Database::PASSWORD));
}

#[test]
fn nothing_is_exported_until_an_endpoint_is_set() {
    let (mut stage, proxy, elsewhere) = (Stage::unstarted([]), Collector::start(), Port::claim().unwrap());
    // As the proxy, the collector gets an export wherever it is addressed.
    stage.server.set("HTTP_PROXY", proxy.url());
    stage.server.set("EBBTIDE_LOG_FORMAT", "");
    for (endpoint, exports) in [(String::new(), false), (format!(" http://{elsewhere}\r\n"), true)] {
        stage.server.set(ENDPOINT, endpoint);
        stage.start();
        assert!(stage.server.terminate().success());
        assert_eq!(proxy.has("POST"), exports);
    }
    assert!(proxy.has(format!("POST http://{elsewhere}/v1/traces ")));
}

#[test]
fn an_endpoint_that_is_no_url_is_named() {
    let (mut stage, port) = (Stage::unstarted([]), Port::claim().unwrap());
    stage.server.set(ENDPOINT, port.to_string());
    assert_refuses_to_start(&mut stage, &[ENDPOINT, "http://"]);
}
