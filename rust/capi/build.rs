fn main() {
    // Without a name of its own, a program would record the path that it was linked with.
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libeigenpipe.so"),
        Ok("macos") => {
            println!("cargo:rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libeigenpipe.dylib")
        }
        _ => {}
    }
}
