//! Draws one scene.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Borders, Row, Table};

use super::controls::{Controls, Sort};
use super::feed::Scene;
use crate::report::fold::{Activity, Failure, Key, Name};
use crate::report::text::{printable, shortened};
use crate::report::units::{ABSENT, clock, duration, or_absent, size};

const LIVE: Color = Color::Green;
const EXITED: Color = Color::Yellow;
const BAR_WIDTH: u16 = 10;

/// The columns before the name: heading, width and order.
const COLUMNS: [(&str, u16, Option<Sort>); 8] = [
    ("CPU%", 6, Some(Sort::Cpu)),
    ("", BAR_WIDTH, None),
    ("LIVE", 5, Some(Sort::Live)),
    ("EXITS/s", 7, Some(Sort::Exits)),
    ("FAILED", 6, Some(Sort::Failed)),
    ("RSS", 7, Some(Sort::Rss)),
    ("PEAK", 7, Some(Sort::Peak)),
    ("I/O", 7, Some(Sort::Io)),
];

pub fn draw(frame: &mut Frame, scene: &Scene, controls: &mut Controls) {
    let groups = controls.groups(&scene.snapshot);
    let failures = scene.snapshot.failures.iter().filter(|failure| controls.passes(&failure.keys));
    let failures: Vec<_> = failures.take(usize::from(frame.area().height / 5)).collect();
    let failures_height = failures.len() + usize::from(!failures.is_empty());
    let [head, table, failed, notes, keys] = Layout::vertical([
        Length(3),
        Fill(1),
        Length(failures_height as u16),
        Length(scene.notes.len().min(4) as u16),
        Length(1),
    ])
    .areas(frame.area());

    let mut total = Activity::default();
    groups.iter().for_each(|(_, activity)| total.merge(activity));
    frame.render_widget(heading(scene, controls, &total), head);
    draw_groups(frame, table, &groups, scene.snapshot.span_ns, controls);
    frame.render_widget(failure_table(&failures), failed);
    frame.render_widget(
        Text::from_iter(scene.notes.iter().map(|note| printable(note))).red(),
        notes,
    );
    frame.render_widget(legend(controls), keys);
}

fn heading<'a>(scene: &'a Scene, controls: &Controls, total: &Activity) -> Text<'a> {
    let span_ns = scene.snapshot.span_ns;
    let state = match (controls.is_paused, scene.is_live) {
        (true, _) => " PAUSED ",
        (_, false) => " ENDED ",
        _ => "",
    };
    let span = duration((span_ns + 50_000_000) / 100_000_000 * 100_000_000);
    let place = format!(
        "  {}  the {span} up to {}  ",
        shortened(&scene.source, 24),
        clock(scene.snapshot.now)
    );
    let figures = [
        format!("CPU {}%", percent(total.cpus())).bold(),
        "  ".into(),
        format!("■ running {}%", percent(total.live_cpus)).fg(LIVE),
        "  ".into(),
        format!("■ exited {}%", percent(total.exited_cpus)).fg(EXITED),
        format!("  {} live  {} exits/s  ", total.live, rate(total.exits.count, span_ns)).into(),
        alarming(total.exits.failed, format!("{} failed", total.exits.failed)),
    ];
    let title = ["tally top".bold(), printable(&place).into_owned().into(), state.reversed()];
    Text::from_iter([Line::from_iter(title), Line::from_iter(figures)])
}

fn draw_groups(
    frame: &mut Frame,
    area: Rect,
    groups: &[(Name, Activity)],
    span_ns: u64,
    controls: &mut Controls,
) {
    let room = usize::from(area.height.saturating_sub(1));
    controls.scroll = controls.scroll.min(groups.len().saturating_sub(room));
    // A narrow terminal keeps the name rather than the last figures.
    let shown = COLUMNS.len().min(5 + usize::from(area.width.saturating_sub(56) / 8));
    let columns = &COLUMNS[..shown];
    let name_width =
        area.width.saturating_sub(columns.iter().map(|(_, width, _)| width + 1).sum::<u16>() + 1);
    let full_bar = groups.iter().map(|(_, activity)| activity.cpus()).fold(1.0, f64::max);

    let rows = groups.iter().skip(controls.scroll).take(room).map(|(name, activity)| {
        let exits = &activity.exits;
        let name = printable(name.unwrap_or("(none)"));
        let figures = [
            Span::from(activity.live.to_string()),
            rate(exits.count, span_ns).into(),
            alarming(exits.failed, exits.failed.to_string()),
            or_absent(activity.rss_bytes, size).into(),
            or_absent(exits.peak_rss_bytes, size).into(),
            or_absent(exits.io_bytes(), size).into(),
        ];
        let cells = [Line::from(percent(activity.cpus())).right_aligned(), bar(activity, full_bar)]
            .into_iter()
            .chain(figures.map(Span::into_right_aligned_line))
            .take(shown)
            .chain([format!(" {}", shortened(&name, name_width.into())).into()]);
        Row::new(cells)
    });
    let mark = |text: String, sort| {
        if sort == Some(controls.sort) { text.bold().underlined() } else { text.into() }
    };
    let headings =
        columns.iter().map(|&(text, _, sort)| mark(text.into(), sort).into_right_aligned_line());
    let key =
        Line::from_iter([" ".into(), mark(controls.key.name().to_uppercase(), Some(Sort::Name))]);
    let header = Row::new(headings.chain([key])).reversed();
    let widths = columns.iter().map(|&(_, width, _)| Length(width)).chain([Fill(1)]);
    frame.render_widget(Table::new(rows, widths).header(header), area);
}

fn failure_table<'a>(failures: &[&'a Failure]) -> Table<'a> {
    let rows = failures.iter().map(|failure| {
        let key = |key| Span::from(printable(failure.keys.get(key).unwrap_or(ABSENT)));
        let time = clock(failure.time).rsplit(' ').take(1).collect::<String>();
        let (status, command) = (printable(&failure.status), printable(&failure.command));
        Row::new([time.into(), status.red(), key(Key::User), key(Key::Parent), command.into()])
    });
    let title = "Recent failures: time, status, user, parent, command ";
    let block = Block::new().borders(Borders::TOP).title(title).border_style(Style::new().dim());
    let status_width = failures.iter().map(|failure| failure.status.len().min(16) as u16).max();
    let widths = [Length(8), Length(status_width.unwrap_or(0)), Length(8), Length(15), Fill(1)];
    Table::new(rows, widths).column_spacing(2).block(block)
}

fn legend(controls: &Controls) -> Line<'_> {
    let filter = printable(&controls.filter);
    if controls.is_typing {
        return Line::from_iter([
            format!("filter: {filter}█  ").into(),
            "Enter keeps, Esc clears".dim(),
        ]);
    }
    let sort = format!("{:?}", controls.sort).to_lowercase();
    let keys = [
        ("g", format!("group: {}", controls.key.name())),
        ("s", format!("sort: {sort}")),
        ("/", if filter.is_empty() { "filter".into() } else { format!("filter: {filter}") }),
        ("p", if controls.is_paused { "resume" } else { "pause" }.into()),
        ("↑↓", "scroll".into()),
        ("q", "quit".into()),
    ];
    keys.into_iter()
        .flat_map(|(key, action)| [key.bold().cyan(), format!(" {action}  ").into()])
        .collect()
}

fn bar(activity: &Activity, full_cpus: f64) -> Line<'static> {
    let cells = |cpus: f64| (cpus / full_cpus * f64::from(BAR_WIDTH)).round() as usize;
    let (live, all) = (cells(activity.live_cpus), cells(activity.cpus()));
    Line::from_iter(["■".repeat(live).fg(LIVE), "■".repeat(all.saturating_sub(live)).fg(EXITED)])
}

fn alarming(count: u64, text: String) -> Span<'static> {
    if count > 0 { text.red() } else { text.into() }
}

fn percent(cpus: f64) -> String {
    format!("{:.1}", cpus * 100.0)
}

fn rate(count: u64, span_ns: u64) -> String {
    let rate = count as f64 * 1e9 / span_ns as f64;
    let decimals = if count == 0 || rate >= 100.0 {
        0
    } else if rate >= 1.0 {
        1
    } else {
        2
    };
    format!("{rate:.decimals$}")
}
