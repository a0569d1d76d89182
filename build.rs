fn main() {
    // refinery embeds the migrations, and cargo would not otherwise notice a new one.
    println!("cargo::rerun-if-changed=migrations");
}
