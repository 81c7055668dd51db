//! Copies the OpenBLAS of the Python package `scipy-openblas32` into `OUT_DIR`, under a name of
//! our own. maturin puts it in the wheel from there.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const FIND_FILES: &str = "
import importlib.metadata as metadata, sys
files = metadata.files('scipy-openblas32')
is_library = lambda file: 'scipy_openblas' in file.name and file.suffix in ('.so', '.dylib', '.dll')
print(next(filter(is_library, files)).locate())
print(next(file for file in files if file.name.startswith('LICENSE')).locate())
";

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed. Build with pip or make, or point PYO3_PYTHON at a Python that has \
         scipy-openblas32.\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).expect("the path is not UTF-8")
}

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let python = env::var("PYO3_PYTHON").unwrap_or_else(|_| "python3".into());
    let found = run(Command::new(python).args(["-c", FIND_FILES]).env("PYTHONIOENCODING", "utf-8"));
    let [library, licence] = found.lines().map(Path::new).collect::<Vec<_>>()[..] else {
        panic!("expected two paths, found {found:?}")
    };

    let folder = PathBuf::from(env::var("OUT_DIR").expect("cargo sets OUT_DIR"));
    let extension = library.extension().expect("the library has an extension").display();
    let name = format!("libeigenpipe_openblas.{extension}");
    let copy = folder.join(&name);
    fs::write(&copy, fs::read(library).expect("cannot read OpenBLAS"))
        .expect("cannot copy OpenBLAS");
    fs::copy(licence, folder.join("libeigenpipe_openblas.LICENSE.txt"))
        .expect("cannot copy the licence");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        // The loader tells libraries apart by soname, and another package may have the original.
        run(Command::new("patchelf").args(["--set-soname", &name]).arg(&copy));
    }
    println!("cargo:rustc-env=OPENBLAS_FILE={name}");
}
