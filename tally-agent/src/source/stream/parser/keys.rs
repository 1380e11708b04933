//! Recognises keys. Lines repeat their order, so each key is first compared with the one that
//! followed its predecessor last time.

use foldhash::HashMap;
use wide::u8x16;

use crate::source::stream::scanner::Scanner;
use crate::source::stream::{Flaw, Label, Number};

/// Where a key's value goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    Type,
    Time,
    Argv,
    Delays,
    Label(Label),
    Number(Number),
    Unused,
}

/// A place in [`Keys`].
pub type KeyId = u8;
/// Stands for any key that was not learnt.
const NO_KEY: KeyId = 0;
/// Stands before the first key of a line.
pub const LINE_START: KeyId = 1;
/// Stands before the first key of an object inside it.
pub const NESTED_START: KeyId = 2;
const FIRST_LEARNT: usize = 3;

/// The keys met so far, each spelled with the punctuation around it, as in `,"pid":`.
pub struct Keys {
    known: Box<[Known; 256]>,
    ids: HashMap<Box<str>, KeyId>,
}

#[derive(Clone, Copy)]
struct Known {
    spelling: [u8x16; 2],
    length: u8,
    slot: Slot,
    successor: KeyId,
}

impl Default for Keys {
    fn default() -> Self {
        // No 32 bytes match a length of 33.
        let (spelling, length) = ([u8x16::splat(0); 2], 33);
        let unknown = Known { spelling, length, slot: Slot::Unused, successor: NO_KEY };
        Self { known: Box::new([unknown; _]), ids: HashMap::default() }
    }
}

impl Keys {
    /// Passes `opener` (a brace or a comma) and a key, up to its value. `None` ends the object.
    #[inline(always)]
    pub fn next(
        &mut self,
        scanner: &mut Scanner,
        opener: u8,
        last: &mut KeyId,
    ) -> Result<Option<Slot>, Flaw> {
        let id = self.known[usize::from(*last)].successor;
        let guess = &self.known[usize::from(id)];
        let [front, back]: [u8x16; 2] = bytemuck::cast(scanner.window::<32>());
        let same = front.simd_eq(guess.spelling[0]).to_bitmask()
            | back.simd_eq(guess.spelling[1]).to_bitmask() << 16;
        if same.trailing_ones() >= guess.length.into() && scanner.peek() == opener {
            scanner.at += usize::from(guess.length);
            *last = id;
            return Ok(Some(guess.slot));
        }

        let start = scanner.at;
        let opened = scanner.eat(opener);
        if opened == (opener == b'{') && scanner.eat(b'}') {
            return Ok(None);
        }
        if !opened {
            return Err(scanner.flaw());
        }
        scanner.expect(b'"')?;
        let name_start = scanner.at;
        scanner.rest_of_string()?;
        let name = scanner.unquoted_since(name_start);
        scanner.expect(b':')?;
        scanner.token();
        let (id, slot) = self.learn(scanner.since(start), name);
        self.known[usize::from(*last)].successor = id;
        *last = id;
        Ok(Some(slot))
    }

    fn learn(&mut self, spelling: &str, name: &str) -> (KeyId, Slot) {
        if let Some(&id) = self.ids.get(spelling) {
            return (id, self.known[usize::from(id)].slot);
        }
        let slot = Slot::named(name);
        let mut padded = [0; 32];
        let room = padded
            .get_mut(..spelling.len())
            .zip(KeyId::try_from(FIRST_LEARNT + self.ids.len()).ok());
        let Some((bytes, id)) = room else { return (NO_KEY, slot) };
        bytes.copy_from_slice(spelling.as_bytes());
        let length = spelling.len() as u8;
        self.known[usize::from(id)] =
            Known { spelling: bytemuck::cast(padded), length, slot, successor: NO_KEY };
        self.ids.insert(spelling.into(), id);
        (id, slot)
    }
}

impl Slot {
    fn named(name: &str) -> Self {
        let label = Label::ALL.iter().find(|field| field.name() == name);
        let number = Number::ALL.iter().find(|field| field.name() == name);
        match (name, label, number) {
            ("type", ..) => Self::Type,
            ("time", ..) => Self::Time,
            ("argv", ..) => Self::Argv,
            ("delays", ..) => Self::Delays,
            (_, Some(&field), _) => Self::Label(field),
            (_, _, Some(&field)) => Self::Number(field),
            _ => Self::Unused,
        }
    }
}
