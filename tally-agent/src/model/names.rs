//! Turns the probes' keys and bytes into a record's identity.

use foldhash::HashMap;
use smol_str::SmolStrBuilder;
use tally_common::message::{Account, Comm, Image as RawImage, ProcessKey};

use super::argv::{Argv, ArgvPolicy};
use super::{FoundImage, cgroup};
use crate::event::{Identity, Placement, Text, Timestamp};
use crate::source::kernel::{ImageText, RawPath};

/// The program that a process runs.
#[derive(Clone, Debug)]
pub struct Image {
    /// Only a process with this count of execs runs it, which shows up a lost exec.
    pub exec_id: u64,
    exe: Option<Text>,
    cwd: Option<Text>,
    argv: Option<Argv>,
}

/// Finds a user's name.
pub type UserNames = Box<dyn FnMut(u32) -> Option<Text>>;

pub struct Names {
    /// The first half of the boot id, and a dash.
    id_prefix: String,
    armed_at_ns: u64,
    argv_policy: ArgvPolicy,
    users: UserNames,
    paths: Memo<Option<Text>>,
    cgroups: Memo<Placement>,
    pub boot_time: Timestamp,
}

impl Names {
    pub fn new(boot_id: &str, armed_at_ns: u64, argv_policy: ArgvPolicy, users: UserNames) -> Self {
        let digits = boot_id.chars().filter(char::is_ascii_hexdigit);
        Self {
            id_prefix: digits.take(16).chain(['-']).collect(),
            armed_at_ns,
            argv_policy,
            users,
            paths: Memo::default(),
            cgroups: Memo::default(),
            boot_time: Timestamp::default(),
        }
    }

    pub fn time(&self, boot_ns: u64) -> Timestamp {
        Timestamp { unix_ns: self.boot_time.unix_ns + boot_ns as i64 }
    }

    pub fn id(&self, process: ProcessKey) -> Text {
        let (mut id, mut digits) = (SmolStrBuilder::new(), itoa::Buffer::new());
        id.push_str(&self.id_prefix);
        id.push_str(digits.format(process.pid));
        id.push('-');
        id.push_str(digits.format(process.start_ns));
        id.finish()
    }

    pub fn path(&mut self, raw: RawPath) -> Option<Text> {
        self.paths.get(raw, RawPath::to_text)
    }

    pub fn placement(&mut self, raw: RawPath) -> Placement {
        self.cgroups
            .get(raw, |raw| raw.to_text().map(|path| cgroup::placement(&path)).unwrap_or_default())
    }

    pub fn image(&mut self, header: &RawImage, text: ImageText) -> Image {
        let truncated = text.argv.len() < header.full_argv_length as usize;
        let captured = !text.argv.is_empty();
        Image {
            exec_id: header.exec_id,
            exe: self.path(text.exe),
            cwd: self.path(text.cwd),
            argv: captured.then(|| self.argv_policy.decode(text.argv, truncated)).flatten(),
        }
    }

    /// `None` if /proc told nothing, so that the probes' reading at exit is still welcome.
    pub fn found_image(&self, found: FoundImage, exec_id: u64) -> Option<Image> {
        let (cmdline, truncated) = found.cmdline.filter(|(bytes, _)| !bytes.is_empty())?;
        let argv = self.argv_policy.decode(&cmdline, truncated);
        Some(Image { exec_id, exe: found.exe, cwd: found.cwd, argv })
    }

    pub fn identity(
        &mut self,
        account: &Account,
        image: Option<Image>,
        placement: Placement,
    ) -> Identity {
        let persona = &account.persona;
        let image = image.filter(|image| image.exec_id == persona.exec_id);
        let (exe, cwd, argv) = image.map(|it| (it.exe, it.cwd, it.argv)).unwrap_or_default();
        // The first process has only the idle task above it.
        let has_parent = account.parent.pid != 0;
        Identity {
            id: Some(self.id(account.process)),
            pid: account.process.pid as u32,
            ppid: Some(account.parent.pid as u32),
            parent_id: has_parent.then(|| self.id(account.parent)),
            parent_comm: has_parent.then(|| comm(&account.parent_comm)),
            ns_pid: Some(account.ns_pid).filter(|&pid| pid != 0),
            uid: Some(persona.uid),
            gid: Some(persona.gid),
            user: (self.users)(persona.uid),
            comm: comm(&persona.comm),
            exe_deleted: exe.is_some() && account.exe_deleted != 0,
            exe,
            argv_truncated: argv.as_ref().is_some_and(|argv| argv.truncated),
            argv: argv.map(|argv| argv.args),
            forked: persona.never_execed != 0,
            cwd,
            placement,
            start_time: Some(self.time(account.process.start_ns)),
            preexisting: account.found != 0 && account.process.start_ns < self.armed_at_ns,
        }
    }
}

fn comm(raw: &Comm) -> Text {
    let padded: &[u8] = bytemuck::bytes_of(raw);
    String::from_utf8_lossy(padded.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

/// Remembers what recent paths became, since a few programs and folders recur without end.
#[derive(Default)]
struct Memo<T> {
    known: HashMap<Box<[u8]>, T>,
    bytes: usize,
}

impl<T: Clone> Memo<T> {
    const MAX_BYTES: usize = 256 << 10;

    fn get<'a>(&mut self, raw: RawPath<'a>, make: impl FnOnce(RawPath<'a>) -> T) -> T {
        if let Some(known) = self.known.get(raw.0) {
            return known.clone();
        }
        if self.bytes > Self::MAX_BYTES {
            self.known.clear();
            self.bytes = 0;
        }
        self.bytes += raw.0.len() + size_of::<T>();
        self.known.entry(raw.0.into()).or_insert(make(raw)).clone()
    }
}
