//! What a kernel's metadata note says about launching it.

use super::Error;
use rjcheck_equivalence::program::Kernel;
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
pub struct Parameter {
    #[serde(rename = ".offset")]
    pub offset: u16,
    #[serde(rename = ".size")]
    pub size: u16,
    #[serde(rename = ".value_kind")]
    pub kind: String,
}

pub struct Metadata {
    /// `None` if the object has no note for the kernel.
    pub parameters: Option<Vec<Parameter>>,
    pub workgroup: Option<[u32; 3]>,
    pub largest_workgroup: Option<u32>,
    pub cluster: Option<[u32; 3]>,
}

/// The reader prints these fields as JSON would.
fn field<T: DeserializeOwned>(kernel: &Kernel, key: &str) -> Result<Option<T>, Error> {
    let parsed = kernel.metadata.get(key).map(|text| serde_json::from_str(text)).transpose();
    parsed
        .map_err(|error| Error::Setup(format!("{key} in the metadata of {}: {error}", kernel.name)))
}

impl Metadata {
    pub fn of(kernel: &Kernel) -> Result<Metadata, Error> {
        Ok(Metadata {
            parameters: field(kernel, ".args")?.or((!kernel.metadata.is_empty()).then(Vec::new)),
            workgroup: field(kernel, ".reqd_workgroup_size")?,
            largest_workgroup: field(kernel, ".max_flat_workgroup_size")?,
            cluster: field(kernel, ".cluster_dims")?,
        })
    }
}
