// musl's allocator takes one lock for all threads, and is slow even without a rival for it.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    angd::cli::main()
}
