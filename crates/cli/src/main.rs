//! The `subspan` command.

fn main() -> std::process::ExitCode {
    subspan::main()
}
