//! The symbolic notations of immediates: their names, and how LLVM prints each.

use std::fmt::{self, Formatter};

use super::row::Row;

/// How assembly writes an immediate operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// Decimal up to 64, else hexadecimal.
    Small,
    /// As `Small`, but also decimal from -16.
    Barrier,
    Hex,
    SignedHex,
    /// Decimal, and left out when 0.
    Optional,
    Label,
    Hwreg,
    Sendmsg,
    Depctr,
    Delay,
    Version,
}

/// Names with their values. The first name of a value is the one printed.
pub type Names = &'static [(&'static str, u32)];

fn name_of(names: Names, value: u32) -> Option<&'static str> {
    names.iter().find(|entry| entry.1 == value).map(|entry| entry.0)
}

pub mod hwreg {
    pub const MODE: u32 = 1;
    pub const STATUS: u32 = 2;
    pub const STATE_PRIV: u32 = 4;

    pub fn id(simm16: u32) -> u32 {
        simm16 & 63
    }

    pub const NAMES: super::Names = &[
        ("HW_REG_WAVE_MODE", MODE),
        ("HW_REG_WAVE_STATUS", STATUS),
        ("HW_REG_WAVE_STATE_PRIV", STATE_PRIV),
        ("HW_REG_WAVE_GPR_ALLOC", 5),
        ("HW_REG_WAVE_LDS_ALLOC", 6),
        ("HW_REG_IB_STS", 7),
        ("HW_REG_PERF_SNAPSHOT_DATA", 10),
        ("HW_REG_PERF_SNAPSHOT_PC_LO", 11),
        ("HW_REG_PERF_SNAPSHOT_PC_HI", 12),
        ("HW_REG_PERF_SNAPSHOT_DATA1", 15),
        ("HW_REG_PERF_SNAPSHOT_DATA2", 16),
        ("HW_REG_WAVE_EXCP_FLAG_PRIV", 17),
        ("HW_REG_WAVE_EXCP_FLAG_USER", 18),
        ("HW_REG_WAVE_TRAP_CTRL", 19),
        ("HW_REG_WAVE_SCRATCH_BASE_LO", 20),
        ("HW_REG_WAVE_SCRATCH_BASE_HI", 21),
        ("HW_REG_WAVE_HW_ID1", 23),
        ("HW_REG_WAVE_HW_ID2", 24),
        ("HW_REG_WAVE_SCHED_MODE", 26),
        ("HW_REG_IB_STS2", 28),
        ("HW_REG_SHADER_CYCLES_LO", 29),
        ("HW_REG_SHADER_CYCLES_HI", 30),
        ("HW_REG_WAVE_DVGPR_ALLOC_LO", 31),
        ("HW_REG_WAVE_DVGPR_ALLOC_HI", 32),
        ("HW_REG_XNACK_STATE_PRIV", 33),
        ("HW_REG_XNACK_MASK", 34),
    ];
}

pub const MSG_DEALLOC_VGPRS: u32 = 3;

/// Whether tables 18 and 19 give this message nothing in M0. One that they lack may have a payload.
pub fn lacks_payload(message: u32) -> bool {
    matches!(message, MSG_DEALLOC_VGPRS | 0x80..=0x83 | 0x85 | 0x87 | 0x88)
}

pub const MESSAGES: Names = &[
    ("MSG_INTERRUPT", 1),
    ("MSG_HS_TESSFACTOR", 2),
    ("MSG_DEALLOC_VGPRS", MSG_DEALLOC_VGPRS),
    ("MSG_GS_ALLOC_REQ", 9),
    ("MSG_SAVEWAVE_HAS_TDM", 10),
    ("MSG_RTN_GET_DOORBELL", 128),
    ("MSG_RTN_GET_DDID", 129),
    ("MSG_RTN_GET_TMA", 130),
    ("MSG_RTN_GET_REALTIME", 131),
    ("MSG_RTN_SAVE_WAVE", 132),
    ("MSG_RTN_GET_TBA", 133),
    ("MSG_RTN_GET_TBA_TO_PC", 134),
    ("MSG_RTN_GET_SE_AID_ID", 135),
    ("MSG_RTN_GET_CLUSTER_BARRIER_STATE", 136),
];

pub const VERSIONS: Names = &[
    ("UC_VERSION_GFX7", 0),
    ("UC_VERSION_GFX10", 4),
    ("UC_VERSION_GFX11", 6),
    ("UC_VERSION_GFX12", 9),
    ("UC_VERSION_W64_BIT", 0x2000),
    ("UC_VERSION_W32_BIT", 0x4000),
    ("UC_VERSION_MDP_BIT", 0x8000),
];

/// A part of an immediate that assembly writes as `name(value)`.
pub struct Subfield {
    pub name: &'static str,
    pub shift: u32,
    pub max: u32,
    /// The names of its values, if it has any.
    pub values: &'static [&'static str],
}

const fn counter(name: &'static str, shift: u32, max: u32) -> Subfield {
    Subfield { name, shift, max, values: &[] }
}

/// The `s_wait_alu` immediate that waits for nothing.
pub const NO_WAIT: u32 = 0xff9f;

pub const DEPCTR: &[Subfield] = &[
    counter("depctr_hold_cnt", 7, 1),
    counter("depctr_sa_sdst", 0, 1),
    counter("depctr_va_vdst", 12, 15),
    counter("depctr_va_sdst", 9, 7),
    counter("depctr_va_ssrc", 8, 1),
    counter("depctr_va_vcc", 1, 1),
    counter("depctr_vm_vsrc", 2, 7),
];

const DEPENDENCIES: &[&str] = &[
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
const SKIPS: &[&str] = &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

pub const DELAY: &[Subfield] = &[
    Subfield { name: "instid0", shift: 0, max: 15, values: DEPENDENCIES },
    Subfield { name: "instskip", shift: 4, max: 7, values: SKIPS },
    Subfield { name: "instid1", shift: 7, max: 15, values: DEPENDENCIES },
];

impl Subfield {
    fn get(&self, immediate: u32) -> u32 {
        immediate >> self.shift & self.max
    }
}

/// The names of the temporal hints for this kind of access. Hint 3 is a bypass at system scope.
pub fn temporal_hints(row: &Row, scope: u32) -> Names {
    const LOAD: Names = &[
        ("TH_LOAD_BYPASS", 3),
        ("TH_LOAD_RT", 0),
        ("TH_LOAD_NT", 1),
        ("TH_LOAD_HT", 2),
        ("TH_LOAD_NT_RT", 4),
        ("TH_LOAD_RT_NT", 5),
        ("TH_LOAD_NT_HT", 6),
        ("TH_LOAD_LU", 3),
    ];
    const STORE: Names = &[
        ("TH_STORE_BYPASS", 3),
        ("TH_STORE_RT", 0),
        ("TH_STORE_NT", 1),
        ("TH_STORE_HT", 2),
        ("TH_STORE_NT_RT", 4),
        ("TH_STORE_RT_NT", 5),
        ("TH_STORE_NT_HT", 6),
        ("TH_STORE_NT_WB", 7),
        ("TH_STORE_WB", 3),
    ];
    const ATOMIC: Names = &[
        ("TH_ATOMIC_RT", 0),
        ("TH_ATOMIC_RETURN", 1),
        ("TH_ATOMIC_RT_RETURN", 1),
        ("TH_ATOMIC_NT", 2),
        ("TH_ATOMIC_NT_RETURN", 3),
        ("TH_ATOMIC_CASCADE_RT", 4),
        ("TH_ATOMIC_CASCADE_NT", 6),
    ];
    let names = if row.is_store() { STORE } else { LOAD };
    match scope {
        _ if row.is_vmem_atomic() => ATOMIC,
        3 => &names[..names.len() - 1],
        _ => &names[1..],
    }
}

pub fn write_temporal_hint(f: &mut Formatter, row: &Row, hint: u32, scope: u32) -> fmt::Result {
    write_name_or(f, name_of(temporal_hints(row, scope), hint), format_args!("{hint:#x}"))
}

fn write_name_or(f: &mut Formatter, name: Option<&str>, number: fmt::Arguments) -> fmt::Result {
    match name {
        Some(name) => f.write_str(name),
        None => f.write_fmt(number),
    }
}

impl Notation {
    pub fn write(self, f: &mut Formatter, value: u32) -> fmt::Result {
        match self {
            Notation::Small if value <= 64 => write!(f, "{value}"),
            Notation::Barrier if (-16..=64).contains(&(value as i16)) => {
                write!(f, "{}", value as i16)
            }
            Notation::SignedHex if (value as i32) < 0 => write!(f, "-{:#x}", value.wrapping_neg()),
            Notation::Optional | Notation::Label => write!(f, "{value}"),
            Notation::Hwreg => write_hwreg(f, value),
            Notation::Sendmsg => match name_of(MESSAGES, value) {
                Some(name) => write!(f, "sendmsg({name})"),
                None if value < 256 => write!(f, "sendmsg({value}, 0, 0)"),
                None => write!(f, "{value}"),
            },
            Notation::Depctr if value & !NO_WAIT == 0 => write_depctr(f, value),
            Notation::Delay => write_delay(f, value),
            Notation::Version if value & 0x1f00 == 0 => write_version(f, value),
            _ => write!(f, "{value:#x}"),
        }
    }
}

fn write_hwreg(f: &mut Formatter, value: u32) -> fmt::Result {
    let (id, offset, size) = (hwreg::id(value), value >> 6 & 31, (value >> 11) + 1);
    f.write_str("hwreg(")?;
    write_name_or(f, name_of(hwreg::NAMES, id), format_args!("{id}"))?;
    if (offset, size) != (0, 32) {
        write!(f, ", {offset}, {size}")?;
    }
    f.write_str(")")
}

fn write_depctr(f: &mut Formatter, value: u32) -> fmt::Result {
    let shown = DEPCTR.iter().filter(|field| value == NO_WAIT || field.get(value) != field.max);
    for (index, field) in shown.enumerate() {
        write!(f, "{}{}({})", if index == 0 { "" } else { " " }, field.name, field.get(value))?;
    }
    Ok(())
}

fn write_delay(f: &mut Formatter, value: u32) -> fmt::Result {
    let name = |field: &Subfield| field.values.get(field.get(value) as usize);
    if value == 0 || value >> 11 != 0 || DELAY.iter().any(|field| name(field).is_none()) {
        return write!(f, "{value}");
    }
    let shown = DELAY.iter().filter(|field| field.get(value) != 0);
    for (index, (field, name)) in shown.filter_map(|field| Some((field, name(field)?))).enumerate()
    {
        write!(f, "{}{}({name})", if index == 0 { "" } else { " | " }, field.name)?;
    }
    Ok(())
}

fn write_version(f: &mut Formatter, value: u32) -> fmt::Result {
    let flags = || VERSIONS.iter().filter(|flag| flag.1 & value > 0xff);
    let nesting = flags().count().saturating_sub(1);
    f.write_str(&"(("[..nesting])?;
    write_name_or(f, name_of(VERSIONS, value & 0xff), format_args!("{}", value & 0xff))?;
    for (index, (name, _)) in flags().enumerate() {
        write!(f, "|{name}{}", if index < nesting { ")" } else { "" })?;
    }
    Ok(())
}

/// The offset of `ds_swizzle_b32`.
pub fn write_swizzle(f: &mut Formatter, value: u32) -> fmt::Result {
    let (and, or, xor) = (value & 31, value >> 5 & 31, value >> 10 & 31);
    let lane = |index: u32| value >> (2 * index) & 3;
    match value {
        0xe000.. if value & 0x1fe0 == 0 => write!(f, "swizzle(FFT,{and})"),
        0xc000..0xe000 if value & 0x181f == 0 => write!(f, "swizzle(ROTATE,{},{or})", xor & 1),
        0x8000..0x8100 => {
            write!(f, "swizzle(QUAD_PERM,{},{},{},{})", lane(0), lane(1), lane(2), lane(3))
        }
        0x8100.. => write!(f, "{value}"),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => write!(f, "swizzle(SWAP,{xor})"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(f, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if and < 31 && (32 - and).is_power_of_two() && or < 32 - and && xor == 0 => {
            write!(f, "swizzle(BROADCAST,{},{or})", 32 - and)
        }
        _ => {
            // What each bit of the lane number becomes if it was 0, and if it was 1.
            let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
            let letter = |bit: u32| {
                ['0', 'p', 'i', '1'][(2 * (from_zero >> bit & 1) + (from_one >> bit & 1)) as usize]
            };
            write!(f, "swizzle(BITMASK_PERM,\"{}\")", String::from_iter((0..5).rev().map(letter)))
        }
    }
}
