//! Writes a loadable gfx1250 code object with one kernel, laid out as `ld.lld` would.

use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use rjcheck_semantics::descriptor::{self, VGPR_GRANULE};
use rjcheck_semantics::hwreg::{DENORM_16, DENORM_32, FP16_OVFL};
use rmpv::Value;

const PAGE: u64 = 0x1000;
/// gfx1250, with XNACK and SRAM ECC left open.
const FLAGS: u32 = 0x549;
/// Code object version 6.
const ABI_VERSION: u8 = 4;
const OS_ABI_HSA: elf::OsAbi = elf::OsAbi(64);
const NT_AMDGPU_METADATA: u32 = 32;
const S_CODE_END: u32 = 0xbf9f_0000;
/// Instruction prefetch reads up to three cache lines past the code.
const GUARD_WORDS: usize = 96;
const LINE_WORDS: usize = 32;
const DESCRIPTOR_SIZE: u64 = descriptor::SIZE as u64;
const LDS_BYTES: u32 = 320 << 10;
const POINTER_BYTES: u32 = 8;
const DYNAMIC_ENTRIES: usize = 6;

/// The float mode that a kernel's descriptor selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatMode {
    /// What compilers select: denormals kept, and f16 overflows to infinity.
    Default,
    /// Denormals flushed at every width, and FP16_OVFL set.
    Flushing,
}

/// A kernel whose one argument is a pointer, reached through `s[0:1]`.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    pub words: Vec<u32>,
    pub vgprs: u16,
    pub sgprs: u16,
    pub float_mode: FloatMode,
}

/// What a kernel asks of its launch.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// The float fields of MODE, in their places.
    pub mode: u32,
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    /// How many arguments it takes, which are all pointers.
    pub pointers: u32,
}

impl Kernel {
    fn descriptor(&self, needs: Needs, entry_offset: u64) -> descriptor::Bytes {
        let mut bytes = [0; descriptor::SIZE];
        for (field, value) in [
            (descriptor::GROUP_SIZE, needs.lds_bytes),
            (descriptor::PRIVATE_SIZE, needs.scratch_bytes),
            (descriptor::PRIVATE_ENABLED, u32::from(needs.scratch_bytes > 0)),
            (descriptor::KERNARG_SIZE, needs.pointers * POINTER_BYTES),
            (descriptor::VGPR_GRANULES, u32::from(self.vgprs.max(1).div_ceil(VGPR_GRANULE) - 1)),
            (descriptor::FLOAT_MODE, needs.mode),
            (descriptor::FP16_OVERFLOW, needs.mode >> FP16_OVFL.offset),
            (descriptor::MEMORY_ORDERED, 1),
            (descriptor::FORWARD_PROGRESS, 1),
            (descriptor::USER_SGPR_COUNT, 2),
            (descriptor::KERNARG_POINTER, 1),
            (descriptor::WAVE32, 1),
        ] {
            field.set(&mut bytes, value.into());
        }
        descriptor::ENTRY_OFFSET.set(&mut bytes, entry_offset);
        bytes
    }

    fn note(&self, needs: Needs) -> Vec<u8> {
        fn map<const N: usize>(fields: [(&str, Value); N]) -> Value {
            Value::Map(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
        }
        let argument = |index: u32| {
            map([
                (".address_space", "global".into()),
                (".offset", (index * POINTER_BYTES).into()),
                (".size", POINTER_BYTES.into()),
                (".value_kind", "global_buffer".into()),
            ])
        };
        let kernel = map([
            (".args", Value::Array((0..needs.pointers).map(argument).collect())),
            (".group_segment_fixed_size", needs.lds_bytes.into()),
            (".kernarg_segment_align", 8.into()),
            (".kernarg_segment_size", (needs.pointers * POINTER_BYTES).into()),
            (".max_flat_workgroup_size", 32.into()),
            (".name", self.name.as_str().into()),
            (".private_segment_fixed_size", needs.scratch_bytes.into()),
            (".sgpr_count", self.sgprs.into()),
            (".symbol", format!("{}.kd", self.name).into()),
            (".uses_dynamic_stack", false.into()),
            (".vgpr_count", self.vgprs.into()),
            (".wavefront_size", 32.into()),
        ]);
        let document = map([
            ("amdhsa.kernels", Value::Array(vec![kernel])),
            ("amdhsa.target", "amdgcn-amd-amdhsa--gfx1250".into()),
            ("amdhsa.version", Value::Array(vec![1.into(), 2.into()])),
        ]);
        let mut body = Vec::new();
        rmpv::encode::write_value(&mut body, &document).expect("a vector takes any write");
        let header = [7, body.len() as u32, NT_AMDGPU_METADATA].map(u32::to_le_bytes);
        body.resize(body.len().next_multiple_of(4), 0);
        [header.as_flattened(), b"AMDGPU\0\0", &body].concat()
    }

    pub fn to_elf(&self) -> Vec<u8> {
        let mode = match self.float_mode {
            FloatMode::Default => DENORM_32.mask() | DENORM_16.mask(),
            FloatMode::Flushing => FP16_OVFL.mask(),
        };
        self.to_elf_with(Needs { mode, lds_bytes: LDS_BYTES, scratch_bytes: 0, pointers: 1 })
    }

    /// `needs` takes the place of the float mode and the one argument.
    pub(crate) fn to_elf_with(&self, needs: Needs) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(needs, &mut bytes).expect("the layout is fixed, and names hold no NUL");
        bytes
    }

    /// Every address equals its file offset.
    fn write(&self, needs: Needs, bytes: &mut Vec<u8>) -> object::write::Result<()> {
        let mut code = self.words.clone();
        code.resize(code.len().next_multiple_of(LINE_WORDS) + GUARD_WORDS, S_CODE_END);
        let code: Vec<u8> = code.into_iter().flat_map(u32::to_le_bytes).collect();
        let (note, descriptor_name) = (self.note(needs), format!("{}.kd", self.name));
        let names = [self.name.as_bytes(), descriptor_name.as_bytes()];

        let mut w = Writer::new(Endianness::Little, true, bytes);
        w.reserve_file_header();
        w.reserve_program_headers(5);
        let section_names = [".note", ".rodata", ".text"].map(|n| w.add_section_name(n.as_bytes()));
        w.reserve_null_section_index();
        w.reserve_section_index();
        w.reserve_dynsym_section_index();
        w.reserve_hash_section_index();
        w.reserve_dynstr_section_index();
        let (rodata_index, text_index) = (w.reserve_section_index(), w.reserve_section_index());
        w.reserve_dynamic_section_index();
        w.reserve_symtab_section_index();
        w.reserve_strtab_section_index();
        w.reserve_shstrtab_section_index();
        let strings = names.map(|name| (w.add_dynamic_string(name), w.add_string(name)));
        w.reserve_null_dynamic_symbol_index();
        w.reserve_null_symbol_index();
        for section in [text_index, rodata_index] {
            w.reserve_dynamic_symbol_index();
            w.reserve_symbol_index(Some(section));
        }
        let (note_size, text_size) = (note.len() as u64, code.len() as u64);
        let note_at = w.reserve(note_size, 4);
        let (dynsym, hash, dynstr) =
            (w.reserve_dynsym(), w.reserve_hash(1, 3), w.reserve_dynstr()?);
        let (rodata, text) =
            (w.reserve(DESCRIPTOR_SIZE, descriptor::ALIGNMENT), w.reserve(text_size, PAGE));
        w.reserve(0, PAGE);
        let dynamic = w.reserve_dynamic(DYNAMIC_ENTRIES);
        let dynamic_size = w.reserved_len() - dynamic;
        w.reserve_symtab();
        w.reserve_strtab()?;
        w.reserve_shstrtab()?;
        w.reserve_section_headers();

        w.write_file_header(&FileHeader {
            os_abi: OS_ABI_HSA,
            abi_version: ABI_VERSION,
            e_type: elf::ET_DYN,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(FLAGS),
        })?;
        w.write_align_program_headers();
        for (p_type, p_flags, at, size, p_align) in [
            (elf::PT_LOAD, elf::PF_R, 0, rodata + DESCRIPTOR_SIZE, PAGE),
            (elf::PT_LOAD, elf::PF_R | elf::PF_X, text, text_size, PAGE),
            (elf::PT_LOAD, elf::PF_R | elf::PF_W, dynamic, dynamic_size, PAGE),
            (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, dynamic, dynamic_size, 8),
            (elf::PT_NOTE, elf::PF_R, note_at, note_size, 4),
        ] {
            w.write_program_header(&ProgramHeader {
                p_type,
                p_flags,
                p_offset: at,
                p_vaddr: at,
                p_paddr: at,
                p_filesz: size,
                p_memsz: size,
                p_align,
            });
        }
        let symbols = [
            (text_index, elf::STT_FUNC, text, 4 * self.words.len() as u64),
            (rodata_index, elf::STT_OBJECT, rodata, DESCRIPTOR_SIZE),
        ];
        let symbol = |index: usize, st_name: u32| {
            let (section, kind, st_value, st_size) = symbols[index];
            Sym {
                section: Some(section.0),
                st_name,
                st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, kind),
                st_other: elf::STV_PROTECTED.into(),
                st_shndx: elf::SHN_UNDEF,
                st_value,
                st_size,
            }
        };
        w.pad_until(note_at);
        w.write(&note);
        w.write_null_dynamic_symbol();
        for (index, (name, _)) in strings.into_iter().enumerate() {
            w.write_dynamic_symbol(&symbol(index, w.dynamic_string_offset(Some(name))));
        }
        w.write_hash(1, 3, |index| Some(elf::hash(names[index.checked_sub(1)? as usize])));
        w.write_dynstr();
        w.pad_until(rodata);
        w.write(&self.descriptor(needs, text - rodata));
        w.pad_until(text);
        w.write(&code);
        w.pad_until(dynamic);
        let entries: [_; DYNAMIC_ENTRIES] = [
            (elf::DT_SYMTAB, dynsym),
            (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>() as u64),
            (elf::DT_STRTAB, dynstr),
            (elf::DT_STRSZ, w.dynstr_len().into()),
            (elf::DT_HASH, hash),
            (elf::DT_NULL, 0),
        ];
        for (tag, value) in entries {
            w.write_dynamic(tag, value)?;
        }
        w.write_null_symbol();
        for (index, (_, name)) in strings.into_iter().enumerate() {
            w.write_symbol(&symbol(index, w.string_offset(Some(name))));
        }
        w.write_strtab();
        w.write_shstrtab();

        let [note_name, rodata_name, text_name] =
            section_names.map(|name| w.section_name_offset(Some(name)));
        let section = |sh_name, sh_type, sh_flags, at, sh_size, sh_addralign| SectionHeader {
            sh_name,
            sh_type,
            sh_flags,
            sh_addr: at,
            sh_offset: at,
            sh_size,
            sh_link: 0,
            sh_info: 0,
            sh_addralign,
            sh_entsize: 0,
        };
        let (data, executable) = (elf::SHF_ALLOC, elf::SHF_ALLOC | elf::SHF_EXECINSTR);
        w.write_null_section_header();
        w.write_section_header(&section(note_name, elf::SHT_NOTE, data, note_at, note_size, 4));
        w.write_dynsym_section_header(dynsym, 1);
        w.write_hash_section_header(hash);
        w.write_dynstr_section_header(dynstr);
        w.write_section_header(&section(
            rodata_name,
            elf::SHT_PROGBITS,
            data,
            rodata,
            DESCRIPTOR_SIZE,
            descriptor::ALIGNMENT,
        ));
        let text = section(
            text_name,
            elf::SHT_PROGBITS,
            executable,
            text,
            text_size,
            descriptor::ENTRY_ALIGNMENT,
        );
        w.write_section_header(&text);
        w.write_dynamic_section_header(dynamic);
        w.write_symtab_section_header(1);
        w.write_strtab_section_header();
        w.write_shstrtab_section_header();
        Ok(())
    }
}
