//! Prints structs as they are, or summed into a stream like that of `tally watch`.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use anyhow::Result;

use crate::encode::{Encoder, Format};
use crate::event::{self, Body, Loss, Stop, Timestamp};
use crate::source::taskstats::{Exits, JsonWriter, Record};
use crate::source::users::Users;

const BATCH_BYTES: usize = 64 << 10;

/// How long a live exit waits for a slow thread.
const PATIENCE_NS: i64 = 50_000_000;

#[derive(clap::Args)]
pub struct PrintArgs {
    /// Sum threads into `exit` records, for `tally report`
    #[arg(long)]
    as_exits: bool,

    /// The `host` of those records [default: this host's name]
    #[arg(long, value_name = "NAME")]
    host_name: Option<String>,
}

pub struct Printer {
    stdout: File,
    batch: Vec<u8>,
    structs: JsonWriter,
    encoder: Encoder,
    exits: Option<Exits>,
    /// Only a live struct's uid is known to be of this host.
    live: Option<Users>,
    /// The version is the user's choice, or its being newer has been said.
    hushed: bool,
    version: Option<u16>,
    /// The latest time in the stream, once it has a `start`.
    latest: Option<Timestamp>,
    totals: Stop,
}

impl Printer {
    pub fn new(args: &PrintArgs, is_version_forced: bool) -> Result<Self> {
        Ok(Self {
            // Unlike `Stdout`, a file does not search each batch for its last line.
            stdout: io::stdout().as_fd().try_clone_to_owned()?.into(),
            batch: Vec::new(),
            structs: JsonWriter::default(),
            encoder: Encoder::new(Format::Json, args.host_name.as_deref()),
            exits: args.as_exits.then(Exits::default),
            live: None,
            hushed: is_version_forced,
            version: None,
            latest: None,
            totals: Stop::default(),
        })
    }

    /// From now on structs come from this host, as its threads exit.
    pub fn go_live(&mut self, version: u16) -> Result<()> {
        self.live = Some(Users::default());
        self.version = Some(version);
        if self.exits.is_some() {
            self.start(Timestamp::now());
        }
        self.flush()
    }

    pub fn print(&mut self, record: Record) -> Result<()> {
        let known = record.layout().version;
        if !self.hushed && record.version() > known {
            log::warn!(
                "version {} is newer than {known}: its further fields are left out",
                record.version()
            );
            self.hushed = true;
        }
        self.version = Some(self.version.map_or(known, |oldest| oldest.min(known)));
        match &mut self.exits {
            None => self.structs.write(record, &mut self.batch),
            Some(exits) => exits.add(record, self.live.as_ref().map(|_| Timestamp::now())),
        }
        self.print_exits();
        if self.batch.len() >= BATCH_BYTES { self.write_batch() } else { Ok(()) }
    }

    /// The kernel dropped the structs of this many threads.
    pub fn lost(&mut self, count: u64) {
        if count > 0 {
            self.totals.exits_lost += count;
            let loss =
                Loss { stage: "netlink".into(), what: "exit".into(), count, ..Loss::default() };
            self.encoder.encode(&event::Record::now(Body::Loss(loss)), &mut self.batch);
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        if let (Some(exits), Some(_)) = (&mut self.exits, &self.live) {
            exits.release_ended(Timestamp { unix_ns: Timestamp::now().unix_ns - PATIENCE_NS });
            self.print_exits();
        }
        self.write_batch()
    }

    pub fn finish(mut self) -> Result<()> {
        self.exits.iter_mut().for_each(Exits::release_all);
        self.print_exits();
        if let Some(latest) = self.latest {
            let time = if self.live.is_some() { Timestamp::now() } else { latest };
            let exits_seen = self.totals.exits_written + self.totals.exits_lost;
            let body = Body::Stop(Stop { exits_seen, ..self.totals });
            self.encoder.encode(&event::Record { time, body }, &mut self.batch);
        }
        self.write_batch()
    }

    fn start(&mut self, time: Timestamp) {
        let start = Exits::start(self.version.unwrap_or_default());
        start.unavailable.get("threads").inspect(|why| log::warn!("{why}"));
        self.encoder.encode(&event::Record { time, body: Body::Start(start) }, &mut self.batch);
        self.latest = Some(time);
    }

    fn print_exits(&mut self) {
        while let Some(mut record) = self.exits.as_mut().and_then(Exits::pop) {
            if self.latest.is_none() {
                self.start(record.time);
            }
            if let Body::Exit(exit) = &mut record.body {
                let user = self.live.as_mut().zip(exit.identity.uid);
                exit.identity.user = user.and_then(|(users, uid)| users.name(uid));
                self.totals.exits_written += 1;
            }
            self.latest = self.latest.max(Some(record.time));
            self.encoder.encode(&record, &mut self.batch);
        }
    }

    fn write_batch(&mut self) -> Result<()> {
        self.stdout.write_all(&self.batch)?;
        self.batch.clear();
        Ok(())
    }
}
