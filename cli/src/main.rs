fn main() -> std::process::ExitCode {
    ladle::main()
}
