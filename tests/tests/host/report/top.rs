//! `tally top` in tmux.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tally_tests::{Cgroup, DEADLINE, root_or_skip, shell, tally_path, turn, workload};

use super::{Desk, Run, build, process, squeezed, tool, with};

/// A tmux server of the test's own, with `tally top` in its one pane.
struct Terminal {
    tmux: PathBuf,
    desk: Desk,
}

impl Terminal {
    fn start(desk: Desk, arguments: &str) -> Option<Self> {
        let terminal = Self { tmux: tool("TALLY_TMUX", "tmux")?, desk };
        let script = format!(r#"TZ=UTC "$0" top {arguments}; echo "status $?"; read line"#);
        let tally = tally_path().display().to_string();
        terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "24", "sh", "-c", &script, &tally]);
        Some(terminal)
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = Command::new(&self.tmux);
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.desk.path("tmux")).args(arguments);
        String::from_utf8(tmux.current_dir(&self.desk.0).output().unwrap().stdout).unwrap()
    }

    fn press(&self, keys: &str) {
        self.tmux(&[&["send-keys"], &keys.split(' ').collect::<Vec<_>>()[..]].concat());
    }

    fn screen(&self) -> Vec<String> {
        squeezed(&self.tmux(&["capture-pane", "-p"]).replace('■', ""))
    }

    #[track_caller]
    fn wait_for(&self, wanted: impl Fn(&[String]) -> bool) -> Vec<String> {
        let began = std::time::Instant::now();
        loop {
            let screen = self.screen();
            if screen.len() == 24 && wanted(&screen) {
                return screen;
            }
            assert!(began.elapsed() < DEADLINE, "the screen stays at {screen:#?}");
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    #[track_caller]
    fn wait_for_text(&self, text: &str) -> Vec<String> {
        self.wait_for(|screen| screen.iter().any(|line| line.contains(text)))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn keys_regroup_sort_filter_and_quit() {
    let Some(terminal) = Terminal::start(Desk::with(&build()), "a.jsonl") else { return };
    let screen = terminal.wait_for_text("ENDED");
    assert_eq!(screen[1], "CPU 100.0% running 0.0% exited 100.0% 0 live 0.50 exits/s 1 failed");
    assert_eq!(screen[4..6], ["60.0 0 0.30 1 - 13.0M - cc", "35.0 0 0.10 0 - 14.0M - ld"]);
    assert_eq!(screen[22], "00:00:06 1 root make cc 'job 13'");

    terminal.press("g g");
    terminal.wait_for(|screen| screen[3].ends_with("USER") && screen[4].ends_with(" root"));
    terminal.press("s s s s s");
    terminal.wait_for(|screen| screen[23].contains("sort: peak") && screen[4].ends_with(" 7"));
    terminal.press("/ C c Enter");
    terminal.wait_for(|screen| screen[4] == "60.0 0 0.30 1 - 13.0M - root" && screen[5].is_empty());
    terminal.press("q");
    assert!(!terminal.wait_for_text("status 0").concat().contains("quit"));
}

#[test]
fn a_file_is_followed_through_rotation_and_pause_holds_the_screen() {
    let mut run = Run::new("a", "alpha", 0);
    let Some(terminal) = Terminal::start(Desk::with(&run), "a.jsonl") else { return };
    let path = terminal.desk.path("a.jsonl");
    let mut append = |comm: &str| {
        run.add("exit", 1000, with(process(2, comm, (1, "sh"), 10), json!({"exit_code": 3})));
        let mut file = std::fs::File::options().append(true).create(true).open(&path).unwrap();
        writeln!(file, "{}", run.lines.last().unwrap()).unwrap();
    };
    append("\x1b[2Jfirst");
    terminal.wait_for_text(r"\u{1b}[2Jfirst");
    std::fs::rename(&path, terminal.desk.path("a.1")).unwrap();
    append("second-and-longer");
    terminal.wait_for_text("second");

    terminal.press("p");
    let paused = terminal.wait_for_text("PAUSED");
    std::fs::write(&path, "").unwrap();
    append("third");
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(terminal.screen(), paused);
    terminal.press("p");
    terminal.wait_for_text("3 failed");
}

#[test]
fn the_window_takes_only_its_share_of_each_record() {
    let hog = |cpu_ms| with(process(2, "hog", (1, "init"), cpu_ms), json!({"exit_code": null}));
    let mut run = Run::sampled_each_second();
    run.add("exit", 1000, process(3, "early", (1, "init"), 1000));
    // The clock is then set back by an hour.
    run.add("exit", 3_600_000, process(4, "future", (1, "init"), 1000));
    for second in 1..=30 {
        run.add("sample", second * 1000, hog(500));
    }
    run.stop(30_600);
    let Some(terminal) = Terminal::start(Desk::with(&run), "a.jsonl --window 5s") else { return };
    let screen = terminal.wait_for_text("ENDED");
    let percent: f64 = screen[4].split(' ').next().unwrap().parse().unwrap();
    assert!(
        (49.0..51.0).contains(&percent) && screen[4].ends_with("hog") && screen[5].is_empty(),
        "{screen:#?}"
    );
}

#[test]
fn live_and_exited_processes_are_shown_together() {
    if !root_or_skip() {
        return;
    }
    let (_turn, cgroup) = (turn(), Cgroup::new());
    let arguments = format!("--cgroup {}", cgroup.path().display());
    let Some(terminal) = Terminal::start(Desk::with(&build()), &arguments) else { return };
    terminal.wait_for_text("q quit");
    let _hog = cgroup.spawn(&mut workload("burn 120000"));
    cgroup.run(&mut shell("for n in $(seq 20); do expr 0 + 0; done"));
    let column = |screen: &[String], name: &str, index| {
        let row = screen.iter().find(|line| line.ends_with(name));
        row.and_then(|row| row.split(' ').nth(index)?.parse::<f64>().ok()).unwrap_or(0.0)
    };
    terminal.wait_for(|screen| {
        let is_hog = column(screen, " workload", 0) > 1.0 && column(screen, " workload", 1) == 1.0;
        is_hog && column(screen, " expr", 3) == 20.0 && screen[22].ends_with("expr 0 + 0")
    });
    terminal.press("C-c");
    terminal.wait_for_text("status 0");
}
