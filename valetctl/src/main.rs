fn main() -> std::process::ExitCode {
    valetctl::main()
}
