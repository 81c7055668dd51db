use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Follows symbolic links as an ordinary write would, even to a file that is not there yet.
fn destination(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    // A loop, for which this gives the system's own error.
    path.canonicalize()
}

/// Writes `bytes` beside `path`, syncs and renames, so `path` is only ever the old or the new file.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = destination(path)?;
    let folder = path.parent().unwrap_or(&path);
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file() && !old.is_dir()) {
        // Renaming would put a plain file in the place of the device or pipe.
        return Err(io::Error::other(format!("{} is not a regular file", path.display())));
    }
    // Opened as any new file is, so that the umask decides who may read it.
    let mut file = tempfile::Builder::new()
        .prefix(".eigenpipe-")
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, but its group's members may keep the group.
            _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(file.as_file(), None, Some(old.gid())));
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    // The new file is in place, so a folder that cannot be opened or synced is no failure.
    let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}
