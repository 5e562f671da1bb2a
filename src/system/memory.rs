//! How much memory this process takes, for the limit `memory`.

/// The bytes that are resident now. A Linux without `/proc` does not tell that, so there it is the most that ever were.
pub fn in_use() -> Option<usize> {
    memory_stats::memory_stats().map(|now| now.physical_mem).or_else(peak)
}

#[cfg(target_os = "linux")]
fn peak() -> Option<usize> {
    // SAFETY: the structure holds only numbers, so zeros are a valid value, and the call writes to nothing else.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usize::try_from(usage.ru_maxrss).ok().map(|kibibytes| kibibytes << 10)
}

#[cfg(not(target_os = "linux"))]
fn peak() -> Option<usize> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_was_written_counts_in_bytes() {
        let block = std::hint::black_box(vec![1u8; 32 << 20]);
        let plausible = block.len()..block.len() << 10;
        assert!(plausible.contains(&in_use().unwrap()));
        #[cfg(target_os = "linux")]
        assert!(plausible.contains(&peak().unwrap()));
    }
}
