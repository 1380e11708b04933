use super::writer::*;
use super::*;

fn reader(writer: &Writer) -> Reader {
    Reader::new(Arc::new(writer.open()))
}

fn poll(reader: &mut Reader, deliver: impl FnMut(usize, Entry)) -> Result<usize, RingError> {
    reader.refresh()?;
    reader.read(None, deliver)
}

fn times(reader: &mut Reader) -> Result<Vec<u64>, RingError> {
    let mut times = Vec::new();
    poll(reader, |_, entry| match entry {
        Entry::Event { time_ns, .. } => times.push(time_ns),
        Entry::Lost { .. } => panic!("{entry:?}"),
    })?;
    Ok(times)
}

#[test]
fn every_kind_of_event_is_decoded() {
    let custom = [u64::from_ne_bytes(*b"hello\0\0\x02")];
    let cases: [(u64, &[u64], Event); 12] = [
        (LIFECYCLE, &[42], Event::Lifecycle(Lifecycle(3), Some(42))),
        (LIFECYCLE, &[], Event::Lifecycle(Lifecycle(3), None)),
        (BEGIN, &[], Event::Begin(Phase(3))),
        (END, &[], Event::End(Phase(3))),
        (COUNTER, &[9], Event::Counter(Counter(3), 9)),
        (ALLOC, &[1; 20], Event::Alloc(&[1; 20])),
        (9, &[1], Event::Unknown),
        (USER, &[], Event::User(3, UserValue::Unit)),
        (USER + 1, &[u64::MAX], Event::User(3, UserValue::Int(-1))),
        (USER + 2, &[], Event::User(3, UserValue::Begin)),
        (USER + 3, &[], Event::User(3, UserValue::End)),
        (USER + 4, &custom, Event::User(3, UserValue::Custom(b"hello"))),
    ];
    let mut writer = Writer::new(3, 256);
    let mut reader = reader(&writer);
    for (time_ns, (kind, payload, event)) in (1..).zip(cases) {
        writer.event(2, kind, 3, payload);
        let expected = (2, Entry::Event { time_ns, event });
        let read = poll(&mut reader, |domain, entry| assert_eq!((domain, entry), expected));
        assert_eq!(read.unwrap(), 1);
    }
    assert_eq!(reader.file().user_event_name(3), None);
    writer.name(3, b"late\xff");
    assert_eq!(reader.file().user_event_name(3).unwrap(), "late\u{fffd}");
}

#[test]
fn phases_are_named_by_their_numbering_or_not_at_all() {
    use Numbering::{Before53, Since53};
    for (before, since, name) in [
        (9, 10, "major_mark"),
        (11, 12, "minor_local_roots"),
        (12, 15, "minor_finalized"),
        (20, 23, "major_gc_cycle_domains"),
        (33, 36, "major_finish_sweeping"),
        (34, 38, "minor_finalizers_admin"),
        (38, 42, "domain_condition_wait"),
        (43, 47, "compaction_release"),
    ] {
        assert_eq!(Phase(before).name(Some(Before53)), Some(name));
        assert_eq!(Phase(since).name(Some(Since53)), Some(name));
        assert_eq!(Phase(before).name(None), None);
    }
    assert_eq!(Phase(44).name(Some(Before53)), None);
    assert_eq!(Phase(8).name(None), Some("major_mark_roots"));
    let told = [9, 10, 11, 12].map(|id| Numbering::with_minor(Phase(id)));
    assert_eq!(told, [None, Some(Before53), Some(Since53), None]);
}

#[test]
fn cursors_on_one_file_keep_their_own_places() {
    let mut writer = Writer::new(1, 64);
    let mut first = reader(&writer);
    let mut second = Reader::new(first.file().clone());
    writer.event(0, BEGIN, 0, &[]);
    assert_eq!(times(&mut first).unwrap(), [1]);
    writer.event(0, END, 0, &[]);
    assert_eq!(times(&mut first).unwrap(), [2]);
    assert_eq!(times(&mut second).unwrap(), [1, 2]);
}

#[test]
fn an_overrun_is_counted_in_words() {
    let mut writer = Writer::new(1, 64);
    (0..100).for_each(|_| writer.event(0, BEGIN, 0, &[]));
    let mut entries = Vec::new();
    poll(&mut reader(&writer), |_, entry| entries.push(format!("{entry:?}"))).unwrap();
    assert_eq!((entries[0].as_str(), entries.len()), ("Lost { words: 138 }", 1 + 31));
}

/// Each payload follows from its timestamp, so a torn or misaligned read would show.
#[test]
fn beside_a_live_writer_events_are_whole_and_every_gap_is_reported() {
    for (seed, ring_words, longest) in [(1, 64, 20), (2, 4096, 1021), (3, 8192, 3)] {
        let (mut writer, mut random) = (Writer::new(1, ring_words), fastrand::Rng::with_seed(seed));
        let mut reader = reader(&writer);
        let writing = std::thread::spawn(move || {
            for time_ns in 1..=5000 {
                writer.event(0, ALLOC, 0, &vec![time_ns; random.usize(..=longest)]);
            }
        });
        let (mut last_ns, mut has_lost) = (0, false);
        let mut check = |_, entry: Entry| match entry {
            Entry::Event { time_ns, event: Event::Alloc(payload) } => {
                assert!(payload.iter().all(|&word| word == time_ns));
                assert!(time_ns == last_ns + 1 || has_lost && time_ns > last_ns);
                (last_ns, has_lost) = (time_ns, false);
            }
            Entry::Lost { .. } => has_lost = true,
            other => panic!("{other:?}"),
        };
        while !writing.is_finished() {
            reader.refresh().unwrap();
            reader.read(Some(7), &mut check).unwrap();
        }
        poll(&mut reader, check).unwrap();
        assert_eq!(last_ns, 5000);
    }
}

#[test]
fn a_ring_begun_anew_is_read_from_its_start_however_far_it_has_got() {
    for events in [1, 3, 8] {
        let mut writer = Writer::new(1, 64);
        let mut reader = reader(&writer);
        (0..3).for_each(|_| writer.event(0, BEGIN, 0, &[]));
        assert_eq!(times(&mut reader).unwrap(), [1, 2, 3]);
        writer.restart();
        (0..events).for_each(|_| writer.event(0, BEGIN, 0, &[]));
        assert!(times(&mut reader).unwrap().into_iter().eq(4..4 + events), "{events}");
    }
}

#[test]
fn damage_is_an_error() {
    type Damage = fn(&mut Writer);
    let damages: [(&str, Damage); 5] = [
        ("corrupt at word 0", |writer| writer.put(writer.data_at, &[0])),
        ("corrupt at word 2", |writer| writer.put(writer.data_at + 16, &[1023 << 54 | 2 << 49])),
        ("corrupt at word 0", |writer| writer.put(writer.data_at, &[2 << 54 | COUNTER << 49])),
        ("corrupt at word 0", |writer| writer.set_bounds(0, [0, u64::MAX])),
        ("truncated", |writer| writer.file.set_len(writer.data_at + 8).unwrap()),
    ];
    for (message, damage) in damages {
        let mut writer = Writer::new(1, 64);
        let mut reader = reader(&writer);
        (0..3).for_each(|_| writer.event(0, BEGIN, 0, &[]));
        damage(&mut writer);
        let error = times(&mut reader).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_wild_header_is_refused() {
    for field in 0..7 {
        for wild in [3, 1 << 40, u64::MAX - 7] {
            let writer = Writer::new(2, 64);
            writer.put(8 * field, &[wild]);
            assert!(RingFile::new(writer.file).is_err(), "{wild} in field {field}");
        }
    }
}
