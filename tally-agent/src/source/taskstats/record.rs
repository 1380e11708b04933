//! One struct.

use std::borrow::Cow;

use super::{Kind, Layout};

/// The accounts of one thread, or of a thread group. Numbers are in this machine's byte order.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    layout: &'static Layout,
    raw: &'a [u8],
}

impl<'a> Record<'a> {
    /// `None` if `raw` is too short for the layout.
    pub fn new(layout: &'static Layout, raw: &'a [u8]) -> Option<Self> {
        (raw.len() >= layout.bytes).then_some(Self { layout, raw })
    }

    pub fn layout(&self) -> &'static Layout {
        self.layout
    }

    /// The whole struct, with any fields that are newer than its layout.
    pub fn raw(&self) -> &'a [u8] {
        self.raw
    }

    /// What the struct itself says, which is not its layout's version if it is newer.
    pub fn version(&self) -> u16 {
        version(self.raw).unwrap_or_default()
    }

    /// An unsigned field, if this version has it.
    pub fn number(&self, name: &str) -> Option<u64> {
        let field = self.layout.field(name)?;
        match field.kind {
            Kind::U8 => Some(self.raw[field.offset].into()),
            Kind::U16 => Some(u16::from_ne_bytes(self.at(field.offset)).into()),
            Kind::U32 => Some(u32::from_ne_bytes(self.at(field.offset)).into()),
            Kind::U64 => Some(u64::from_ne_bytes(self.at(field.offset))),
            Kind::I8 | Kind::Name | Kind::Timespec => None,
        }
    }

    pub fn comm(&self) -> Cow<'a, str> {
        let field = self.layout.comm;
        let name = &self.raw[field.offset..][..field.kind.bytes()];
        String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or(name))
    }

    /// It repeats a few sums over threads that have their own records.
    pub fn is_thread_group(&self) -> bool {
        self.number("ac_pid") == Some(0)
    }

    pub(super) fn at<const N: usize>(&self, offset: usize) -> [u8; N] {
        self.raw[offset..offset + N].try_into().expect("a slice of that length")
    }
}

/// The version of the struct that `bytes` start with.
pub(super) fn version(bytes: &[u8]) -> Option<u16> {
    bytes.first_chunk().copied().map(u16::from_ne_bytes)
}
