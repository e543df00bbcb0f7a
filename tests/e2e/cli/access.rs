//! Tokens and certificates on the command line.

use ebbtide_sandbox::wait;

use crate::support::{DELAY, Stage, assert_exits, ebbtide, finish, self_signed_certificate};

#[test]
fn a_token_is_created_listed_held_to_its_role_and_revoked() {
    let stage = Stage::with([]);
    let secret = ebbtide(&stage, "token create auditor --role viewer --expires-in 90d", 0, &[]);
    let as_auditor = |arguments: &[&str], code, words: &[&str]| {
        let mut command = stage.server.cli(arguments);
        command.env("EBBTIDE_TOKEN", &secret);
        finish(command, code, words)
    };
    as_auditor(&["whoami"], 0, &["token:auditor", "viewer"]);
    as_auditor(&["drain", stage.node.name()], 3, &["operator"]);
    assert!(!ebbtide(&stage, "token list", 0, &["auditor", "active"]).contains(secret.trim()));
    ebbtide(&stage, "token revoke auditor", 0, &[]);
    as_auditor(&["list"], 5, &["EBBTIDE_TOKEN"]);
}

#[test]
fn a_token_file_is_read_again_for_each_call() {
    let stage = Stage::with([]);
    let [file, next] = ["first", "second"].map(|name| {
        let secret = ebbtide(&stage, &format!("token create {name} --role operator"), 0, &[]);
        stage.server.folder().write(name, secret).unwrap()
    });
    stage.node.annotate(DELAY, "");
    let mut command = stage.server.cli(&["drain", stage.node.name()]);
    command.env("EBBTIDE_TOKEN_FILE", &file);
    let cli = stage.server.run(command).unwrap();
    wait::until("the command follows the drain", || cli.log().contains(DELAY));
    std::fs::rename(next, file).unwrap();
    ebbtide(&stage, "token revoke first", 0, &[]);
    stage.end_delay();
    assert_exits(cli, 0, &["1 node done"]);
    ebbtide(&stage, "list", 0, &["token:first"]);
}

#[test]
fn a_local_server_with_tls_is_trusted_by_its_certificate_alone() {
    let mut stage = Stage::unstarted([]);
    let ([certificate, key], [other, _]) =
        (self_signed_certificate(&stage, "server"), self_signed_certificate(&stage, "other"));
    stage.server.unset("EBBTIDE_ADMIN_TOKEN");
    stage.server.set("EBBTIDE_TLS_CERT", &certificate);
    stage.server.set("EBBTIDE_TLS_KEY", &key);
    stage.server.launch().unwrap();
    wait::until("the server listens", || stage.server.log().contains("listening on https"));
    for (trusted, code, word) in [(certificate, 0, "admin"), (other, 5, "EBBTIDE_CA_FILE"), (key, 5, "no certificate")]
    {
        let mut command = stage.server.cli(&["whoami"]);
        command
            .env_remove("EBBTIDE_URL")
            .env_remove("EBBTIDE_TOKEN")
            .env("EBBTIDE_CA_FILE", trusted);
        finish(command, code, &[word]);
    }
}
