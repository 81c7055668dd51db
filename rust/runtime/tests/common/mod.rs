use std::path::{Path, PathBuf};

/// The golden model files, in order of name.
pub fn golden_models() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/golden");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.ends_with(".safetensors") && !name.starts_with("summary")
    });
    paths.sort();
    assert!(paths.len() >= 9);
    paths
}
