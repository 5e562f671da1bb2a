//! The `pattern` program.

mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> std::process::ExitCode {
    if std::env::args_os().nth(1).is_some_and(|command| command == "lsp") {
        allocator::close_arena();
    }
    pattern::main().into()
}
