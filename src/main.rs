use clap::Parser;

#[derive(Parser)]
enum Command {
    Serve(ebbtide::app::Settings),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    #[expect(deprecated, reason = "kube and sqlx use ring, and rustls takes one provider")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let Command::Serve(settings) = Command::parse();
    ebbtide::app::serve(settings).await
}
