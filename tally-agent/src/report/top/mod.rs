//! The live view: a [`Feed`] takes rows on one thread while [`show`] draws it on another.

mod controls;
mod feed;
mod screen;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};

pub use controls::{Controls, Sort};
pub use feed::Feed;

const REFRESH: Duration = Duration::from_secs(1);
/// How soon the first records are shown, and a request to stop is noticed.
const PATIENCE: Duration = Duration::from_millis(200);

/// Takes over the terminal until the user quits or `stop` is set.
pub fn show(feed: &Mutex<Feed>, controls: Controls, stop: &AtomicBool) -> Result<()> {
    let shown = ratatui::try_init()
        .map_err(Into::into)
        .and_then(|terminal| interact(terminal, feed, controls, stop));
    ratatui::restore();
    shown
}

fn interact(
    mut terminal: DefaultTerminal,
    feed: &Mutex<Feed>,
    mut controls: Controls,
    stop: &AtomicBool,
) -> Result<()> {
    let (mut scene, mut refreshed) = (feed.lock().unwrap().scene(), Instant::now());
    let mut is_stale = true;
    while !stop.load(Ordering::Relaxed) && !controls.has_quit {
        if !controls.is_paused
            && (refreshed.elapsed() >= REFRESH || scene.snapshot.activities.is_empty())
        {
            (scene, refreshed, is_stale) = (feed.lock().unwrap().scene(), Instant::now(), true);
        }
        if is_stale {
            terminal.draw(|frame| screen::draw(frame, &scene, &mut controls))?;
        }
        is_stale = event::poll(PATIENCE)?;
        if is_stale && let Event::Key(key) = event::read()? {
            controls.press(key);
        }
    }
    Ok(())
}
