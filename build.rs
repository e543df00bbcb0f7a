fn main() {
    // The migrations are compiled in, and cargo does not know that.
    println!("cargo:rerun-if-changed=migrations");
}
