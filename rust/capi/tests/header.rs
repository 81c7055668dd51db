use std::path::Path;

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let bindings = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_root_or_default(folder))
        .with_src(folder.join("src/lib.rs"))
        .generate()
        .unwrap();
    let header = folder.join("include/eigenpipe.h");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        bindings.write_to_file(&header);
    }
    let mut generated = Vec::new();
    bindings.write(&mut generated);
    assert!(
        std::fs::read(header).unwrap() == generated,
        "the header is stale: run UPDATE_HEADER=1 cargo test -p eigenpipe-capi"
    );
}
