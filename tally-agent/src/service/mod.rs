//! What a long-running agent owes its host: few privileges, signs of life, and metrics.

pub mod http;
pub mod privileges;
pub mod systemd;

/// Returns what a burst used, which the allocator would otherwise keep for good.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only returns free heap pages to the kernel.
    unsafe {
        libc::malloc_trim(0);
    }
}
