//! An admission webhook for a scene's evictions: it refuses them with any status, or keeps them in flight.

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

use crate::{
    Port, TestNamespace,
    background::{Task, block_on},
    http::crypto_provider,
    wait,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Admission {
    #[default]
    Allow,
    /// With a status code and a message.
    Refuse(u16, &'static str),
    /// The request waits for the next verdict. Meanwhile a test can change what the API server will find.
    Stall,
}

#[derive(Default)]
struct State {
    admission: Admission,
    reviews: usize,
    in_force: bool,
}

#[derive(Default)]
struct Judge {
    state: Mutex<State>,
    changed: Condvar,
}

/// Once dropped, it lets every eviction through.
pub struct Webhook {
    judge: Arc<Judge>,
    _accepting: Task,
    _port: Port,
}

impl Webhook {
    /// Returns once the API server asks it.
    pub fn install(namespace: &TestNamespace, admission: Admission) -> Self {
        let webhook = Self::start(namespace).expect("the webhook starts");
        webhook.answer(admission);
        let probe = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "probe"}});
        wait::until("the webhook is in force", || {
            namespace.api().post(&namespace.path("pods/probe/eviction?dryRun=All"), &probe).send();
            webhook.judge.state.lock().unwrap().in_force
        });
        webhook
    }

    pub fn answer(&self, admission: Admission) {
        self.judge.state.lock().unwrap().admission = admission;
        self.judge.changed.notify_all();
    }

    /// Waits until `count` evictions have reached it in all.
    #[track_caller]
    pub fn wait_for_reviews(&self, count: usize) {
        wait::until("the webhook is asked", || self.judge.state.lock().unwrap().reviews >= count);
    }

    fn start(namespace: &TestNamespace) -> Result<Self> {
        // The API server's own certificate is valid for any port on loopback.
        let site = namespace.cluster().site();
        let chain = CertificateDer::pem_file_iter(site.certificate())?.collect::<Result<_, _>>()?;
        let key = PrivateKeyDer::from_pem_file(site.private_key())?;
        let tls = ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()?;
        let tls = Arc::new(tls.with_no_client_auth().with_single_cert(chain, key)?);
        let (port, judge) = (Port::claim()?, Arc::<Judge>::default());
        let (listener, serving) = (block_on(TcpListener::bind(port.address()))?, judge.clone());
        let accepting = Task::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (judge, tls) = (serving.clone(), tls.clone());
                std::thread::spawn(move || judge.serve(socket.into_std()?, tls));
            }
        });
        register(namespace, &port, &std::fs::read(site.certificate())?);
        Ok(Self { judge, _accepting: accepting, _port: port })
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

impl Judge {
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
            state.in_force = true;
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
