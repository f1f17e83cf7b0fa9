//! Names the shared library, so that a program records that name and not the path it linked with.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,librjcheck_c.so");
}
