//! Register names and the VGPR banks.

use std::fmt;
use std::str::FromStr;

/// A scalar register by its 7-bit operand code: s0-s105, VCC, the trap temporaries, NULL, M0, EXEC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sgpr(pub u8);

impl Sgpr {
    pub const VCC_LO: Sgpr = Sgpr(106);
    pub const VCC_HI: Sgpr = Sgpr(107);
    pub const NULL: Sgpr = Sgpr(124);
    pub const M0: Sgpr = Sgpr(125);
    pub const EXEC_LO: Sgpr = Sgpr(126);
    pub const EXEC_HI: Sgpr = Sgpr(127);
    pub(super) const TTMP0: Sgpr = Sgpr(108);

    /// Whether it belongs to the trap handler. Other code's writes to it do nothing (§3.3.1).
    #[doc(hidden)]
    #[inline]
    pub fn is_ttmp(self) -> bool {
        (Sgpr::TTMP0.0..Sgpr::NULL.0).contains(&self.0)
    }

    /// Whether a tuple of `dwords` may start here: aligned, and inside one region (§3.3.1).
    pub(super) fn starts_tuple(self, dwords: u8) -> bool {
        let aligned = self.0.is_multiple_of(dwords.next_power_of_two().min(4));
        let end = match self.0 {
            0..106 => 106,
            106..108 => 108,
            108..124 => 124,
            _ => 128,
        };
        aligned && self.0 + dwords <= end
    }
}

/// The scalar registers that have a name instead of a number: name, first code, dwords.
pub(super) const NAMED_SCALARS: [(&str, Sgpr, u8); 8] = [
    ("vcc_lo", Sgpr::VCC_LO, 1),
    ("vcc_hi", Sgpr::VCC_HI, 1),
    ("vcc", Sgpr::VCC_LO, 2),
    ("null", Sgpr::NULL, 1),
    ("m0", Sgpr::M0, 1),
    ("exec_lo", Sgpr::EXEC_LO, 1),
    ("exec_hi", Sgpr::EXEC_HI, 1),
    ("exec", Sgpr::EXEC_LO, 2),
];

impl fmt::Display for Sgpr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match NAMED_SCALARS.iter().find(|named| named.1 == *self) {
            Some((name, ..)) => f.write_str(name),
            None if *self >= Sgpr::TTMP0 => write!(f, "ttmp{}", self.0 - Sgpr::TTMP0.0),
            None => write!(f, "s{}", self.0),
        }
    }
}

/// A physical VGPR, 0..1024. The later registers of a tuple may run past that range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Vgpr(pub u16);

impl fmt::Display for Vgpr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

/// Any one register of a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Register {
    Vgpr(Vgpr),
    Sgpr(Sgpr),
    Scc,
    Mode,
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Register::Vgpr(vgpr) => vgpr.fmt(f),
            Register::Sgpr(sgpr) => sgpr.fmt(f),
            Register::Scc => f.write_str("scc"),
            Register::Mode => f.write_str("mode"),
        }
    }
}

/// A name that [`Register`] does not parse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a register: expected v0-v1023, s0-s105, ttmp0-ttmp15, vcc_lo, vcc_hi, \
     exec_lo, exec_hi, m0, scc or mode"
)]
pub struct UnknownRegister(pub String);

impl FromStr for Register {
    type Err = UnknownRegister;

    fn from_str(text: &str) -> Result<Register, UnknownRegister> {
        let name = text.to_ascii_lowercase();
        let numbered = |prefix, count: u16| {
            let digits = name.strip_prefix(prefix).filter(|digits| !digits.starts_with('+'))?;
            digits.parse().ok().filter(|&number: &u16| number < count)
        };
        let named = NAMED_SCALARS.iter().find(|named| named.0 == name && named.2 == 1);
        let scalar = named
            .map(|named| named.1)
            .or_else(|| numbered("s", 106).map(|number| Sgpr(number as u8)))
            .or_else(|| numbered("ttmp", 16).map(|number| Sgpr(Sgpr::TTMP0.0 + number as u8)));
        match (name.as_str(), scalar, numbered("v", 1024)) {
            ("scc", ..) => Ok(Register::Scc),
            ("mode", ..) => Ok(Register::Mode),
            (_, Some(sgpr), _) => Ok(Register::Sgpr(sgpr)),
            (_, _, Some(number)) => Ok(Register::Vgpr(Vgpr(number))),
            _ => Err(UnknownRegister(text.to_owned())),
        }
    }
}

/// Which of the four VGPR-MSB fields supplies an operand's bank (§3.3.2.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Src0,
    Src1,
    Src2,
    Dst,
}

/// The bank of each role, two bits each, in the bit order of `s_set_vgpr_msb`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Banks(pub u8);

impl Banks {
    pub fn of(self, role: Role) -> u8 {
        self.0 >> (2 * role as u8) & 3
    }

    #[must_use]
    pub fn with(self, role: Role, bank: u8) -> Banks {
        let shift = 2 * role as u8;
        Banks(self.0 & !(3 << shift) | (bank & 3) << shift)
    }

    /// The banks that a MODE value holds. MODE puts DST lowest, `s_set_vgpr_msb` highest.
    pub fn from_mode(mode: u32) -> Banks {
        Banks(((mode >> 12) as u8).rotate_right(2))
    }

    /// These banks as bits 19:12 of MODE.
    pub fn to_mode(self) -> u32 {
        u32::from(self.0.rotate_left(2)) << 12
    }
}
