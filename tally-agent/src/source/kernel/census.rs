//! The output of the task iterator: one message per live thread.

use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use bytemuck::bytes_of_mut;
use tally_common::message::Thread;

use super::{Message, RawPath};

pub struct Census<R>(BufReader<R>);

impl<R: Read> Census<R> {
    pub fn new(output: R) -> Self {
        Self(BufReader::with_capacity(32 << 10, output))
    }

    pub fn read(mut self, mut visit: impl FnMut(Message)) -> Result<()> {
        let (mut thread, mut cgroup) = (Thread::default(), Vec::new());
        while !self.0.fill_buf()?.is_empty() {
            self.0.read_exact(bytes_of_mut(&mut thread))?;
            cgroup.resize(thread.text_length as usize, 0);
            self.0.read_exact(&mut cgroup)?;
            visit(Message::Thread(&thread, RawPath(&cgroup)));
        }
        Ok(())
    }
}
