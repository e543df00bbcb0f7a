//! The four processes of a Kubernetes control plane.

use std::{fs, net::SocketAddr, path::PathBuf, sync::Mutex};

use anyhow::Result;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    net::{Client, Port},
    os::{Folder, Process},
    tools,
};

/// The audit log records the requests of the service accounts in this namespace, and no others.
pub const AUDITED_NAMESPACE: &str = "ebbtide";
const ADMIN_TOKEN: &str = "sandbox-cluster-admin";

pub struct ControlPlane {
    pub admin: Client,
    _scheduler: Process,
    controller_manager: Mutex<Process>,
    api_server: Mutex<Option<Process>>,
    _etcd: Process,
    pub environment: Environment,
}

/// The ports and files of a control plane. They stay the same across restarts.
pub struct Environment {
    api: Port,
    etcd: Port,
    etcd_peers: Port,
    folder: Folder,
}

impl ControlPlane {
    pub fn start() -> Result<Self> {
        let environment = Environment::prepare()?;
        let etcd = environment.start_etcd()?;
        let (api_server, admin) = environment.start_api_server()?;
        environment.write_kubeconfig("admin", environment.address(), ADMIN_TOKEN)?;
        let controller_manager = environment.start_controller(
            "kube-controller-manager",
            &[
                // Stand-in kubelets send no heartbeats.
                "--node-monitor-grace-period=240h",
                "--node-startup-grace-period=240h",
                "--root-ca-file=certs/apiserver.crt",
                "--flex-volume-plugin-dir=volume-plugins",
            ],
        )?;
        Ok(Self {
            admin,
            _scheduler: environment.start_controller("kube-scheduler", &[])?,
            controller_manager: Mutex::new(controller_manager),
            api_server: Mutex::new(Some(api_server)),
            _etcd: etcd,
            environment,
        })
    }

    pub fn wait_for_controllers(&self) -> Result<()> {
        // The controller manager creates this account as soon as it runs.
        let default_account = "/api/v1/namespaces/default/serviceaccounts/default";
        self.controller_manager
            .lock()
            .unwrap()
            .wait_until_ready(|| self.admin.get(default_account).succeeds())
    }

    pub fn signal_controllers(&self, signal: Signal) {
        self.controller_manager.lock().unwrap().signal(signal);
    }

    pub fn api_server_id(&self) -> Option<u32> {
        self.api_server.lock().unwrap().as_ref().map(Process::id)
    }

    pub fn kill_api_server(&self) {
        *self.api_server.lock().unwrap() = None;
    }

    pub fn restart_api_server(&self) -> Result<()> {
        self.kill_api_server();
        let (process, _) = self.environment.start_api_server()?;
        *self.api_server.lock().unwrap() = Some(process);
        Ok(())
    }
}

impl Environment {
    fn prepare() -> Result<Self> {
        let folder = Folder::new("cluster")?;
        let key = ["ecparam", "-name", "prime256v1", "-genkey", "-noout"];
        folder.write("service-accounts.key", tools::run(tools::command("openssl")?.args(key))?)?;
        folder.write("tokens.csv", format!("{ADMIN_TOKEN},admin,admin,system:masters\n"))?;
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived", "ResponseStarted"],
            "rules": [{"level": "Request", "userGroups": [format!("system:serviceaccounts:{AUDITED_NAMESPACE}")]}],
        });
        folder.write("audit-policy.json", policy.to_string())?;
        Ok(Self { api: Port::claim()?, etcd: Port::claim()?, etcd_peers: Port::claim()?, folder })
    }

    pub fn address(&self) -> SocketAddr {
        self.api.address()
    }

    /// The API server's self-signed certificate, valid for 127.0.0.1, and its authority.
    pub fn certificate(&self) -> PathBuf {
        self.folder.join("certs/apiserver.crt")
    }

    pub fn private_key(&self) -> PathBuf {
        self.folder.join("certs/apiserver.key")
    }

    pub fn signing_key(&self) -> PathBuf {
        self.folder.join("service-accounts.key")
    }

    pub fn audit_log(&self) -> PathBuf {
        self.folder.join("audit.log")
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.folder.join("admin.kubeconfig")
    }

    pub fn write_kubeconfig(&self, name: &str, address: SocketAddr, token: &str) -> Result<PathBuf> {
        let cluster = json!({"server": format!("https://{address}"), "certificate-authority": self.certificate()});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": name}}],
            "current-context": "sandbox",
        });
        self.folder.write(&format!("{name}.kubeconfig"), config.to_string())
    }

    fn start_etcd(&self) -> Result<Process> {
        let (clients, peers) = (&self.etcd, &self.etcd_peers);
        self.start(
            "etcd",
            &[
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                &format!("--listen-client-urls=http://{clients}"),
                &format!("--advertise-client-urls=http://{clients}"),
                &format!("--listen-peer-urls=http://{peers}"),
                &format!("--initial-advertise-peer-urls=http://{peers}"),
                &format!("--initial-cluster=default=http://{peers}"),
            ],
        )
    }

    fn start_api_server(&self) -> Result<(Process, Client)> {
        let mut process = self.start(
            "kube-apiserver",
            &[
                &format!("--etcd-servers=http://{}", self.etcd),
                &format!("--secure-port={}", self.address().port()),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                // The reconciler refuses a loopback address.
                "--endpoint-reconciler-type=none",
                "--cert-dir=certs",
                "--authorization-mode=RBAC",
                "--token-auth-file=tokens.csv",
                // If the issuer is a URL, the API server is also an OIDC issuer.
                &format!("--service-account-issuer=https://{}", self.api),
                "--service-account-key-file=service-accounts.key",
                "--service-account-signing-key-file=service-accounts.key",
                "--audit-policy-file=audit-policy.json",
                "--audit-log-path=audit.log",
                // In megabytes; a rotation would hide requests from the tests.
                "--audit-log-maxsize=100000",
            ],
        )?;
        // The API server writes the key after the certificate, so the certificate is complete once the key exists.
        process.wait_until_ready(|| self.private_key().exists())?;
        let admin = Client::new(format!("https://{}", self.api), &fs::read(self.certificate())?)?;
        let admin = admin.with_token(Some(ADMIN_TOKEN));
        process.wait_until_ready(|| admin.get("/readyz").succeeds())?;
        Ok((process, admin))
    }

    fn start_controller(&self, name: &str, flags: &[&str]) -> Result<Process> {
        let common = [
            "--kubeconfig=admin.kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            // Many tests share these controllers. At the default rate limit, the tests would wait for each other.
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ];
        self.start(name, &[&common, flags].concat())
    }

    fn start(&self, name: &str, flags: &[&str]) -> Result<Process> {
        let mut command = tools::command(name)?;
        command.args(flags).current_dir(self.folder.path());
        Process::start(name, command, &self.folder, Signal::SIGKILL)
    }
}
