//! Reads any bytes as an OCaml ring file, and again once they have changed under the reader.

#![no_main]

use std::io::sink;
use std::os::unix::fs::FileExt;

use tally::event::json::Json;
use tally::report::ocaml::events::{Line, Namer};
use tally::report::ocaml::gc::GcFold;
use tally::report::ocaml::timeline::Timeline;
use tally::source::ocaml::gc::{Clock, Follower};
use tally::source::ocaml::ring::RingFile;

const HEADER_BYTES: usize = 64;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(bytes, 0).unwrap();
    let Ok(ring) = RingFile::new(file.try_clone().unwrap()) else { return };
    let (mut follower, mut fold) = (Follower::new(ring), GcFold::default());
    let mut namer = Namer::new(None, follower.file().clone());
    let mut timeline = Timeline::new(sink()).unwrap();
    let mut emit = |line: &Line| {
        let mut text = Vec::new();
        line.write(&mut Json::new(&mut text));
        serde_json::from_slice::<serde_json::Value>(&text).unwrap();
        timeline.add(line).unwrap();
    };
    for _ in 0..2 {
        let entries = follower.poll(
            None,
            |domain, entry, runtime| namer.add(domain, entry, runtime.numbering, &mut emit),
            |domain, fact| fold.add(domain, fact),
        );
        assert!(entries <= bytes.len(), "more entries than the file could hold");
        file.write_all_at(&bytes[bytes.len() / 2..], HEADER_BYTES as u64).unwrap();
    }
    namer.release(None, emit);
    let summary = fold.summary(None, 0, follower.runtime(), Some(Clock::default()), None);
    serde_json::to_writer(sink(), &summary).unwrap();
    summary.print(&mut sink()).unwrap();
});
