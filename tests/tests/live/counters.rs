//! Peak memory, I/O and fault totals, where the obvious source is wrong.

use std::process::Command;

use tally_tests::{
    Agent, Cgroup, KIB, MIB, MILLISECOND, Record, assert_close, install_program, scaled, shell,
    turn, workload,
};

#[test]
fn peak_memory_is_not_inherited_across_exec() {
    let _turn = turn();
    let mebibytes = scaled(512, 32);
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let children = cgroup.run_json(&mut workload(&format!("large-parent {mebibytes}")));
    let stream = agent.stop();

    assert_eq!(children.len(), 2);
    for child in children {
        assert!(child.number("peak_rss_bytes") > mebibytes * MIB * 9 / 10, "wait4 inherits it");
        let exit = stream.exit_of(child.pid());
        assert!(exit["peak_rss_bytes"].as_u64().is_none_or(|peak| peak < 8 * MIB), "{exit}");
        assert!(exit["smaps"]["rss_bytes"].as_u64().is_none_or(|rss| rss < 8 * MIB), "{exit}");
    }
}

/// A static program of one page, which only exits with 0.
fn tiny_program() -> Vec<u8> {
    const BASE: u64 = 0x40_0000;
    let (machine, code): (u16, &[u8]) = if cfg!(target_arch = "aarch64") {
        // mov x0, 0; mov x8, 93; svc 0
        (183, &[0, 0, 0x80, 0xd2, 0xa8, 0x0b, 0x80, 0xd2, 1, 0, 0, 0xd4])
    } else {
        // xor edi, edi; mov eax, 60; syscall
        (62, &[0x31, 0xff, 0xb8, 60, 0, 0, 0, 0x0f, 0x05])
    };
    let size = 120 + code.len() as u64;
    let mut elf = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    elf.extend([2, machine, 1, 0].map(u16::to_le_bytes).concat()); // type, machine, version
    elf.extend([BASE + 120, 64, 0].map(u64::to_le_bytes).concat()); // entry, table offsets
    elf.extend([0, 0, 64, 56, 1, 0, 0, 0].map(u16::to_le_bytes).concat()); // flags, table sizes
    elf.extend([1, 5].map(u32::to_le_bytes).concat()); // one segment: loaded, executable
    elf.extend([0, BASE, BASE, size, size, 4096].map(u64::to_le_bytes).concat());
    elf.extend(code);
    elf
}

#[test]
fn peak_memory_outlasts_its_release_and_never_wraps() {
    let _turn = turn();
    let (cgroup, directory) = (Cgroup::new(), tempfile::tempdir().unwrap());
    let tiny = directory.path().join("tiny");
    install_program(&tiny, &tiny_program());
    let agent = Agent::watch(&cgroup, "");
    let reports = cgroup.run_whole(&format!("fill stores {}", scaled(400, 100)));
    let tiny: Vec<_> = (0..scaled(50, 5)).map(|_| cgroup.run(&mut Command::new(&tiny))).collect();
    let stream = agent.stop();

    let peak = stream.exit_of(reports[1].pid()).number("peak_rss_bytes");
    assert_close("peak_rss_bytes", peak, reports[0].number("rss_bytes"), 2.0);
    for usage in tiny {
        let exit = stream.exit_of(usage.pid);
        assert_eq!(exit["exit_code"], 0);
        let peak = exit.get("peak_rss_bytes").map(|_| exit.number("peak_rss_bytes"));
        assert!(peak.is_none_or(|peak| (1..=512 * KIB).contains(&peak)), "{exit}");
    }
}

#[test]
fn a_leafs_work_is_not_counted_again_in_the_shells_above_it() {
    let mebibytes = scaled(64, 8);
    let (cgroup, directory) = (Cgroup::new(), tempfile::tempdir().unwrap());
    let agent = Agent::watch(&cgroup, "");
    let mut outer = shell(r#"sh -c 'sh -c "$LEAF; true"; true'; true"#);
    outer.env("LEAF", format!(r#""$WORKLOAD" burn-and-write 500 {mebibytes} file"#));
    let tree = cgroup.run(outer.current_dir(&directory));
    let stream = agent.stop();

    let (leaves, shells): (Vec<_>, Vec<_>) =
        stream.exits().into_iter().partition(|exit| exit["comm"] == "workload");
    assert_eq!((leaves.len(), shells.len()), (1, 3));
    assert!(leaves[0].number("cpu_ns") >= 500 * MILLISECOND);
    assert_eq!(leaves[0]["write_chars"], mebibytes * MIB);
    assert_eq!(leaves[0]["write_bytes"], tree.write_bytes);
    for exit in shells {
        assert!(exit.number("cpu_ns") < 250 * MILLISECOND, "{exit}");
        // The outer one wrote a byte to join the cgroup.
        assert!(exit.number("write_chars") <= 1 && exit["write_bytes"] == 0, "{exit}");
    }
    assert_eq!(stream.sum(Some("exit"), "minor_faults"), tree.minor_faults);
    assert_close("summed cpu_ns", stream.sum(Some("exit"), "cpu_ns"), tree.cpu_ns(), 1.0);
}

#[test]
fn fault_totals_are_exact_and_a_fault_storm_costs_no_exit() {
    let _turn = turn();
    let (mebibytes, count) = scaled((256, 1000), (16, 40));
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--fault-period 1");
    let fillers = ["stores", "read", "populate"]
        .map(|how| cgroup.spawn(&mut workload(&format!("fill {how} {mebibytes}"))));
    cgroup.run_json(&mut workload(&format!("spawn --count {count}")));
    let fillers = fillers.map(|mut filler| filler.wait());
    let stream = agent.stop();

    assert_eq!(stream.exits().len(), count + 4, "{}", stream.stop());
    for usage in fillers {
        assert!(usage.status.success());
        assert_eq!(stream.exit_of(usage.pid)["minor_faults"], usage.minor_faults);
    }
}
