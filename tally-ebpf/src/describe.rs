//! Sends the program, arguments and working directory of the current process.

use tally_common::control::Lost;
use tally_common::message::{Image, Kind};

use crate::emit::{self, Message, Sender};
use crate::kernel::Task;
use crate::maps::{LIFECYCLE, Process, setting};

#[inline(always)]
pub fn describe(task: Task, process: &mut Process, kind: Kind, sender: Sender) {
    let Some(memory) = task.memory() else { return };
    process.account.described = 1;
    process.announced = 1;
    let Some(mut message) = Message::<Image>::begin(sender) else {
        return emit::count_loss(Lost::ExecInRing);
    };
    let header = message.header();
    header.kind = kind;
    header.process = process.account.process;
    header.exec_id = task.exec_id();
    message.header().exe_length = memory.exe().map_or(0, |path| path.push(message.text()));
    message.header().cwd_length = task.cwd().map_or(0, |path| path.push(message.text()));
    let (address, length) = memory.arguments();
    message.header().full_argv_length = length as u32;
    if setting!(capture_argv) != 0 {
        message.text().push_user(address, length);
    }
    if !message.send(&LIFECYCLE, setting!(lifecycle_ring_bytes)) {
        emit::count_loss(Lost::ExecInRing);
    }
}
