#[tokio::main]
async fn main() -> std::process::ExitCode {
    ebbtide::app::run().await
}
