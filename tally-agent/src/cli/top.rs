//! `tally top`: a live view, from the probes or from a file that an agent writes.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use log::LevelFilter;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use super::trace::TraceArgs;
use crate::pipeline::{self, Agent};
use crate::report::fold::Key;
use crate::report::is_recording;
use crate::report::top::{self, Controls, Feed, Sort};
use crate::source::stream::{self, Follow};

#[derive(clap::Args)]
#[command(mut_arg("sample_interval", |interval| interval.default_value("1s")))]
pub struct Args {
    /// Follow this stream, or - for stdin, instead of tracing; that needs no root
    #[arg(conflicts_with_all = ["cgroup", "pid", "sample_interval"])]
    file: Option<PathBuf>,

    /// What to group by at first
    #[arg(long, value_name = "KEY", default_value = "comm")]
    by: Key,

    /// What to sort by at first
    #[arg(long, value_name = "COLUMN", default_value = "cpu")]
    sort: Sort,

    /// How far back the figures reach [default: 10s, or 1m for a FILE]
    #[arg(long, value_name = "DURATION", value_parser = window)]
    window: Option<Duration>,

    #[command(flatten)]
    trace: TraceArgs,
}

enum Source {
    Probes(Box<Agent>),
    File(Box<dyn Read + Send>),
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        ensure!(io::stdout().is_terminal(), "top needs a terminal; `tally report` prints a table");
        let (source, name, seconds) = match &self.file {
            Some(path) => {
                let name = path.display().to_string();
                (Source::File(open(path).context(name.clone())?), name, 60)
            }
            None => {
                let agent = Agent::attach(self.trace.settings()?)?;
                (Source::Probes(Box::new(agent)), self.scope(), 10)
            }
        };
        let window = self.window.unwrap_or(Duration::from_secs(seconds));
        let feed = Arc::new(Mutex::new(Feed::new(name, window)));

        // Diagnostics would tear the screen, which shows any loss itself.
        let level = log::max_level();
        log::set_max_level(if io::stderr().is_terminal() { LevelFilter::Off } else { level });
        let (stop, (on_close, closed)) = (AtomicBool::new(false), oneshot::channel::<()>());
        let result = thread::scope(|scope| {
            let screen = scope.spawn(|| {
                let _on_close = on_close;
                top::show(&feed, Controls::new(self.by, self.sort), &stop)
            });
            let fed = pipeline::runtime()
                .map_err(Into::into)
                .and_then(|runtime| runtime.block_on(source.feed(&feed, closed)));
            stop.store(true, Ordering::Relaxed);
            screen.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(fed)
        });
        log::set_max_level(level);
        result.map(|()| ExitCode::SUCCESS)
    }

    fn scope(&self) -> String {
        let cgroup = self.trace.cgroup.as_ref().and_then(|path| path.file_name());
        let cgroup = cgroup.map(|name| format!("cgroup {}", name.display()));
        self.trace.pid.map(|pid| format!("pid {pid}")).or(cgroup).unwrap_or("this host".into())
    }
}

impl Source {
    /// Fills `feed` until the screen closes or a signal comes.
    async fn feed(self, feed: &Arc<Mutex<Feed>>, closed: oneshot::Receiver<()>) -> Result<()> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let stop = async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = closed => {}
            }
        };
        let file = match self {
            Self::Probes(agent) => return agent.run(&mut &**feed, stop).await,
            Self::File(file) => file,
        };
        let (feed, (report, outcome)) = (feed.clone(), oneshot::channel());
        // It may be waiting for input at the end, so it is never joined.
        thread::spawn(move || {
            let text = stream::decode(file).map_err(Into::into);
            report.send(text.and_then(|text| {
                stream::read(
                    text,
                    1,
                    |_| true,
                    |rows, _, damage| feed.lock().unwrap().add(rows, damage),
                )
            }))
        });
        tokio::select! {
            () = stop => Ok(()),
            Ok(Err(error)) = outcome => Err(error),
        }
    }
}

fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == "-" {
        ensure!(!io::stdin().is_terminal(), "stdin is the terminal");
        return Ok(Box::new(io::stdin()));
    }
    is_recording(path)?;
    Ok(Box::new(Follow::open(path)?))
}

fn window(text: &str) -> Result<Duration> {
    let length = humantime::parse_duration(text)?;
    ensure!((1..=86_400).contains(&length.as_secs()), "it must be 1s to 24h");
    Ok(length)
}
