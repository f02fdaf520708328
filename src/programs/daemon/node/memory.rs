//! Gives the system back what a node has freed.
//!
//! glibc keeps freed blocks that lie between others. A node that has handed partitions over, or has held a
//! fleet's contributors for a moment, would stay as large as it was. The static build's allocator does this by itself.

/// It is done in the background.
pub fn release() {
    #[cfg(target_env = "gnu")]
    {
        // SAFETY: this is its signature in malloc.h, and any thread may call it with any size.
        unsafe extern "C" {
            safe fn malloc_trim(kept: usize) -> std::ffi::c_int;
        }
        tokio::task::spawn_blocking(|| malloc_trim(0));
    }
}
