//! Logs, and traces where an OpenTelemetry endpoint is set.

use std::{env, io::IsTerminal};

use anyhow::Context;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing::{Level, Metadata};
use tracing_subscriber::{EnvFilter, Layer, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt};

use crate::engine::LEASE_SPAN;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(traces) = self.0.take() {
            let _best_effort = traces.shutdown();
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim().to_string())
        .filter(|value| !value.is_empty())
}

pub fn init(format: LogFormat) -> anyhow::Result<Telemetry> {
    let filter = EnvFilter::try_new(variable("RUST_LOG").as_deref().unwrap_or("warn,ebbtide=info"));
    let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let logs = match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => logs.json().flatten_event(true).with_current_span(true).with_span_list(true).boxed(),
    };
    let traces = endpoint()?.map(provider).transpose()?;
    // The lease's span lasts for days. In a trace it would collect events and never be sent.
    let is_traced = |span: &Metadata<'_>| {
        span.target().starts_with("ebbtide") && *span.level() <= Level::INFO && span.name() != LEASE_SPAN
    };
    let spans = traces.as_ref().map(|traces| {
        tracing_opentelemetry::layer()
            .with_tracer(traces.tracer("ebbtide"))
            .with_filter(filter_fn(is_traced))
    });
    tracing_subscriber::registry()
        .with(logs.with_filter(filter.context("RUST_LOG cannot be used")?))
        .with(spans)
        .init();
    Ok(Telemetry(traces))
}

/// The exporter could read these variables itself, but it silently uses its default if it cannot parse a URL.
fn endpoint() -> anyhow::Result<Option<String>> {
    let read = |name| Some((name, variable(name)?));
    let base = || {
        read("OTEL_EXPORTER_OTLP_ENDPOINT")
            .map(|(name, url)| (name, format!("{}/v1/traces", url.trim_end_matches('/'))))
    };
    let Some((name, url)) = read("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(base) else { return Ok(None) };
    let url = reqwest::Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    Ok(Some(
        url.with_context(|| format!("{name} is not a URL that starts with http:// or https://"))?
            .into(),
    ))
}

fn provider(endpoint: String) -> anyhow::Result<SdkTracerProvider> {
    let exporter = SpanExporter::builder()
        .with_http()
        .with_endpoint(endpoint)
        .build()
        .context("traces cannot be exported")?;
    let service =
        Resource::builder().with_service_name(variable("OTEL_SERVICE_NAME").unwrap_or_else(|| "ebbtide".into()));
    Ok(SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_resource(service.build())
        .build())
}
