/// An ingest makes tens of millions of small allocations, and is about a tenth faster with this allocator than with glibc's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default mimalloc holds freed memory for a second, in which an ingest frees enough to raise its peak by 10 MiB.
const PURGE_DELAY_MILLIS: std::ffi::c_long = 10;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLIS);
    air::main()
}
