//! The page, used as a person would.

use serde_json::json;

use super::browser::Browser;
use super::{Desk, Run, build, process};

fn open(run: &Run) -> Option<(Browser, Desk)> {
    let desk = Desk::with(run);
    desk.report("a.jsonl --html page.html");
    Some((Browser::open(&desk.path("page.html"))?, desk))
}

#[track_caller]
fn assert_starts(text: String, start: &str) {
    assert!(text.starts_with(start), "{text:?} does not start with {start:?}");
}

/// No script failed, the page's policy blocked nothing, and nothing was fetched.
fn assert_quiet(browser: &Browser) {
    for event in &browser.events {
        assert!(
            !["Runtime.exceptionThrown", "Log.entryAdded"]
                .contains(&event["method"].as_str().unwrap()),
            "{event}"
        );
        let url = event["params"]["request"]["url"].as_str();
        assert!(url.is_none_or(|url| url.ends_with("/page.html") || url == "data:,"), "{event}");
    }
}

#[test]
fn hover_zoom_search_and_sort() {
    let Some((mut browser, _desk)) = open(&build()) else { return };
    assert!(browser.text("#facts").ends_with("10.0s CPU 1.00 CPUs on average 5 exits 1 failed"));
    assert_starts(
        browser.hover("#lanes", (0.45, 26)),
        "cc cc 'job 13' CPU 3.00s wall 3.00s began 3.00s status 1",
    );
    assert_starts(browser.hover("#cpus", (0.45, 50)), "1.05 CPUs");
    assert_starts(browser.hover("#flame", (0.3, 66)), "cc ×3 CPU 6.00s share 60.0%");

    browser.drag("#cpus", (0.0, 50), (0.1, 50));
    assert_starts(browser.text("#range"), "1.00s from");
    assert_starts(browser.hover("#lanes", (0.45, 26)), "cc cc 'job 11'");
    browser.click("#reset", (0.5, 5));
    assert_eq!(browser.text("#range"), "");
    browser.mouse(
        "mouseWheel",
        "#lanes",
        (0.5, 5),
        json!({"deltaX": 0, "deltaY": -50, "modifiers": 2}),
    );
    tally_tests::wait_until("the wheel zooms", || browser.text("#range").starts_with("6.48s"));

    browser.click("#flame", (0.8, 66));
    assert_starts(browser.hover("#flame", (0.1, 66)), "ld CPU 3.50s");

    browser.click("#search", (0.5, 5));
    browser.call("Input.insertText", json!({"text": "JOB 12"}));
    assert_eq!(browser.text("#matches"), "1 found, 2.00s CPU");
    browser.click("tbody tr", (0.5, 5));
    assert_eq!(browser.text("#matches"), "3 found, 6.00s CPU");
    browser.click("th:nth-child(10)", (0.5, 5));
    assert_starts(browser.text("tbody"), "ld 1 0 3.50s 35.0%");
    assert_quiet(&browser);
}

#[test]
fn markup_in_names_stays_text() {
    let evil = "</script><img src=x onerror='window.ran=1'><!--<script>/*data*/";
    let mut run = Run::new("a", evil, 0);
    run.add("exit", 1000, process(2, evil, (1, evil), 1000));
    let Some((mut browser, _desk)) = open(&run) else { return };
    assert_starts(browser.hover("#lanes", (0.5, 5)), evil);
    assert_starts(browser.hover("#flame", (0.5, 25)), evil);
    assert_starts(browser.text("tbody"), evil);
    assert!(browser.text("#notes").contains(evil));
    assert_eq!(browser.evaluate("[document.images.length, 'ran' in window]"), json!([0, false]));
    assert_quiet(&browser);
}

#[test]
fn drawing_follows_the_pixels_and_not_the_100_000_processes() {
    let mut run = Run::new("a", "alpha", 0);
    for n in 0..100_000 {
        run.add("exit", u64::from(n) + 3, process(n + 2, "cc", (1, "make"), 3));
    }
    let Some((mut browser, _desk)) = open(&run) else { return };
    let rectangles = browser.evaluate(
        "{ let count = 0;
           $('#lanes').getContext('2d').fillRect = () => count++;
           timeline.draw();
           count }",
    );
    assert!((1000..6000).contains(&rectangles.as_u64().unwrap()), "{rectangles} in 4 lanes");
    browser.click("#search", (0.5, 5));
    browser.call("Input.insertText", json!({"text": "job 77777"}));
    assert_eq!(browser.text("#matches"), "1 found, 3.00ms CPU");
    assert_quiet(&browser);
}
