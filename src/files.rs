//! Files of code objects, for the commands that read them.

use crate::outcome::Failure;
use rjcheck_corpus::container::Contents;
use std::fmt::Display;
use std::path::Path;

#[derive(Clone, clap::Args)]
pub struct SelectionArgs {
    /// Take only this one of a container's gfx1250 objects, counted from 0
    #[arg(long, value_name = "N")]
    pub code_object_index: Option<usize>,
    /// Take only this kernel, with the functions that it calls
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
}

pub fn failure(path: &Path, cause: impl Display) -> Failure {
    Failure::new(format!("{}: {cause}", path.display()))
}

pub fn open(path: &Path) -> Result<Contents, Failure> {
    Contents::open(path).map_err(|error| failure(path, error))
}
