//! Receives a struct from the kernel for every thread that exits.

use std::os::fd::AsRawFd;
use std::{fs, io, thread};

use anyhow::{Context, Result, anyhow, bail};
use netlink_packet_core::{
    DefaultMessage, DefaultNla, Emitable, NLM_F_ACK, NLM_F_REQUEST, NetlinkBuffer, NetlinkHeader,
    NetlinkMessage, NetlinkPayload, NlaBuffer, NlasIterator, parse_u16,
};
use netlink_sys::{Socket, SocketAddr, protocols::NETLINK_GENERIC};
use nix::errno::Errno;

use super::record::version;
use super::{Layout, Record};

// From <linux/taskstats.h>.
const COMMAND_GET: u8 = 1;
const REGISTER_CPUS: u16 = 3;
const DEREGISTER_CPUS: u16 = 4;
const STRUCT: u16 = 3;
const THREAD_NEST: u16 = 4;
const GROUP_NEST: u16 = 5;

const GENERIC_HEADER_BYTES: usize = 4;

/// A registration for the exits of all CPUs.
pub struct Listener {
    socket: Socket,
    message: Vec<u8>,
    family: u16,
    cpus: String,
    version: u16,
    drops_reported: u32,
}

impl Listener {
    /// Every exit after this returns is received or counted. The kernel queues up to `queue_bytes`.
    pub fn open(queue_bytes: usize) -> Result<Self> {
        let mut socket = Socket::new(NETLINK_GENERIC).context("cannot open a netlink socket")?;
        socket.bind_auto()?;
        // Connected, it takes messages from the kernel alone.
        socket.connect(&SocketAddr::new(0, 0))?;
        // Otherwise one overrun drops everything until the queue has been emptied.
        socket.set_no_enobufs(true)?;
        let cpus = fs::read_to_string("/sys/devices/system/cpu/possible");
        let cpus = cpus.context("cannot list the CPUs in /sys")?.trim().to_owned();
        let message = Vec::with_capacity(16 << 10);
        let mut listener = Self { socket, message, family: 0, cpus, version: 0, drops_reported: 0 };

        listener.family = listener.find_family().context(
            "no taskstats here: it needs CONFIG_TASKSTATS and the host's network namespace",
        )?;
        listener.register().map_err(explain)?;
        listener.version = listener.own_thread_exit()?;
        listener.set_queue_size(queue_bytes)?;
        listener.take_lost()?;
        Ok(listener)
    }

    /// The version of this kernel's structs.
    pub fn version(&self) -> u16 {
        self.version
    }

    /// Gives the structs of the next queued exit: the thread's, then perhaps its group's.
    /// Returns false if none is queued.
    pub fn receive(&mut self, mut each: impl FnMut(Record) -> Result<()>) -> Result<bool> {
        if !self.next_message()? {
            return Ok(false);
        }
        let message = NetlinkBuffer::new(&self.message)?;
        for nest in attributes(message.payload())? {
            if matches!(nest.kind_bare(), THREAD_NEST | GROUP_NEST) {
                let raw = nest.nlas()?.find(|part| part.kind_bare() == STRUCT).map(|s| s.value());
                let record = raw.and_then(|raw| Record::new(Layout::of(version(raw)?)?, raw));
                each(record.context("the kernel sent a struct shorter than its version")?)?;
            }
        }
        Ok(true)
    }

    /// Stops new exits from coming. Those in the queue can still be received.
    pub fn deregister(&self) -> Result<()> {
        self.send(self.family, COMMAND_GET, 0, DEREGISTER_CPUS, &self.cpus)
    }

    /// How many threads' exits found the queue full since the last call.
    pub fn take_lost(&mut self) -> io::Result<u64> {
        let mut counters = [0u32; libc::SK_MEMINFO_DROPS as usize + 1];
        let mut bytes = size_of_val(&counters) as libc::socklen_t;
        let (fd, place) = (self.socket.as_raw_fd(), counters.as_mut_ptr().cast());
        // SAFETY: the kernel writes at most `bytes` to `place`, which is that long.
        let status =
            unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_MEMINFO, place, &mut bytes) };
        Errno::result(status)?;
        let [.., drops] = counters;
        Ok(drops.wrapping_sub(std::mem::replace(&mut self.drops_reported, drops)).into())
    }

    fn set_queue_size(&self, bytes: usize) -> io::Result<()> {
        // The kernel doubles what it is given.
        let half = libc::c_int::try_from(bytes / 2).unwrap_or(libc::c_int::MAX);
        let (fd, value, len) =
            (self.socket.as_raw_fd(), (&raw const half).cast(), size_of_val(&half));
        // SAFETY: `value` points to `len` bytes that outlive the call.
        let status = unsafe {
            libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_RCVBUFFORCE, value, len as _)
        };
        Ok(Errno::result(status).map(drop)?)
    }

    fn find_family(&mut self) -> Result<u16> {
        let (command, by_name) = (libc::CTRL_CMD_GETFAMILY, libc::CTRL_ATTR_FAMILY_NAME);
        self.send(
            libc::GENL_ID_CTRL as u16,
            command as u8,
            NLM_F_ACK,
            by_name as u16,
            "TASKSTATS",
        )?;
        let reply = self.reply()?;
        let is_id = |attribute: &NlaBuffer| attribute.kind() == libc::CTRL_ATTR_FAMILY_ID as u16;
        Ok(parse_u16(attributes(&reply)?.find(is_id).context("no family id")?.value())?)
    }

    fn register(&mut self) -> Result<()> {
        // Until the checks are over, a storm of exits must not crowd out their answers.
        self.set_queue_size(32 << 20)?;
        self.send(self.family, COMMAND_GET, NLM_F_ACK, REGISTER_CPUS, &self.cpus)?;
        self.reply().map(drop)
    }

    /// Ends a thread and gives the version of its struct. In another network namespace the kernel
    /// accepts the registration and sends nothing, which only such a trial shows.
    fn own_thread_exit(&mut self) -> Result<u16> {
        // The struct is queued before the kernel wakes `join`.
        let tid = thread::spawn(nix::unistd::gettid).join().expect("gettid does not panic");
        let mut version = None;
        while version.is_none() {
            let is_ours = |record: Record| record.number("ac_pid") == Some(tid.as_raw() as u64);
            let note = |record: Record| {
                version = version.or(is_ours(record).then(|| record.version()));
                Ok(())
            };
            if !self.receive(note)? {
                break;
            }
        }
        version.context("the kernel sends taskstats only to the host's network namespace")
    }

    /// Sends a command with one text attribute. The kernel has acted on it when this returns.
    fn send(&self, family: u16, command: u8, flags: u16, attribute: u16, text: &str) -> Result<()> {
        let mut payload = vec![command, 1, 0, 0];
        [DefaultNla::new(attribute, format!("{text}\0").into())].emit(&mut payload)?;
        let header = NetlinkHeader::new(NLM_F_REQUEST | flags, 0, 0);
        let mut bytes = Vec::new();
        NetlinkMessage::new(header, DefaultMessage::new(family, payload).into())
            .emit(&mut bytes)?;
        self.socket.send(&bytes, 0)?;
        Ok(())
    }

    /// The last payload before the receipt for a command.
    fn reply(&mut self) -> Result<Vec<u8>> {
        let mut reply = Vec::new();
        while self.next_message()? {
            match NetlinkMessage::<DefaultMessage>::deserialize(&self.message)?.payload {
                NetlinkPayload::InnerMessage(message) => reply = message.payload().into(),
                NetlinkPayload::Error(receipt) if receipt.is_ack() => return Ok(reply),
                NetlinkPayload::Error(refusal) => bail!(refusal.to_io()),
                _ => {}
            }
        }
        bail!("the kernel did not answer")
    }

    fn next_message(&mut self) -> io::Result<bool> {
        self.message.clear();
        match self.socket.recv(&mut self.message, libc::MSG_DONTWAIT) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            received => received.map(|_| true),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // If this fails, the kernel forgets the listener when it next finds the socket closed.
        let _ = self.deregister();
    }
}

fn attributes(payload: &[u8]) -> Result<NlasIterator<'_>> {
    Ok(NlasIterator::new(payload.get(GENERIC_HEADER_BYTES..).unwrap_or_default())?)
}

fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().and_then(io::Error::raw_os_error) {
        Some(libc::EPERM) => {
            anyhow!("listening needs root, or CAP_NET_ADMIN, in the host's user namespace")
        }
        Some(libc::EINVAL) => {
            anyhow!("the kernel sends taskstats only to the host's pid namespace")
        }
        _ => error.context("cannot register for taskstats"),
    }
}
