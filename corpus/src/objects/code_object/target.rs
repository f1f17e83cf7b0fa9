//! Processor names.

use std::fmt;
use std::str::FromStr;

use rjcheck_semantics::model::{Alternative, Model};
use serde::Serialize;

/// The processor that a code object was built for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub enum Target {
    /// Either stepping: the two share a name and a machine id.
    Gfx1250,
    /// Native A0.
    Gfx1250Strict,
    /// Another processor, or a family of them. Of these only `gfx12-5-generic` is supported.
    Other(String),
}

/// Code for the family that gfx1250 belongs to, which a gfx1250 runs as its own.
const FAMILY: &str = "gfx12-5-generic";

/// `EF_AMDGPU_MACH` values, for naming a foreign object.
#[rustfmt::skip]
const MACHINES: &[(u8, &str)] = &[
    (0x2a, "gfx803"), (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"),
    (0x30, "gfx908"), (0x31, "gfx909"), (0x32, "gfx90c"), (0x33, "gfx1010"), (0x34, "gfx1011"),
    (0x35, "gfx1012"), (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"),
    (0x3d, "gfx1035"), (0x3e, "gfx1034"), (0x3f, "gfx90a"), (0x41, "gfx1100"), (0x42, "gfx1013"),
    (0x43, "gfx1150"), (0x44, "gfx1103"), (0x45, "gfx1036"), (0x46, "gfx1101"), (0x47, "gfx1102"),
    (0x48, "gfx1200"), (0x49, "gfx1250"), (0x4a, "gfx1151"), (0x4c, "gfx942"), (0x4e, "gfx1201"),
    (0x4f, "gfx950"), (0x51, "gfx9-generic"), (0x52, "gfx10-1-generic"), (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"), (0x55, "gfx1152"), (0x58, "gfx1153"), (0x59, "gfx12-generic"),
    (0x5a, "gfx1251"), (0x5b, "gfx12-5-generic"), (0x5f, "gfx9-4-generic"),
    (0xeb, "gfx1250-strict"),
];

impl Target {
    /// Reads a processor name, a target id or an offload bundle id, in any letter case.
    pub fn from_name(id: &str) -> Self {
        let id = id.to_ascii_lowercase();
        let without_features = id.split(':').next().unwrap_or_default();
        // Processor names contain hyphens, so a triple ends only at `--` or before `gfx`.
        let name = match without_features.split_once("--") {
            Some((_, name)) => name,
            None => &without_features[without_features.find("-gfx").map_or(0, |at| at + 1)..],
        };
        match name {
            "gfx1250" | "cdna5" | "mi455x" => Self::Gfx1250,
            "gfx1250-strict" => Self::Gfx1250Strict,
            _ => Self::Other(name.to_owned()),
        }
    }

    pub(crate) fn from_flags(e_flags: u32) -> Self {
        let machine = e_flags as u8;
        match MACHINES.iter().find(|(id, _)| *id == machine) {
            Some((_, name)) => Self::from_name(name),
            None => Self::Other(format!("AMDGPU machine {machine:#x}")),
        }
    }

    /// The model that code for this processor is held to unless the user says otherwise.
    pub fn default_model(&self) -> Model {
        match self {
            Self::Gfx1250Strict => Model::default().with(Alternative::HardwareOnly),
            _ => Model::default(),
        }
    }

    /// Whether rjcheck can check code for this processor.
    pub fn is_supported(&self) -> bool {
        !matches!(self, Self::Other(name) if name != FAMILY)
    }
}

/// Accepts only the processors that rjcheck models.
impl FromStr for Target {
    type Err = super::Error;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        match Self::from_name(id) {
            target if target.is_supported() => Ok(target),
            other => Err(super::Error::Processor(other.to_string())),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gfx1250 => "gfx1250",
            Self::Gfx1250Strict => "gfx1250-strict",
            Self::Other(name) => name,
        })
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_names_one_target() {
        for id in [
            "gfx1250",
            "CDNA5",
            "Mi455X:xnack+",
            "hipv4-amdgcn-amd-amdhsa--gfx1250:sramecc+:xnack-",
            "amdgcn-amd-amdhsa--gfx1250:gfx1250-b0-specific-",
            "amdgpu12.50-amd-amdhsa-unknown-gfx1250",
        ] {
            assert_eq!(Target::from_name(id), Target::Gfx1250, "{id}");
        }
        assert_eq!(Target::from_name("amdgcn-amd-amdhsa--GFX1250-Strict"), Target::Gfx1250Strict);
    }

    #[test]
    fn another_processor_is_named() {
        let error = "hip-amdgcn-amd-amdhsa--gfx12-generic".parse::<Target>().unwrap_err();
        assert!(error.to_string().contains("gfx12-generic"), "{error}");
        assert_eq!(Target::from_flags(0x55a).to_string(), "gfx1251");
    }
}
