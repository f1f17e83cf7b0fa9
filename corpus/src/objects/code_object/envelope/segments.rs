//! Program headers. A physical address means nothing to a loader of shared objects.

use object::read::elf::{ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf};

use super::{Part, Reader, Section, Segment, digest, is_loaded};

/// What a segment may have beyond its sections and its alignment.
const PAGE: u64 = 4096;
/// A loader allocates all the segments as one block.
const LARGEST_SPAN: u64 = 1 << 32;

fn end(segment: &Segment) -> u64 {
    segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE))
}

pub(super) fn holds(segment: &Segment, section: &Section) -> bool {
    let (start, size) = (section.sh_addr(LE), section.sh_size(LE));
    segment.p_type(LE) == elf::PT_LOAD
        && segment.p_vaddr(LE) <= start
        && start.checked_add(size).is_some_and(|stop| stop <= end(segment))
}

impl Reader<'_, '_> {
    pub(super) fn segments(&mut self) {
        let (mut loaded_to, mut dynamic) = (0, Vec::new());
        for segment in self.file.elf_program_headers() {
            match segment.p_type(LE) {
                elf::PT_LOAD => {
                    if segment.p_vaddr(LE) < loaded_to {
                        self.fatal("loadable segments overlap or are out of order");
                    }
                    loaded_to = end(segment);
                    self.loadable(segment);
                }
                elf::PT_DYNAMIC => {
                    dynamic.push((segment.p_vaddr(LE), Some(segment.file_range(LE))))
                }
                // `notes` reads these.
                elf::PT_NOTE => {}
                // These serve a host's dynamic linker and unwinder.
                elf::PT_NULL
                | elf::PT_PHDR
                | elf::PT_GNU_STACK
                | elf::PT_GNU_RELRO
                | elf::PT_GNU_EH_FRAME => {}
                kind => {
                    let contents = digest(segment.data(LE, self.file.data()).unwrap_or_default());
                    let (flags, size) = (segment.p_flags(LE).0, segment.p_memsz(LE));
                    let value = format!("flags {flags:#x}, size {size}, {contents}");
                    self.field(Part::Segment, format!("type {:#x}", kind.0), value);
                }
            }
        }
        if loaded_to > LARGEST_SPAN {
            self.doubtful("the segments span more than 4 GiB");
        }
        let section = self.section_of_type(elf::SHT_DYNAMIC);
        if dynamic != section.map(|s| (s.sh_addr(LE), s.file_range(LE))).as_slice() {
            self.doubtful("the dynamic segment is not the dynamic section");
        }
    }

    fn loadable(&mut self, segment: &Segment) {
        if segment.data(LE, self.file.data()).is_err() {
            self.fatal("a loadable segment runs past the end of the file");
        }
        if segment.p_filesz(LE) > segment.p_memsz(LE) {
            self.fatal("a loadable segment stores more bytes than it loads");
        }
        let alignment = segment.p_align(LE).max(1);
        let skew = segment.p_vaddr(LE).wrapping_sub(segment.p_offset(LE));
        if !alignment.is_power_of_two() || !skew.is_multiple_of(alignment) {
            self.doubtful("a loadable segment lacks the alignment that it declares");
        }
        let sections = self.file.elf_section_table().iter();
        let held = sections.filter(|section| is_loaded(section) && holds(segment, section));
        let used = held.map(|section| section.sh_addr(LE) + section.sh_size(LE)).max();
        if end(segment) - used.unwrap_or(segment.p_vaddr(LE)) > alignment.max(PAGE) {
            self.doubtful("a loadable segment is far larger than its sections");
        }
    }
}
