//! What the keys change.

use std::cmp::Reverse;

use clap::ValueEnum;
use foldhash::HashMap;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::report::fold::{Activity, Key, Keys, Name, Snapshot};

const PAGE_ROWS: usize = 10;

/// The column that the table is sorted by.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Sort {
    Cpu,
    Live,
    Exits,
    Failed,
    Rss,
    Peak,
    Io,
    Name,
}

pub struct Controls {
    pub(super) key: Key,
    pub(super) sort: Sort,
    pub(super) filter: String,
    pub(super) is_typing: bool,
    pub(super) is_paused: bool,
    pub(super) has_quit: bool,
    /// Rows above the first one shown.
    pub(super) scroll: usize,
}

impl Controls {
    pub fn new(key: Key, sort: Sort) -> Self {
        let filter = String::new();
        Self { key, sort, filter, is_typing: false, is_paused: false, has_quit: false, scroll: 0 }
    }

    pub(super) fn press(&mut self, key: KeyEvent) {
        let scroll = std::mem::take(&mut self.scroll);
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => self.has_quit = true,
            KeyCode::Esc => (self.filter, self.is_typing) = (String::new(), false),
            KeyCode::Enter => self.is_typing = false,
            KeyCode::Backspace if self.is_typing => drop(self.filter.pop()),
            KeyCode::Char(c) if self.is_typing => self.filter.push(c),
            KeyCode::Char('/') => self.is_typing = true,
            KeyCode::Char('q') => self.has_quit = true,
            KeyCode::Char('g') | KeyCode::Tab => self.key = turned(self.key, 1),
            KeyCode::Char('G') | KeyCode::BackTab => self.key = turned(self.key, -1),
            KeyCode::Char('s') | KeyCode::Right => self.sort = turned(self.sort, 1),
            KeyCode::Char('S') | KeyCode::Left => self.sort = turned(self.sort, -1),
            KeyCode::Char('p' | ' ') => (self.is_paused, self.scroll) = (!self.is_paused, scroll),
            KeyCode::Down | KeyCode::Char('j') => self.scroll = scroll + 1,
            KeyCode::Up | KeyCode::Char('k') => self.scroll = scroll.saturating_sub(1),
            KeyCode::PageDown => self.scroll = scroll + PAGE_ROWS,
            KeyCode::PageUp => self.scroll = scroll.saturating_sub(PAGE_ROWS),
            _ => {}
        }
    }

    /// The filter looks at every key, so that one can pick a name and then regroup by its parents.
    pub(super) fn passes(&self, keys: &Keys) -> bool {
        let filter = self.filter.to_lowercase();
        filter.is_empty() || keys.values().any(|value| value.to_lowercase().contains(&filter))
    }

    /// The table's rows.
    pub(super) fn groups<'a>(&self, snapshot: &'a Snapshot) -> Vec<(Name<'a>, Activity)> {
        let mut groups = HashMap::<Name, Activity>::default();
        for (keys, activity) in snapshot.activities.iter().filter(|(keys, _)| self.passes(keys)) {
            groups.entry(keys.get(self.key)).or_default().merge(activity);
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(name, activity)| (Reverse(self.sort.weight(activity)), *name));
        groups
    }
}

impl Sort {
    fn weight(self, activity: &Activity) -> u64 {
        match self {
            Self::Cpu => (activity.cpus() * 1e9) as u64,
            Self::Live => activity.live,
            Self::Exits => activity.exits.count,
            Self::Failed => activity.exits.failed,
            Self::Rss => activity.rss_bytes.unwrap_or(0),
            Self::Peak => activity.exits.peak_rss_bytes.unwrap_or(0),
            Self::Io => activity.exits.io_bytes().unwrap_or(0),
            Self::Name => 0,
        }
    }
}

fn turned<T: ValueEnum + Copy + PartialEq>(value: T, steps: isize) -> T {
    let all = T::value_variants();
    let place = all.iter().position(|&other| other == value).unwrap_or(0);
    all[(place as isize + steps).rem_euclid(all.len() as isize) as usize]
}
