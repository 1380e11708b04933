//! What the screen is drawn from.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use nix::unistd::gethostname;

use crate::event::{Consumer, Record, Text, Timestamp};
use crate::report::fold::{Losses, Runs, Snapshot, Window};
use crate::source::stream::{Damage, Kind, Label, Row};

/// A stream whose newest record was older than this when it was read is shown as it was then.
const RECENT: Duration = Duration::from_secs(120);

/// Takes the rows of the agent or of a file.
pub struct Feed {
    source: String,
    window: Window,
    runs: Runs,
    losses: Losses,
    damage: Damage,
    /// Each host's latest run.
    running: HashMap<Option<Text>, Option<Text>>,
    has_stopped: bool,
    /// When the newest record arrived, if it was recent then.
    arrival: Option<Instant>,
}

/// All that one screen shows.
pub struct Scene {
    pub source: String,
    pub is_live: bool,
    pub snapshot: Snapshot,
    pub notes: Vec<String>,
}

impl Feed {
    pub fn new(source: String, window: Duration) -> Self {
        Self {
            source,
            window: Window::new(window),
            runs: Runs::default(),
            losses: Losses::default(),
            damage: Damage::default(),
            running: HashMap::default(),
            has_stopped: false,
            arrival: None,
        }
    }

    pub fn add(&mut self, rows: &[Row], damage: &Damage) {
        let newest = self.window.newest();
        for row in rows.iter().filter(|row| self.runs.admit(row)) {
            let [host, run] = [Label::Host, Label::RunId].map(|field| row.label(field));
            if row.kind == Kind::Start {
                let run = run.map(Text::new);
                if self
                    .running
                    .insert(host.map(Text::new), run.clone())
                    .is_some_and(|old| old != run)
                {
                    self.window.restart(host);
                }
            }
            self.has_stopped = row.kind == Kind::Stop;
            self.losses.add(row);
            self.window.add(row);
        }
        self.damage = *damage;
        if let Some(time) = self.window.newest().filter(|&time| Some(time) != newest) {
            let age = Duration::from_nanos(Timestamp::now().unix_ns.abs_diff(time.unix_ns));
            self.arrival = (age < RECENT).then(Instant::now);
        }
    }

    pub(super) fn scene(&self) -> Scene {
        // The stream's own clock is used, since its host's may differ from this one's.
        let quiet = self.arrival.filter(|_| !self.has_stopped).map(|arrival| arrival.elapsed());
        let newest = self.window.newest().unwrap_or_else(Timestamp::now);
        let unix_ns = newest.unix_ns.saturating_add(quiet.unwrap_or_default().as_nanos() as i64);
        Scene {
            source: self.source.clone(),
            is_live: quiet.is_some() || self.window.newest().is_none(),
            snapshot: self.window.snapshot(Timestamp { unix_ns }),
            notes: self.losses.lost().chain(self.damage.notes(&self.source)).collect(),
        }
    }
}

impl Consumer for &Mutex<Feed> {
    fn accept(&mut self, record: &Record) {
        static HOST: LazyLock<String> =
            LazyLock::new(|| gethostname().unwrap_or_default().display().to_string());
        let mut row = Row::from(record);
        row.set_label(Label::Host, &HOST);
        self.lock().unwrap().add(&[row], &Damage::default());
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        Ok(())
    }
}
