//! Files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::supervisor::uninterrupted;
use super::{Error, Result, Supervisor};

/// A file that is removed when it is dropped, and that the supervisor knows of until then.
pub struct Scratch {
    pub(crate) file: File,
    path: PathBuf,
    supervisor: &'static dyn Supervisor,
}

impl Scratch {
    /// In the temporary folder, for this user alone.
    pub fn new(suffix: &str, supervisor: &'static dyn Supervisor) -> io::Result<Self> {
        Self::from(tempfile::Builder::new().suffix(suffix), &std::env::temp_dir(), supervisor)
    }

    fn from(
        builder: &tempfile::Builder,
        folder: &Path,
        supervisor: &'static dyn Supervisor,
    ) -> io::Result<Self> {
        uninterrupted(supervisor, || {
            let (file, path) = builder.tempfile_in(folder)?.keep()?;
            supervisor.note_file(&path, true);
            Ok(Self { file, path, supervisor })
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        self.supervisor.note_file(&self.path, false);
    }
}

/// The regular file that a write to `path` makes or replaces. A device, a pipe and the likes of
/// `/dev/stdout` have none: they are written in place.
fn destination(path: &Path) -> io::Result<Option<PathBuf>> {
    /// As many as Linux follows.
    const LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..LINKS {
        let folder = path.parent().unwrap_or(&path);
        match path.symlink_metadata() {
            Ok(link) if link.is_symlink() && !folder.canonicalize()?.starts_with("/proc") => {
                path = folder.join(path.read_link()?);
            }
            Ok(other) if !other.is_file() => break,
            _ => return Ok(Some(path)),
        }
    }
    Ok(None)
}

/// Writes a file under another name and renames it, so that no reader sees a part of it.
pub fn write_whole<T>(
    path: &Path,
    supervisor: &'static dyn Supervisor,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> Result<T> {
    let write = || -> io::Result<T> {
        let buffered = |file: &mut dyn Write| {
            let mut out = BufWriter::new(file);
            let value = fill(&mut out)?;
            out.flush().map(|()| value)
        };
        let Some(path) = destination(path)? else {
            return buffered(&mut Unheard(File::create(path)?));
        };
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let everyone = Permissions::from_mode(0o666);
        let scratch =
            Scratch::from(tempfile::Builder::new().permissions(everyone), folder, supervisor)?;
        let value = buffered(&mut &scratch.file)?;
        uninterrupted(supervisor, || fs::rename(scratch.path(), &path))?;
        Ok(value)
    };
    write().map_err(|error| error.downcast().unwrap_or_else(Error::at(path)))
}

/// As [`write_whole`], for bytes at hand.
pub fn save(
    path: &Path,
    supervisor: &'static dyn Supervisor,
    bytes: impl AsRef<[u8]>,
) -> Result<()> {
    write_whole(path, supervisor, |out| out.write_all(bytes.as_ref()))
}

/// A stream to which writing is no error once its reader has left.
struct Unheard(File);

impl Write for Unheard {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            result => result,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
