//! Loads an ELF object into executable memory.
//!
//! The image holds the object's code and constants, and then a stub for each import, which jumps
//! to a function that may be too far away for a call. A kernel has no variables outside its
//! stack, so nothing in the image stays writable.

use std::collections::HashMap;

use memmap2::{Mmap, MmapMut};
use object::elf::{SHF_ALLOC, SHF_WRITE};
use object::read::elf::{ElfFile64, ElfSection64, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SymbolIndex,
};

use super::{imports, relocations};
use crate::error::Error;
use crate::process::STACK_BYTES;

type File<'a> = ElfFile64<'a, LittleEndian>;
type Problem = Box<dyn std::error::Error>;

pub(super) struct Image {
    memory: Mmap,
    /// The offsets of the functions that the object exports.
    exports: HashMap<String, usize>,
    /// The frames of all its functions together, which no chain of calls can exceed.
    pub stack_bytes: usize,
    pub has_barrier: bool,
}

/// Where each part goes, in bytes from the start of the image.
#[derive(Default)]
struct Layout {
    sections: HashMap<SectionIndex, usize>,
    /// Each stub, and the address that it jumps to.
    stubs: HashMap<SymbolIndex, (usize, usize)>,
    size: usize,
}

impl Image {
    pub fn load(bytes: &[u8]) -> Result<Self, Error> {
        let file = File::parse(bytes).map_err(unusable)?;
        let layout = Layout::of(&file).map_err(unusable)?;
        let refused =
            |error| Error::Device(format!("the system gives no memory for code: {error}"));
        let mut memory = MmapMut::map_anon(layout.size.max(1)).map_err(refused)?;
        layout.fill(&file, &mut memory).map_err(unusable)?;
        let memory = memory.make_exec().map_err(refused)?;
        let code = memory.as_ptr_range();
        // SAFETY: the range is mapped.
        unsafe { clear_cache::clear_cache(code.start, code.end) };

        let exports = file.symbols().filter(|it| it.is_global() && it.is_definition());
        let exports = exports.filter_map(|it| {
            Some((it.name().ok()?.to_owned(), layout.offset(&file, it.index()).ok()?))
        });
        let stack_bytes = stack_bytes(&file).map_err(unusable)?;
        if stack_bytes > STACK_BYTES / 8 * 7 {
            let need = format!("the kernel's local arrays need {stack_bytes} bytes of stack");
            return Err(Error::OutOfMemory(need));
        }
        let has_barrier = file.symbol_by_name(imports::BARRIER).is_some();
        Ok(Self { exports: exports.collect(), memory, stack_bytes, has_barrier })
    }

    pub fn address(&self, export: &str) -> Result<*const u8, Error> {
        let offset =
            self.exports.get(export).ok_or_else(|| unusable(format!("it lacks {export}")))?;
        Ok(self.memory.as_ptr().wrapping_add(*offset))
    }
}

fn unusable(problem: impl ToString) -> Error {
    let log = problem.to_string();
    Error::Build {
        summary: format!("the compiler's output cannot be loaded: {log}"),
        log,
        line: None,
    }
}

fn has_flag(section: &ElfSection64<LittleEndian>, flag: u64) -> bool {
    section.elf_section_header().sh_flags(LittleEndian).0 & flag != 0
}

impl Layout {
    fn of(file: &File) -> Result<Self, Problem> {
        if file.architecture() != relocations::ARCHITECTURE {
            return Err(format!("it is for {:?}", file.architecture()).into());
        }
        let mut layout = Self::default();
        for section in file.sections().filter(|section| has_flag(section, SHF_ALLOC.0)) {
            // Tables of addresses count as writable, but only for the sake of relocation.
            let name = section.name()?;
            if has_flag(&section, SHF_WRITE.0)
                && section.size() > 0
                && !name.starts_with(".data.rel.ro")
            {
                return Err(format!("it has variables in {name}").into());
            }
            let offset = layout.reserve(section.size() as usize, section.align() as usize);
            layout.sections.insert(section.index(), offset);
        }
        for symbol in file.symbols().filter(ObjectSymbol::is_undefined) {
            let name = symbol.name()?;
            let address = imports::address(name).ok_or_else(|| format!("it calls {name}"))?;
            let offset = layout.reserve(relocations::STUB_BYTES, relocations::STUB_BYTES);
            layout.stubs.insert(symbol.index(), (offset, address));
        }
        Ok(layout)
    }

    fn reserve(&mut self, bytes: usize, alignment: usize) -> usize {
        let offset = self.size.next_multiple_of(alignment.max(1));
        self.size = offset + bytes;
        offset
    }

    fn offset(&self, file: &File, index: SymbolIndex) -> Result<usize, Problem> {
        if let Some(&(stub, _)) = self.stubs.get(&index) {
            return Ok(stub);
        }
        let symbol = file.symbol_by_index(index)?;
        let section = symbol.section_index().and_then(|section| self.sections.get(&section));
        Ok(section.ok_or("a symbol is in no loaded section")? + symbol.address() as usize)
    }

    fn fill(&self, file: &File, image: &mut [u8]) -> Result<(), Problem> {
        let base = image.as_ptr().addr();
        for &(offset, address) in self.stubs.values() {
            image[offset..][..relocations::STUB_BYTES].copy_from_slice(&relocations::stub(address));
        }
        for (&index, &start) in &self.sections {
            let section = file.section_by_index(index)?;
            let bytes = &mut image[start..][..section.data()?.len()];
            bytes.copy_from_slice(section.data()?);
            for (offset, relocation) in section.relocations() {
                let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) =
                    (relocation.flags(), relocation.target())
                else {
                    return Err("a relocation names no symbol".into());
                };
                let target = (base + self.offset(file, symbol)?) as i64 + relocation.addend();
                let place = (base + start) as i64 + offset as i64;
                (bytes.get_mut(offset as usize..))
                    .and_then(|field| relocations::apply(r_type, field, place, target))
                    .ok_or_else(|| format!("it has a relocation of type {r_type:?}"))?;
            }
        }
        Ok(())
    }
}

/// Each record of `.stack_sizes` is a function's address, then the size of its frame in LEB128.
fn stack_bytes(file: &File) -> Result<usize, Problem> {
    let mut total = 0;
    for section in file.sections().filter(|section| section.name() == Ok(".stack_sizes")) {
        let mut records = object::Bytes(section.data()?);
        while records.skip(8).is_ok() {
            total += records.read_uleb128().map_err(|()| "a frame has no size")? as usize;
        }
    }
    Ok(total)
}
