use super::*;
use crate::event::Gc;
use crate::source::ocaml::ring::Numbering;
use crate::source::ocaml::ring::writer::*;

/// The ids of `minor`, `major_gc_cycle_domains`, `stw_leader` and `domain_condition_wait`.
const BEFORE_53: [u64; 4] = [10, 20, 32, 38];
const SINCE_53: [u64; 4] = [11, 23, 35, 42];

fn read(file: RingFile) -> (Gc, Follower) {
    let (mut follower, mut period) = (Follower::new(file), Period::default());
    follower.poll(None, |_, _, _| {}, |domain, fact| period.add(domain, fact));
    (period.figures(follower.runtime(), Some(Clock::default())), follower)
}

/// One pause of 9 ns with a minor collection and the end of a major cycle.
fn collect(writer: &mut Writer, domain: usize, [minor, cycle, leader, _]: [u64; 4]) {
    writer.event(domain, BEGIN, leader, &[]);
    writer.event(domain, BEGIN, cycle, &[]);
    writer.event(domain, BEGIN, minor, &[]);
    writer.event(domain, COUNTER, 4, &[10]);
    writer.event(domain, COUNTER, 5, &[100]);
    writer.event(domain, END, minor, &[]);
    writer.event(domain, COUNTER, 11, &[1000]);
    writer.event(domain, BEGIN, 7, &[]);
    writer.event(domain, END, cycle, &[]);
    writer.event(domain, END, leader, &[]);
}

#[test]
fn both_numberings_give_the_same_figures() {
    for (ids, numbering) in [(BEFORE_53, Numbering::Before53), (SINCE_53, Numbering::Since53)] {
        let mut writer = Writer::new(4, 256);
        writer.event(2, BEGIN, ids[3], &[]);
        for _ in 0..3 {
            for domain in [0, 2] {
                writer.time_ns -= if domain == 2 { 10 } else { 0 };
                collect(&mut writer, domain, ids);
            }
        }
        writer.event(2, END, ids[3], &[]);
        let (gc, follower) = read(writer.open());
        assert_eq!(follower.runtime().numbering, Some(numbering));
        let counts = [gc.minor_collections, gc.major_collections, gc.domains];
        assert_eq!(counts, [3, 3, 2].map(Some));
        let sizes = [gc.minor_allocated_bytes, gc.promoted_bytes, gc.heap_bytes];
        assert_eq!(sizes, [600, 60, 16_000].map(Some));
        assert_eq!([gc.gc_ns, gc.pause_max_ns], [6 * 9, 9].map(Some));
        assert!(!gc.partial);
    }
}

#[test]
fn what_was_never_logged_is_absent() {
    let mut writer = Writer::new(1, 64);
    writer.event(0, LIFECYCLE, 0, &[7]);
    let zero = Some(0);
    let expected = Gc { minor_collections: zero, major_collections: zero, ..Gc::default() };
    assert_eq!(read(writer.open()).0, Gc { gc_ns: zero, domains: Some(1), ..expected });
}

#[test]
fn the_heap_of_a_domain_that_ended_is_not_counted_twice() {
    let mut writer = Writer::new(2, 256);
    collect(&mut writer, 1, SINCE_53);
    collect(&mut writer, 0, SINCE_53);
    assert_eq!(read(writer.open()).0.heap_bytes, Some(8000));
}

#[test]
fn missed_events_make_the_figures_partial() {
    let causes: [fn(&mut Writer); 4] = [
        |writer| (0..100).for_each(|_| collect(writer, 0, SINCE_53)),
        |writer| writer.event(0, LIFECYCLE, 3, &[0]),
        |writer| writer.event(0, LIFECYCLE, 0, &[7]),
        |writer| writer.event(0, COUNTER, 5, &[]),
    ];
    for cause in causes {
        let mut writer = Writer::new(1, 256);
        collect(&mut writer, 0, SINCE_53);
        cause(&mut writer);
        assert!(read(writer.open()).0.partial);
    }
}

#[test]
fn any_damage_gives_figures_or_an_error() {
    let mut random = fastrand::Rng::with_seed(29);
    let (mut whole, mut partial) = (0, 0);
    for _ in 0..1000 {
        let mut writer = Writer::new(2, 64);
        for _ in 0..random.usize(1..20) {
            writer.time_ns = random.u64(..u64::MAX) >> random.u32(..64);
            let (kind, id) = (random.u64(1..5), random.u64(..14));
            writer.event(random.usize(..2), kind, id, &[random.u64(..)]);
        }
        for _ in 0..random.usize(..4) {
            writer.put(8 * random.u64(..60), &[random.u64(..) >> random.u32(..64)]);
        }
        let Ok(file) = RingFile::new(writer.file) else { continue };
        let (gc, follower) = read(file);
        assert!(gc.partial || follower.error().is_none());
        assert!(gc.pause_p50_ns <= gc.pause_max_ns && gc.pause_max_ns <= gc.gc_ns, "{gc:?}");
        serde_json::to_string(&gc).unwrap();
        *if gc.partial { &mut partial } else { &mut whole } += 1;
    }
    assert!(whole > 100 && partial > 100, "{whole} and {partial}");
}
