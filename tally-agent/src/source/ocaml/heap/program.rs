//! Finds the runtime's tables of roots through the symbols of the program file.

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use object::elf::{FileHeader64, SHT_DYNSYM, SHT_SYMTAB, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{NativeEndian, ReadCache, StringTable};
use procfs::process::Process;

use crate::event::Text;

/// Several times the symbol table of the largest programs.
const MAX_TABLE_BYTES: u64 = 512 << 20;
const MAX_NAME_BYTES: usize = 512;
/// A program has a few dozen sections; a header can claim billions.
const MAX_SECTIONS: usize = 1 << 16;
const C_ROOT_LISTS: [&str; 3] =
    ["caml_global_roots", "caml_global_roots_young", "caml_global_roots_old"];

/// Addresses in the running program.
#[derive(Clone, Default)]
pub struct Program {
    /// The list of every linked module's list of root blocks.
    pub globals: u64,
    /// The module that each list of root blocks belongs to.
    pub modules: HashMap<u64, Text>,
    pub c_root_lists: Vec<u64>,
    /// The list of modules loaded by Dynlink. A stripped program lacks the symbol.
    pub dynlink_globals: Option<u64>,
    /// Not 0 while the world is stopped. A stripped program lacks the symbol.
    pub stw_leader: Option<u64>,
}

impl Program {
    pub fn inspect(pid: i32) -> Result<Self> {
        let process = Process::new(pid).ok().with_context(|| format!("no process {pid}"))?;
        let file = File::open(format!("/proc/{pid}/exe"))
            .with_context(|| format!("cannot open the program of process {pid}"))?;
        let entry = *process.auxv()?.get(&libc::AT_ENTRY).context("the process has ended")?;
        let mut program = Self::default();
        let (mut is_bytecode, mut is_ocaml_5) = (false, false);
        each_symbol(file, entry, |name, address| match name {
            "caml_globals" => program.globals = address,
            "caml_dyn_globals" => program.dynlink_globals = Some(address),
            "stw_leader" => program.stw_leader = Some(address),
            "caml_global_data" => is_bytecode = true,
            "caml_global_heap_state" => is_ocaml_5 = true,
            _ if C_ROOT_LISTS.contains(&name) => program.c_root_lists.push(address),
            _ => program.modules.extend(module_of(name).map(|module| (address, module.into()))),
        })
        .with_context(|| format!("cannot read the symbols of process {pid}"))?;
        if program.globals == 0 && is_bytecode {
            bail!("process {pid} runs OCaml bytecode; only native programs can be walked");
        }
        ensure!(program.globals != 0, "process {pid} is not a native OCaml program with symbols");
        ensure!(is_ocaml_5, "process {pid} was built with an OCaml older than 5.0");
        Ok(program)
    }
}

/// The separator in `camlList.gc_roots` varies with the version and platform.
fn module_of(symbol: &str) -> Option<&str> {
    let unit = symbol.strip_prefix("caml")?.strip_suffix("gc_roots")?;
    unit.strip_suffix(['.', '$']).or_else(|| unit.strip_suffix("__"))
}

/// Visits the defined symbols, or the exported ones if the file is stripped. `entry` is where the
/// file's entry point lies in memory.
fn each_symbol(file: File, entry: u64, mut visit: impl FnMut(&str, u64)) -> Result<()> {
    let (data, endian) = (&ReadCache::new(file), NativeEndian);
    let header = FileHeader64::<NativeEndian>::parse(data)?;
    ensure!(header.shnum(endian, data)? <= MAX_SECTIONS, "it has too many sections");
    let sections = header.section_headers(endian, data)?;
    let of_type = |kind| sections.iter().find(|section| section.sh_type(endian) == kind);
    let Some(symbols) = of_type(SHT_SYMTAB).or_else(|| of_type(SHT_DYNSYM)) else { return Ok(()) };
    let names = sections.get(symbols.sh_link(endian) as usize).context("they have no names")?;
    let size = symbols.sh_size(endian).max(names.sh_size(endian));
    ensure!(size <= MAX_TABLE_BYTES, "the table is larger than {MAX_TABLE_BYTES} bytes");

    let names = names.data(endian, data)?;
    let load_bias = entry.wrapping_sub(header.e_entry(endian));
    for symbol in symbols.data_as_array::<Sym64<NativeEndian>, _>(endian, data)? {
        let start = symbol.st_name(endian);
        let end = names.len().min(start as usize + MAX_NAME_BYTES);
        let name = StringTable::new(names, 0, end as u64).get(start).map(str::from_utf8);
        if let (Ok(Ok(name)), false) = (name, symbol.is_undefined(endian)) {
            visit(name, symbol.st_value(endian).wrapping_add(load_bias));
        }
    }
    Ok(())
}
