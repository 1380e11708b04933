//! Reads the runtime's tables of global roots.

use anyhow::{Context, Result};

use super::memory::Memory;
use super::program::Program;
use super::walk::Header;
use crate::event::Text;

/// The most table entries of all kinds. A list that runs in a circle ends here.
const MAX_ENTRIES: usize = 4_000_000;

/// Adjacent words, each of which holds a value.
#[derive(Clone, Copy)]
pub struct Fields {
    pub address: u64,
    pub count: u64,
}

/// The roots of one module, or of one other kind.
pub struct Group {
    pub name: Text,
    pub roots: Vec<Fields>,
}

/// Returns the modules in link order, so that a value is charged to the module that made it
/// rather than to one that uses it. Dynlink modules and C roots follow.
pub fn find(memory: &mut impl Memory, program: &Program) -> Result<Vec<Group>> {
    let groups = Tables { memory, entries_left: MAX_ENTRIES }.groups(program);
    groups.with_context(|| {
        format!("the tables of roots are corrupt, or have more than {MAX_ENTRIES} entries")
    })
}

struct Tables<'a, M> {
    memory: &'a mut M,
    entries_left: usize,
}

impl<M: Memory> Tables<'_, M> {
    fn groups(&mut self, program: &Program) -> Option<Vec<Group>> {
        let mut groups = Vec::new();
        for (index, module) in self.array(program.globals)?.into_iter().enumerate() {
            let name = program.modules.get(&module).cloned();
            let name = name.unwrap_or_else(|| format!("(module {index})").into());
            groups.push(Group { name, roots: self.module(module)? });
        }

        let mut roots = Vec::new();
        if let Some(list) = program.dynlink_globals {
            for link in self.list(list, 1)? {
                let module = self.field(link, 0)?;
                roots.extend(self.module(module)?);
            }
        }
        if !roots.is_empty() {
            groups.push(Group { name: "(Dynlink)".into(), roots });
        }

        let mut roots = Vec::new();
        for &list in &program.c_root_lists {
            // A skip list's cell is the root's address, an unused word and the next cell.
            for cell in self.list(list, 2)? {
                let address = self.field(cell, 0)?;
                // C code may register a variable before it stores a value there.
                if self.field(address, 0) != Some(0) {
                    roots.push(Fields { address, count: 1 });
                }
            }
        }
        groups.push(Group { name: "(C roots)".into(), roots });
        Some(groups)
    }

    /// A module's roots are the fields of its static blocks.
    fn module(&mut self, blocks: u64) -> Option<Vec<Fields>> {
        let blocks = self.array(blocks)?.into_iter();
        let fields = |address: u64| {
            let header = Header(self.memory.word(address.wrapping_sub(8))?);
            Some(Fields { address, count: header.size() })
        };
        blocks.map(fields).collect()
    }

    /// The words before the first 0.
    fn array(&mut self, address: u64) -> Option<Vec<u64>> {
        let words = (0..).map(|index| self.entry(address, index));
        words.take_while(|&word| word != Some(0)).collect()
    }

    /// The cells of the linked list whose first is pointed to from `head`.
    fn list(&mut self, head: u64, next_field: u64) -> Option<Vec<u64>> {
        let (mut cells, mut cell) = (Vec::new(), self.field(head, 0)?);
        while cell != 0 {
            cells.push(cell);
            cell = self.entry(cell, next_field)?;
        }
        Some(cells)
    }

    fn entry(&mut self, address: u64, index: u64) -> Option<u64> {
        self.entries_left = self.entries_left.checked_sub(1)?;
        self.field(address, index)
    }

    fn field(&mut self, address: u64, index: u64) -> Option<u64> {
        self.memory.word(address.checked_add(8 * index)?)
    }
}
