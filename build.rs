fn main() {
    // refinery embeds the migrations, and cargo would not otherwise notice a new one.
    println!("cargo::rerun-if-changed=migrations");

    // Tests that need another program are reported as ignored unless its variable is set.
    for (variable, flag) in [
        ("AIR_TEST_NODE", "with_node"),
        ("AIR_TEST_POSTGRES", "with_postgres"),
        ("AIR_TEST_STRACE", "with_strace"),
    ] {
        println!("cargo::rerun-if-env-changed={variable}");
        println!("cargo::rustc-check-cfg=cfg({flag})");
        if std::env::var_os(variable).is_some_and(|value| !value.is_empty()) {
            println!("cargo::rustc-cfg={flag}");
        }
    }
}
