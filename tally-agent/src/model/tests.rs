//! Seeded interleavings of fork, exec, exit, sample and loss, against a simulated kernel.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use tally_common::message::{Counter, Fork, Image, Kind, ProcessKey, Report, Thread};

use super::argv::ArgvPolicy;
use super::{FaultPolicy, Measured, Names, Reading, Request, Table};
use crate::event::{Body, Record, Smaps};
use crate::source::kernel::{ImageText, Message, RawPath};

/// So few that they are reused all the time.
const PIDS: u64 = 6;

#[derive(Clone, Copy, Default)]
struct Live {
    key: ProcessKey,
    exec_id: u64,
    /// Its program's only argument, and unique to one exec.
    program: u64,
    unreported_cpu_ns: u64,
}

enum Sent {
    Fork(Fork),
    Exec(Live),
    Exit(Live, u64),
}

struct World {
    random: Rng,
    loss_percent: u8,
    now_ns: u64,
    live: BTreeMap<u64, Live>,
    ring: VecDeque<Sent>,
    requests: VecDeque<Request>,
    readings: Vec<Reading>,
    table: Table,
    records: Vec<Record>,
    /// By start time: the programs that a process ran, the last one last.
    programs: BTreeMap<u64, Vec<u64>>,
    used_cpu_ns: u64,
    lost_cpu_ns: u64,
    delivered_exits: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let names = Names::new("b007", 0, ArgvPolicy::default(), Box::new(|_| None));
        let faults = FaultPolicy { period: 1, events: false };
        Self {
            random: Rng::with_seed(seed),
            loss_percent: [0, 10, 50][seed as usize % 3],
            now_ns: 0,
            live: BTreeMap::new(),
            ring: VecDeque::new(),
            requests: VecDeque::new(),
            readings: Vec::new(),
            table: Table::new(names, Measured::everything(4096), faults),
            records: Vec::new(),
            programs: BTreeMap::new(),
            used_cpu_ns: 0,
            lost_cpu_ns: 0,
            delivered_exits: 0,
        }
    }

    fn send(&mut self, message: Sent) -> bool {
        let has_room = self.random.u8(..100) >= self.loss_percent;
        self.ring.extend(has_room.then_some(message));
        has_room
    }

    fn act(&mut self) {
        self.now_ns += self.random.u64(1..100_000_000);
        let pid = self.random.u64(1..=PIDS);
        match (self.random.u8(..9), self.live.contains_key(&pid)) {
            (0..4, false) => self.fork(pid),
            (0, true) => self.exec(pid),
            (1, true) => self.exit(pid),
            (2..4, true) => {
                let cpu_ns = self.random.u64(1..1000);
                self.live.get_mut(&pid).unwrap().unreported_cpu_ns += cpu_ns;
                self.used_cpu_ns += cpu_ns;
            }
            (4, _) => self.census(),
            (5..7, _) => self.read_proc(),
            _ => self.step(),
        }
    }

    fn fork(&mut self, pid: u64) {
        let parent = self.random.choice(self.live.values()).copied();
        let key = ProcessKey { start_ns: self.now_ns, pid };
        let child = Live { key, unreported_cpu_ns: 0, ..parent.unwrap_or_default() };
        self.live.insert(pid, child);
        self.programs.insert(key.start_ns, vec![child.program]);
        let Some(parent) = parent else { return self.exec(pid) };
        let (kind, exec_id) = (Kind::FORK, child.exec_id);
        self.send(Sent::Fork(Fork { kind, _padding: 0, child: key, parent: parent.key, exec_id }));
    }

    fn exec(&mut self, pid: u64) {
        let process = self.live.get_mut(&pid).unwrap();
        (process.exec_id, process.program) = (process.exec_id + 1, self.now_ns);
        let process = *process;
        self.programs.get_mut(&process.key.start_ns).unwrap().push(process.program);
        self.send(Sent::Exec(process));
    }

    fn exit(&mut self, pid: u64) {
        let process = self.live.remove(&pid).unwrap();
        if self.send(Sent::Exit(process, self.now_ns)) {
            self.delivered_exits += 1;
        } else {
            self.lost_cpu_ns += process.unreported_cpu_ns;
        }
    }

    /// As in the pipeline, a census comes after a drain.
    fn census(&mut self) {
        self.step();
        let mut emit = |record: &Record| self.records.push(record.clone());
        for process in self.live.values_mut() {
            let cpu_ns = std::mem::take(&mut process.unreported_cpu_ns);
            for cpu_delta_ns in [cpu_ns / 3, cpu_ns - cpu_ns / 3] {
                let report = report(process, self.now_ns);
                let thread = Thread { report, cpu_delta_ns, ..Thread::default() };
                self.table.apply(Message::Thread(&thread, RawPath(b"\0")), &mut emit);
            }
        }
        self.requests.extend(self.table.end_census(&mut emit));
    }

    /// Like the real /proc, it answers for whoever has the pid now.
    fn read_proc(&mut self) {
        let Some(request) = self.requests.pop_front() else { return };
        let owner = self.live.get(&request.process.pid);
        let smaps = owner.map(|it| Smaps { pss_bytes: it.key.start_ns, ..Smaps::default() });
        self.readings.push(Reading { at_ns: self.now_ns, smaps, ..Reading::unanswered(request) });
    }

    fn step(&mut self) {
        let mut emit = |record: &Record| self.records.push(record.clone());
        self.readings.drain(..).for_each(|reading| self.table.stage(reading));
        for sent in self.ring.drain(..) {
            match sent {
                Sent::Fork(fork) => self.table.apply(Message::Fork(&fork), &mut emit),
                Sent::Exec(Live { key: process, exec_id, program, .. }) => {
                    let header = Image { kind: Kind::EXEC, process, exec_id, ..Image::default() };
                    let (argv, none) = (format!("{program}\0"), RawPath(b""));
                    let text = ImageText { exe: none, cwd: none, argv: argv.as_bytes() };
                    self.table.apply(Message::Image(&header, text), &mut emit);
                }
                Sent::Exit(process, time_ns) => {
                    let report = report(&process, time_ns);
                    self.table.apply(Message::Exit(&report, RawPath(b"\0")), &mut emit);
                }
            }
        }
        self.table.settle(&mut emit);
        self.requests.extend(self.table.due_looks(self.now_ns));
    }

    fn wind_down(&mut self) {
        self.now_ns += 1;
        self.live.clone().into_keys().for_each(|pid| self.exit(pid));
        self.census();
        self.census();
        self.table.due_looks(u64::MAX / 2);
    }
}

fn report(process: &Live, time_ns: u64) -> Report {
    let mut report = Report { time_ns, ..Report::default() };
    let account = &mut report.account;
    (account.process, account.persona.exec_id) = (process.key, process.exec_id);
    (account.unreported_cpu_ns, account.described) = (process.unreported_cpu_ns, 1);
    account.usage[Counter::CpuNs as usize] = process.unreported_cpu_ns;
    report
}

#[test]
fn any_interleaving_gives_one_exit_mixes_nothing_and_leaves_nothing() {
    let (mut with_smaps, mut samples) = (0, 0);
    for seed in 0..600 {
        let mut world = World::new(seed);
        (0..400).for_each(|_| world.act());
        world.wind_down();
        assert!(world.table.processes.is_empty() && world.table.looks.is_empty(), "seed {seed}");

        let (mut ended, mut reported_cpu_ns) = (Vec::new(), 0);
        for record in &world.records {
            let (identity, counters, smaps, is_exit) = match &record.body {
                Body::Exit(exit) => (&exit.identity, &exit.counters, &exit.smaps, true),
                Body::Sample(sample) => (&sample.identity, &sample.counters, &sample.smaps, false),
                other => panic!("{other:?}"),
            };
            let start_ns = identity.start_time.unwrap().unix_ns as u64;
            assert!(!ended.contains(&start_ns), "seed {seed}: a record after the exit");
            ended.extend(is_exit.then_some(start_ns));
            reported_cpu_ns += counters.cpu_delta_ns.unwrap();

            let ran = &world.programs[&start_ns];
            let then = ran.iter().rfind(|&&exec_ns| exec_ns <= record.time.unix_ns as u64);
            match &identity.argv {
                Some(argv) => assert_eq!(argv[..], [then.unwrap().to_string()], "seed {seed}"),
                None => assert!(world.loss_percent > 0, "seed {seed}: argv is missing"),
            }
            // Once an exit is lost, nothing tells the process from its pid's next owner.
            if let Some(smaps) = smaps.as_ref().filter(|_| is_exit || world.loss_percent == 0) {
                assert_eq!(smaps.pss_bytes, start_ns, "seed {seed}");
                with_smaps += 1;
            }
            samples += usize::from(!is_exit);
        }
        assert_eq!(ended.len(), world.delivered_exits, "seed {seed}");
        assert_eq!(reported_cpu_ns + world.lost_cpu_ns, world.used_cpu_ns, "seed {seed}");
    }
    assert!(with_smaps > 1000 && samples > 1000, "{with_smaps} {samples}");
}

#[test]
fn a_look_that_finds_growth_is_soon_followed_by_another() {
    const SECOND: u64 = 1_000_000_000;
    for (smaps, follows) in [(None, 0), (Some(Smaps::default()), 1)] {
        let mut table = World::new(0).table;
        table.process(ProcessKey { start_ns: 0, pid: 1 });
        let request = table.due_looks(40 * SECOND)[0];
        table.stage(Reading { at_ns: 40 * SECOND, smaps, ..Reading::unanswered(request) });
        table.settle(&mut |_| ());
        assert_eq!(table.due_looks(40 * SECOND + SECOND / 4).len(), follows);
    }
}

#[test]
fn young_processes_are_looked_at_four_times_a_second_unless_there_are_crowds() {
    const TICK_NS: u64 = 50_000_000;
    for (processes, looks_each) in [(10, 32), (10_000, 6)] {
        let mut table = World::new(0).table;
        (1..=processes).for_each(|pid| _ = table.process(ProcessKey { start_ns: 0, pid }));
        let looks: usize = (0..=160).map(|tick| table.due_looks(tick * TICK_NS).len()).sum();
        assert_eq!(looks as u64, processes * looks_each);
    }
}
