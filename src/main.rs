fn main() -> std::process::ExitCode {
    otto::cli::main()
}
