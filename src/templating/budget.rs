//! What one release's templates have spent, against the limits.

use std::cell::Cell;
use std::sync::Arc;

use crate::model::{Limit, Limits, Result, World, report_steps};

/// Handling this many bytes of text counts as one step.
const BYTES_PER_STEP: usize = 32;
/// The process's memory is looked at each time a release has allocated this much more.
const MEMORY_CHECK_INTERVAL: usize = 64 << 20;

/// A step is about as much work as one action of a template.
pub struct Budget {
    world: Arc<dyn World>,
    limits: Limits,
    steps: Cell<usize>,
    unchecked_bytes: Cell<usize>,
}

impl Drop for Budget {
    fn drop(&mut self) {
        report_steps(self.steps.get());
    }
}

impl Budget {
    pub fn new(world: Arc<dyn World>) -> Budget {
        Budget { limits: world.limits().clone(), world, steps: Cell::new(0), unchecked_bytes: Cell::new(0) }
    }

    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    #[inline]
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        self.limits.check(Limit::Steps, self.steps.get(), "the templates run")
    }

    /// Pays for reading text.
    #[inline]
    pub fn scan(&self, bytes: usize) -> Result<()> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// Fails if one string or list may not be this large. Ask before making it.
    #[inline]
    pub fn allow(&self, bytes: usize) -> Result<()> {
        self.limits.check(Limit::Bytes, bytes, "a text or a list grows")
    }

    /// Pays for a new string or collection. Every function's result is paid for by the call itself.
    #[inline]
    pub fn allocated(&self, bytes: usize) -> Result<()> {
        self.allow(bytes)?;
        self.watch_memory(bytes)?;
        self.scan(bytes)
    }

    /// Counts memory that costs no steps, such as the observer's.
    #[inline]
    pub fn watch_memory(&self, bytes: usize) -> Result<()> {
        self.unchecked_bytes.set(self.unchecked_bytes.get() + bytes);
        if self.unchecked_bytes.get() > MEMORY_CHECK_INTERVAL {
            self.unchecked_bytes.set(0);
            self.limits.check(Limit::Memory, self.world.memory_in_use().unwrap_or(0), "the memory in use grows")?;
        }
        Ok(())
    }

    /// Pays for one node of a walk over data. A map that holds itself ends here.
    #[inline]
    pub fn visit(&self, depth: usize) -> Result<()> {
        self.limits.check(Limit::Depth, depth, "data holds itself, or is nested")?;
        self.spend(1)
    }
}
