fn main() -> std::process::ExitCode {
    mcpreel::cli::main()
}
