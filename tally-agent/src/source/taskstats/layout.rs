//! Where each version keeps its fields.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::fields::FIELDS;

const OLDEST: u16 = 3;
const NEWEST: u16 = 17;

/// A field's C type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    U8,
    I8,
    U16,
    U32,
    U64,
    /// 32 characters, padded with NULs.
    Name,
    /// Seconds and nanoseconds, as two `i64`.
    Timespec,
}

impl Kind {
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 => 2,
            Self::U32 => 4,
            Self::U64 => 8,
            Self::Timespec => 16,
            Self::Name => 32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    pub offset: usize,
}

/// One version of the struct.
#[derive(Debug)]
pub struct Layout {
    pub version: u16,
    /// The size of the struct.
    pub bytes: usize,
    /// In the struct's order, without its padding.
    pub fields: Vec<Field>,
    pub(super) comm: Field,
    by_name: HashMap<&'static str, Field>,
}

impl Layout {
    pub const VERSIONS: RangeInclusive<u16> = OLDEST..=NEWEST;

    /// A newer version gets the newest known layout, since the kernel now only appends fields.
    pub fn of(version: u16) -> Option<&'static Self> {
        const COUNT: usize = (NEWEST - OLDEST + 1) as usize;
        static LAYOUTS: [OnceLock<Layout>; COUNT] = [const { OnceLock::new() }; COUNT];
        let version = version.min(NEWEST);
        Some(LAYOUTS[usize::from(version.checked_sub(OLDEST)?)].get_or_init(|| Self::new(version)))
    }

    pub fn field(&self, name: &str) -> Option<Field> {
        self.by_name.get(name).copied()
    }

    fn new(version: u16) -> Self {
        let mut table: Vec<_> = FIELDS.iter().filter(|(.., since)| *since <= version).collect();
        if version == 15 {
            // This version alone has each maximum and minimum right after its total.
            table.sort_by_key(|(name, ..)| {
                let cause = name.strip_suffix("_max").or(name.strip_suffix("_min"));
                let place = cause.map_or(name.to_string(), |cause| format!("{cause}_total"));
                FIELDS.iter().position(|(name, ..)| *name == place)
            });
        }
        let mut end = 0usize;
        let fields = table.into_iter().map(|&(name, kind, _)| {
            let alignment = if name == "ac_uid" && version >= 4 { 8 } else { kind.bytes().min(8) };
            let offset = end.next_multiple_of(alignment);
            end = offset + kind.bytes();
            Field { name, kind, offset }
        });
        let fields: Vec<_> = fields.collect();
        let by_name: HashMap<_, _> = fields.iter().map(|&field| (field.name, field)).collect();
        Self { version, bytes: end, fields, comm: by_name["ac_comm"], by_name }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_the_kernels() {
        let sizes: Vec<_> = Layout::VERSIONS.map(|v| Layout::of(v).unwrap().bytes).collect();
        let kernels = [264, 272, 288, 312, 328, 328, 344, 352, 368, 400, 416, 432, 560, 560, 688];
        assert_eq!(sizes, kernels);
    }
}
