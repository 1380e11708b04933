//! `tally watch`: the agent.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::ocaml::OcamlArgs;
use super::output::{FileArgs, OutputArgs};
use super::trace::TraceArgs;
use crate::output::{Metrics, Output};
use crate::pipeline::{self, Agent};
use crate::service::privileges::{self, Needs};
use crate::service::{http, systemd};
use crate::sink::Destination;

#[derive(clap::Args)]
pub struct Args {
    /// Stop after this long, such as 10s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,

    /// Read further flags from this TOML file; those given here win
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Serve Prometheus metrics at PORT on loopback, or at HOST:PORT
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    metrics: Option<SocketAddr>,

    #[command(flatten)]
    trace: TraceArgs,

    #[command(flatten)]
    file: FileArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    ocaml: OcamlArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        pipeline::runtime()?.block_on(self.watch())?;
        Ok(ExitCode::SUCCESS)
    }

    async fn watch(self) -> Result<()> {
        let (tracing, writing) = (self.trace.settings()?, self.output.settings()?);
        let listen = |at| TcpListener::bind(at).with_context(|| format!("cannot listen on {at}"));
        let listener = self.metrics.map(listen).transpose()?;
        let destination = self.file.open()?;
        let mut interrupts = Interrupts::new()?;
        let mut hangups = signal(SignalKind::hangup())?;
        // Past `ulimit -f`, a write should fail as on a full disk rather than kill us.
        let _ignored = signal(SignalKind::from_raw(libc::SIGXFSZ))?;

        let agent = Agent::attach(tracing)?;
        privileges::keep_only(self.needs(&destination))?;

        let mut output = Output::new(destination, writing)?;
        if let Some(listener) = listener {
            let metrics = Metrics::default();
            http::spawn(listener, Arc::new(metrics.page()))?;
            output.count_in(metrics);
        }
        let reopen = output.reopener();
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                reopen();
            }
        });
        let interrupted_at = Arc::new(OnceLock::new());
        let closed = output.closed();
        let stop = async {
            tokio::select! {
                () = interrupts.next() => { _ = interrupted_at.set(Instant::now()); }
                () = tokio::time::sleep(self.duration.unwrap_or(Duration::MAX)) => {}
                () = closed => {}
            }
            systemd::notify_stopping();
        };
        let mut with_gc = self.ocaml.around(&mut output, self.trace.probes.sample_interval, None);
        let traced = agent.run(&mut systemd::Supervised::new(&mut with_gc), stop).await;
        let traced = traced.and(with_gc.finish());

        // A slow reader is waited for, unless or until a signal asks us to go.
        let asked_at = Arc::clone(&interrupted_at);
        tokio::spawn(async move {
            interrupts.next().await;
            _ = interrupted_at.set(Instant::now());
        });
        let finish = move || output.finish_unless(|| asked_at.get().copied());
        traced.and(tokio::task::spawn_blocking(finish).await?)
    }

    fn needs(&self, destination: &Destination) -> Needs {
        let file = destination.log_file();
        Needs {
            read_rings: self.ocaml.is_on(),
            reopen_file: file.is_some(),
            set_group: file.is_some_and(|file| file.group.is_some()),
        }
    }
}

/// SIGINT and SIGTERM.
struct Interrupts(Signal, Signal);

impl Interrupts {
    fn new() -> Result<Self> {
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

fn parse_address(address: &str) -> Result<SocketAddr> {
    if let Ok(port) = address.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = address.to_socket_addrs().context("expected PORT or HOST:PORT")?;
    found.min_by_key(SocketAddr::is_ipv6).context("the host has no address")
}
