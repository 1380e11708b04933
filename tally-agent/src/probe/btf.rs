//! Looks up members and functions in the kernel's BTF.
//!
//! It indexes the types where they lie and decodes only those it is asked about: a few dozen of
//! more than a hundred thousand.

use std::ffi::CStr;

use anyhow::{Context, Result, bail, ensure};

const MAGIC: u16 = 0xeb9f;
const POINTER_BYTES: u32 = 8;
/// More typedefs or anonymous members in a row than this can only be a loop.
const MAX_NESTING: usize = 32;

mod kind {
    pub const POINTER: u32 = 2;
    pub const ARRAY: u32 = 3;
    pub const STRUCT: u32 = 4;
    pub const UNION: u32 = 5;
    pub const ENUM: u32 = 6;
    pub const TYPEDEF: u32 = 8;
    pub const FUNCTION: u32 = 12;
    /// Typedef, volatile, const, restrict and type tag.
    pub const ALIASES: [u32; 5] = [TYPEDEF, 9, 10, 11, 18];
}

pub struct Btf<'a> {
    strings: &'a [u8],
    /// By type id, less one.
    types: Vec<Type<'a>>,
}

/// A type's three header words, and the words that follow them.
#[derive(Clone, Copy)]
struct Type<'a>(&'a [[u8; 4]]);

/// Where a member lies in its structure, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub offset: u32,
    pub size: u32,
}

impl Type<'_> {
    fn word(self, index: usize) -> u32 {
        u32::from_ne_bytes(self.0[index])
    }

    fn kind(self) -> u32 {
        self.word(1) >> 24 & 0x1f
    }

    fn items(self) -> usize {
        self.word(1) as usize & 0xffff
    }

    fn size_or_target(self) -> u32 {
        self.word(2)
    }

    fn extra_words(self) -> Result<usize> {
        Ok(match self.kind() {
            2 | 7..=12 | 16 | 18 => 0,
            1 | 14 | 17 => 1,
            3 => 3,
            6 | 13 => 2 * self.items(),
            4 | 5 | 15 | 19 => 3 * self.items(),
            other => bail!("it has types of kind {other}, which is newer than this tally"),
        })
    }
}

impl<'a> Btf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        ensure!(bytes.len() >= 24 && bytes.starts_with(&MAGIC.to_ne_bytes()), "it is not BTF");
        let header = Type(bytes.as_chunks().0);
        let section = |word| {
            let start = header.word(1) as usize + header.word(word) as usize;
            bytes.get(start..start + header.word(word + 1) as usize).context("it is cut short")
        };
        let (mut words, mut types) = (section(2)?.as_chunks().0, Vec::new());
        while words.len() >= 3 {
            let length = 3 + Type(words).extra_words()?;
            let (this, rest) = words.split_at_checked(length).context("it is cut short")?;
            types.push(Type(this));
            words = rest;
        }
        Ok(Self { strings: section(4)?, types })
    }

    /// A lookup of paths such as `se.sum_exec_runtime` or `rss_stat[1].count` in one structure.
    pub fn structure(&self, name: &str) -> impl Fn(&str) -> Option<Member> {
        // Unrelated drivers can each have a structure of the same name.
        let candidates: Vec<_> = self.named(kind::STRUCT, name).collect();
        move |path| candidates.iter().find_map(|&structure| self.follow(structure, path))
    }

    pub fn enumerator(&self, enumeration: &str, name: &str) -> Option<u32> {
        let found = self.named(kind::ENUM, enumeration).next()?;
        let mut pairs = (0..found.items()).map(|item| 3 + 2 * item);
        pairs.find(|&pair| self.is_named(found.word(pair), name)).map(|pair| found.word(pair + 1))
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.named(kind::FUNCTION, name).next().is_some()
    }

    /// How many arguments a tracepoint passes, or `None` if the kernel lacks it.
    pub fn tracepoint_arguments(&self, name: &str) -> Option<usize> {
        let typedef = self.named(kind::TYPEDEF, &format!("btf_trace_{name}")).next()?;
        let pointer = self.resolve(typedef.size_or_target())?;
        // The first parameter is the tracepoint's own context.
        self.resolve(pointer.size_or_target())?.items().checked_sub(1)
    }

    fn named(&self, kind: u32, name: &str) -> impl Iterator<Item = Type<'a>> {
        let of_kind = self.types.iter().copied().filter(move |found| found.kind() == kind);
        of_kind.filter(move |found| self.is_named(found.word(0), name))
    }

    fn is_named(&self, offset: u32, name: &str) -> bool {
        let text = self.strings.get(offset as usize..).unwrap_or_default();
        text.starts_with(name.as_bytes())
            && CStr::from_bytes_until_nul(text).is_ok_and(|found| found.count_bytes() == name.len())
    }

    fn resolve(&self, mut id: u32) -> Option<Type<'a>> {
        for _ in 0..MAX_NESTING {
            let found = *self.types.get((id as usize).checked_sub(1)?)?;
            if !kind::ALIASES.contains(&found.kind()) {
                return Some(found);
            }
            id = found.size_or_target();
        }
        None
    }

    fn size(&self, of: Type, depth: usize) -> Option<u32> {
        match of.kind() {
            kind::POINTER => Some(POINTER_BYTES),
            kind::ARRAY => {
                self.size(self.resolve(of.word(3))?, depth.checked_sub(1)?)?.checked_mul(of.word(5))
            }
            _ => Some(of.size_or_target()),
        }
    }

    fn follow(&self, mut current: Type<'a>, path: &str) -> Option<Member> {
        let mut offset = 0u32;
        for step in path.split(['.', '[']) {
            let further;
            (further, current) = match step.strip_suffix(']') {
                Some(index) => self.element(current, index.parse().ok()?)?,
                None => self.member(current, step, MAX_NESTING)?,
            };
            offset = offset.checked_add(further)?;
        }
        Some(Member { offset, size: self.size(current, MAX_NESTING)? })
    }

    fn element(&self, array: Type, index: u32) -> Option<(u32, Type<'a>)> {
        let element = self.resolve((array.kind() == kind::ARRAY).then(|| array.word(3))?)?;
        Some((self.size(element, MAX_NESTING)?.checked_mul(index)?, element))
    }

    /// Looks inside anonymous members, as C does. A bit field has no byte offset and is not found.
    fn member(&self, parent: Type, name: &str, depth: usize) -> Option<(u32, Type<'a>)> {
        let count = [kind::STRUCT, kind::UNION].contains(&parent.kind()).then(|| parent.items())?;
        (1..=count).find_map(|item| {
            let [member_name, id, bits] = [0, 1, 2].map(|word| parent.word(3 * item + word));
            let offset = (bits >> 24 == 0 && bits % 8 == 0).then_some(bits / 8)?;
            if member_name != 0 {
                return self.is_named(member_name, name).then_some((offset, self.resolve(id)?));
            }
            let (inner, found) = self.member(self.resolve(id)?, name, depth.checked_sub(1)?)?;
            Some((offset + inner, found))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `struct task { int flags: 3; union { const int count[4]; }; }`
    fn sample() -> Vec<u8> {
        let strings = b"\0int\0task\0flags\0count\0";
        let types: &[&[u32]] = &[
            &[1, 1 << 24, 4, 32],
            &[0, 10 << 24, 1],
            &[0, 3 << 24, 0, 2, 1, 4],
            &[0, 5 << 24 | 1, 16, 16, 3, 0],
            &[5, 1 << 31 | 4 << 24 | 2, 24, 10, 1, 3 << 24, 0, 4, 64],
        ];
        let types = types.concat();
        let length = 4 * types.len() as u32;
        let header = [1 << 16 | u32::from(MAGIC), 24, 0, length, length, strings.len() as u32];
        [bytemuck::cast_slice(&header), bytemuck::cast_slice(&types), &strings[..]].concat()
    }

    #[test]
    fn finds_members_through_unions_qualifiers_and_arrays() {
        let bytes = sample();
        let btf = Btf::parse(&bytes).unwrap();
        let task = btf.structure("task");
        assert_eq!(task("count"), Some(Member { offset: 8, size: 16 }));
        assert_eq!(task("count[2]"), Some(Member { offset: 16, size: 4 }));
        assert_eq!([task("flags"), task("coun"), btf.structure("tas")("count")], [None; 3]);
    }

    #[test]
    fn damaged_input_never_panics_and_a_cut_is_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut bytes = sample();
            let at = random.usize(..bytes.len());
            assert!(Btf::parse(&bytes[..at]).is_err());
            bytes[at] = if random.bool() { random.u8(..8) } else { random.u8(..) };
            if let Ok(btf) = Btf::parse(&bytes) {
                btf.structure("task")("count[3]");
            }
        }
    }
}
