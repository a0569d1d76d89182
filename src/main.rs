fn main() -> std::process::ExitCode {
    air::main()
}
