use std::io::{self, Write};
use std::path::Path;

/// Writes `bytes` beside `path`, syncs and renames, so `path` is only ever the old or the new file.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Follow a symbolic link, as an ordinary write would.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // Opened as any new file is, so that the umask decides who may read it.
    let mut file = tempfile::Builder::new()
        .prefix(".eigenpipe-")
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    #[cfg(unix)]
    std::fs::File::open(folder)?.sync_all()?;
    Ok(())
}
