//! An admission webhook for the evictions in one namespace. It can refuse them with any status, or keep them in flight.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::{Arc, Condvar, Mutex},
};

use anyhow::{Context, Result};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::TestNamespace;
use crate::{
    background::{Task, block_on},
    net::{Port, crypto_provider},
    wait,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Admission {
    #[default]
    Allow,
    /// With a status code and a message.
    Refuse(u16, &'static str),
    /// The request waits until the test sets another answer. Meanwhile the test can change the cluster.
    Stall,
}

#[derive(Default)]
struct State {
    admission: Admission,
    reviews: usize,
    was_called: bool,
}

#[derive(Default)]
struct Reviewer {
    state: Mutex<State>,
    changed: Condvar,
}

/// After it is dropped, the webhook allows every eviction.
pub struct Webhook {
    reviewer: Arc<Reviewer>,
    _accepting: Task,
    _port: Port,
}

impl Webhook {
    /// Returns once the API server calls the webhook.
    pub fn install(namespace: &TestNamespace, admission: Admission) -> Self {
        let webhook = Self::start(namespace).expect("the webhook starts");
        webhook.answer(admission);
        let probe = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "probe"}});
        wait::until("the webhook is in effect", || {
            namespace.api().post(&namespace.path("pods/probe/eviction?dryRun=All"), &probe).send();
            webhook.reviewer.state.lock().unwrap().was_called
        });
        webhook
    }

    pub fn answer(&self, admission: Admission) {
        self.reviewer.state.lock().unwrap().admission = admission;
        self.reviewer.changed.notify_all();
    }

    /// Waits until a total of `count` evictions have reached the webhook.
    #[track_caller]
    pub fn wait_for_reviews(&self, count: usize) {
        wait::until("the webhook is asked", || self.reviewer.state.lock().unwrap().reviews >= count);
    }

    fn start(namespace: &TestNamespace) -> Result<Self> {
        // The API server's own certificate is valid for any port on loopback.
        let environment = namespace.cluster().environment();
        let chain = CertificateDer::pem_file_iter(environment.certificate())?.collect::<Result<_, _>>()?;
        let key = PrivateKeyDer::from_pem_file(environment.private_key())?;
        let tls = ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()?;
        let tls = Arc::new(tls.with_no_client_auth().with_single_cert(chain, key)?);
        let (port, reviewer) = (Port::claim()?, Arc::<Reviewer>::default());
        let (listener, serving) = (block_on(TcpListener::bind(port.address()))?, reviewer.clone());
        let accepting = Task::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (reviewer, tls) = (serving.clone(), tls.clone());
                std::thread::spawn(move || reviewer.serve(socket.into_std()?, tls));
            }
        });
        register(namespace, &port, &std::fs::read(environment.certificate())?);
        Ok(Self { reviewer, _accepting: accepting, _port: port })
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.answer(Admission::Allow);
    }
}

fn register(namespace: &TestNamespace, port: &Port, certificate: &[u8]) {
    let configuration = json!({
        "metadata": {"name": namespace.name()},
        "webhooks": [{
            "name": "evictions.sandbox.test",
            // The API server reads bytes from a list of numbers as well as from base64.
            "clientConfig": {"url": format!("https://{port}/"), "caBundle": certificate},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name()}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
        }],
    });
    namespace
        .api()
        .post("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration)
        .ok();
}

impl Reviewer {
    fn serve(&self, socket: TcpStream, tls: Arc<ServerConfig>) -> Result<()> {
        socket.set_nonblocking(false)?;
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls)?, socket));
        let mut review = read_body(&mut stream)?;
        let request = review["request"].take();
        review["response"] = match self.decide(&request) {
            Admission::Refuse(code, message) => {
                json!({"uid": request["uid"], "allowed": false, "status": {"code": code, "message": message}})
            }
            Admission::Allow | Admission::Stall => json!({"uid": request["uid"], "allowed": true}),
        };
        let (body, stream) = (review.to_string(), stream.get_mut());
        let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
        stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        Ok(stream.flush()?)
    }

    fn decide(&self, request: &Value) -> Admission {
        let mut state = self.state.lock().unwrap();
        if request["dryRun"] == true {
            state.was_called = true;
            return Admission::Allow;
        }
        state.reviews += 1;
        self.changed
            .wait_while(state, |state| state.admission == Admission::Stall)
            .unwrap()
            .admission
    }
}

fn read_body(stream: &mut impl BufRead) -> Result<Value> {
    let head: Vec<_> = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).context("no length")?;
    Ok(serde_json::from_reader(stream.take(length.parse()?))?)
}
