use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

/// A /proc with one process, number 7.
fn fake(files: &[(&str, &[u8])]) -> (Proc, TempDir) {
    let root = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = root.path().join("7").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    (Proc::at(root.path()), root)
}

fn stat(argv_bytes: usize) -> Vec<u8> {
    format!("7 (a) R 1 (b\nc) S{} 0 {argv_bytes} 0 0 0\n", " 1".repeat(44)).into()
}

const SIZES: &str = "Size: 64 kB\nRss: 40 kB\nPss: 30 kB\nPss_Dirty: 1 kB\nPss_Anon: 2 kB\n\
    Private_Clean: 4 kB\nPrivate_Dirty: 8 kB\nPrivate_Hugetlb: 99 kB\nSwap: 16 kB\nSwapPss: 3 kB\n\
    Novel: a few words\nTHPeligible: 0\n";

#[test]
fn smaps_takes_exactly_its_keys_whatever_the_names() {
    let names = ["", "/a  b (deleted)", "/x\\012Pss: 5 kB", "[anon:Rss: 9 kB]", "/\u{fffd}"];
    let flags = ["VmFlags:\n", "VmFlags: rd zz\n"].iter().cycle();
    let entry = |(name, flags)| format!("10-20 rw-p 00001000 fe:01 12     {name}\n{SIZES}{flags}");
    let smaps: String = names.iter().zip(flags).map(entry).collect();
    let rollup = format!("10-20 ---p 00000000 00:00 0    [rollup]\n{SIZES}");
    let files =
        [("smaps", smaps.as_bytes()), ("smaps_rollup", rollup.as_bytes()), ("statm", b"3 2\n")];
    let (proc, _root) = fake(&files);

    let found = proc.smaps(7).unwrap();
    let sizes = [found.pss_bytes, found.uss_bytes, found.rss_bytes, found.swap_bytes];
    assert_eq!(sizes, [30, 12, 40, 16].map(|kibibytes| kibibytes * 1024));
    let mappings = proc.mappings(7).unwrap();
    let named: Vec<_> = mappings.iter().map(|mapping| &mapping.mapping).collect();
    assert_eq!(
        (named[0].as_str(), &named[1..].iter().map(|n| n.as_str()).collect::<Vec<_>>()[..]),
        ("[anon]", &names[1..])
    );
    let each = crate::event::Smaps { vss_bytes: 64 << 10, ..found };
    assert!(mappings.iter().all(|mapping| mapping.sizes == each && mapping.offset == 4096));
}

#[test]
fn cmdline_stops_where_the_environment_starts() {
    let long = [&[b'a'; 5000][..], b"\0"].concat();
    for (argv_bytes, file, expected, truncated) in [
        (6, &b"a\0\0b\0\0"[..], &b"a\0\0b\0\0"[..], false),
        (5, b"titleTOKEN=x\0", b"title", true),
        (0, b"a titleTOKEN=x\0", b"a ", true),
        (0, b"env\0A=b\0", b"env\0A=b\0", false),
        (11, b"a: title\0\0\0", b"a: title\0", false),
        (5001, &long, &long[..4096], true),
    ] {
        let (proc, _root) = fake(&[("stat", &stat(argv_bytes)), ("cmdline", file)]);
        assert_eq!(proc.cmdline(7).unwrap(), (expected.to_vec(), truncated));
    }
}

#[test]
fn deleted_is_a_mark_only_if_no_such_file_is_the_program() {
    let (proc, root) = fake(&[("app (deleted)", b"")]);
    let (link, real) = (root.path().join("7/exe"), root.path().join("7/app (deleted)"));
    for (target, path, deleted) in [
        (real.to_str().unwrap(), real.to_str().unwrap(), false),
        ("/gone (deleted)", "/gone", true),
        ("/memfd:m (deleted)", "memfd:m", false),
    ] {
        symlink(target, &link).unwrap();
        assert_eq!(proc.exe(7).unwrap(), (path.into(), deleted));
        fs::remove_file(&link).unwrap();
    }
}

#[test]
fn sizes_come_from_another_thread_once_the_first_has_gone() {
    let (proc, _root) = fake(&[("statm", b"0 0\n"), ("task/8/statm", b"9 5\n")]);
    assert_eq!(proc.rss_bytes(7).unwrap(), 5 * procfs::page_size());
    assert!(is_gone(&proc.rss_bytes(8).unwrap_err()));
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(24);
    let whole = [&stat(9)[..], b"10-20 rw-p 0 0:0 0 /a\n", SIZES.as_bytes()].concat();
    for _ in 0..300 {
        let mut text = whole[random.usize(..4)..random.usize(100..=whole.len())].to_vec();
        for _ in 0..random.usize(..6) {
            let at = random.usize(..text.len());
            text[at] = *random.choice(b"() \n:9\x80").unwrap();
        }
        let (proc, _root) = fake(&["stat", "cmdline", "smaps"].map(|name| (name, &text[..])));
        assert!(proc.cmdline(7).map_or(true, |(raw, _)| text.starts_with(&raw)));
        assert!(proc.mappings(7).map_or(true, |mappings| mappings.len() == 1));
    }
}
