//! The program's allocator, made for a process that lives a few milliseconds.
//!
//! Such a process pays more for each fresh page than for any bookkeeping, and general allocators spread their blocks
//! over megabytes. Here all blocks lie one after another in an arena, and a freed one waits for the next request of
//! its size class on the thread that freed it. Nothing is merged or given back, so the arena's size bounds the waste;
//! what does not fit goes to the system's allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

const ARENA_BYTES: usize = 128 << 20;
const HUGE_PAGE: usize = 2 << 20;
/// Clearing a huge page costs as much as faulting in this much in small ones, so the arena starts with those.
const IN_SMALL_PAGES: usize = 320 << 10;
/// Of every block, and the step between the smallest classes.
const ALIGNMENT: usize = 16;
const LARGEST_BLOCK: usize = 4 << 20;
const CLASSES: usize = class_of(LARGEST_BLOCK) + 1;
/// A thread takes this much of the arena at a time for its small blocks.
const SLAB_BYTES: usize = 16 << 10;
const LARGEST_IN_SLAB: usize = SLAB_BYTES / 8;

/// One step for each 16 bytes up to 128, and from there four to each doubling. `size` is not zero.
#[inline]
const fn class_of(size: usize) -> usize {
    let step = ((size - 1) | 64).ilog2() as usize - 2;
    if size <= 128 { (size - 1) / ALIGNMENT } else { (step - 4) * 4 + ((size - 1) >> step) }
}

#[inline]
const fn size_of_class(class: usize) -> usize {
    if class < 8 { (class + 1) * ALIGNMENT } else { (class % 4 + 5) << (class / 4 + 3) }
}

/// Untouched, it takes no memory and no room in the file.
struct Arena(UnsafeCell<MaybeUninit<[u8; ARENA_BYTES + HUGE_PAGE]>>);

// SAFETY: `claim` hands each stretch to one thread.
unsafe impl Sync for Arena {}

static ARENA: Arena = Arena(UnsafeCell::new(MaybeUninit::uninit()));
static CLAIMED: AtomicUsize = AtomicUsize::new(0);

#[inline]
fn is_in_arena(block: *mut u8) -> bool {
    block.addr().wrapping_sub(ARENA.0.get().addr()) < size_of::<Arena>()
}

/// Leaves all further blocks to the system's allocator. In a process that lives long, blocks that one thread
/// allocates and another frees would fill the whole arena bit by bit.
pub fn close_arena() {
    CLAIMED.store(ARENA_BYTES, Ordering::Relaxed);
}

/// The next stretch of the arena, while it lasts.
fn claim(bytes: usize) -> Option<*mut u8> {
    let further = |claimed: usize| Some(claimed + bytes).filter(|end| *end <= ARENA_BYTES);
    let offset = CLAIMED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, further).ok()?;
    let aligned = |address: usize| (address + IN_SMALL_PAGES).next_multiple_of(HUGE_PAGE) - IN_SMALL_PAGES;
    let start = ARENA.0.get().cast::<u8>().map_addr(aligned);
    if (offset..offset + bytes).contains(&IN_SMALL_PAGES) {
        prefer_huge_pages(start.wrapping_add(IN_SMALL_PAGES), ARENA_BYTES - IN_SMALL_PAGES);
    }
    Some(start.wrapping_add(offset))
}

#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    const PAGE: usize = 4096;
    let before = start.addr() % PAGE;
    // SAFETY: the advice changes no contents, and a refusal costs only time.
    unsafe { libc::madvise(start.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: *mut u8, _: usize) {}

/// What one thread can hand out without asking the others.
struct Stock {
    /// For each class, a chain in which each free block holds the address of the next.
    free: [Cell<*mut u8>; CLASSES],
    slab: Cell<*mut u8>,
    left_in_slab: Cell<usize>,
}

thread_local! {
    static STOCK: Stock = const {
        Stock {
            free: [const { Cell::new(ptr::null_mut()) }; CLASSES],
            slab: Cell::new(ptr::null_mut()),
            left_in_slab: Cell::new(0),
        }
    };
}

impl Stock {
    #[inline]
    fn take(&self, class: usize) -> Option<*mut u8> {
        let block = self.free[class].get();
        if block.is_null() {
            return self.cut(size_of_class(class));
        }
        // SAFETY: `put` wrote the address there, and nobody has had the block since.
        self.free[class].set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    #[inline]
    fn cut(&self, bytes: usize) -> Option<*mut u8> {
        if bytes > self.left_in_slab.get() {
            if bytes > LARGEST_IN_SLAB {
                return claim(bytes);
            }
            self.slab.set(claim(SLAB_BYTES)?);
            self.left_in_slab.set(SLAB_BYTES);
        }
        self.left_in_slab.set(self.left_in_slab.get() - bytes);
        Some(self.slab.replace(self.slab.get().wrapping_add(bytes)))
    }

    /// # Safety
    /// `block` came from [`Stock::take`] for this class, on any thread, and is no longer in use.
    #[inline]
    unsafe fn put(&self, block: *mut u8, class: usize) {
        // SAFETY: the smallest block has the room and the alignment for an address.
        unsafe { block.cast::<*mut u8>().write(self.free[class].replace(block)) };
    }
}

pub struct Allocator;

/// # Safety
/// As for [`GlobalAlloc::alloc`].
#[cold]
unsafe fn from_system(layout: Layout) -> *mut u8 {
    pattern::admit_allocation(layout.size());
    // SAFETY: the caller's.
    advised(unsafe { System.alloc(layout) }, layout.size())
}

fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size > LARGEST_BLOCK && !block.is_null() {
        prefer_huge_pages(block, size);
    }
    block
}

// SAFETY: a block in the arena has the size of its class, which follows from its layout, and is in no chain while it
// is in use. Every other block is the system's from start to end.
unsafe impl GlobalAlloc for Allocator {
    // Out of line: a copy at each of thousands of places would be more code to load.
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let fits = layout.size() <= LARGEST_BLOCK && layout.align() <= ALIGNMENT;
        let block = fits.then(|| STOCK.with(|stock| stock.take(class_of(layout.size())))).flatten();
        // SAFETY: the caller's.
        block.unwrap_or_else(|| unsafe { from_system(layout) })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back to where it came from, with the layout that it was made for.
        unsafe {
            match is_in_arena(block) {
                true => STOCK.with(|stock| stock.put(block, class_of(layout.size()))),
                false => System.dealloc(block, layout),
            }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and for the new size; the copy stays within both blocks.
        unsafe {
            if !is_in_arena(block) {
                pattern::admit_allocation(size);
                return advised(System.realloc(block, layout, size), size);
            }
            if class_of(size) == class_of(layout.size()) {
                return block;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_the_smallest_class_that_holds_it() {
        for size in 1..=LARGEST_BLOCK {
            let class = class_of(size);
            assert!(class < CLASSES && size_of_class(class) >= size, "{size}");
            assert!(class == 0 || size_of_class(class - 1) < size, "{size}");
            assert!(size_of_class(class).is_multiple_of(ALIGNMENT), "{size}");
        }
    }

    /// Grows, shrinks and frees blocks that each hold one byte throughout, and checks that none was overwritten.
    fn churn(blocks: &mut [Vec<u8>], mut seed: usize) {
        for _ in 0..4_000 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (index, size) = ((seed >> 56) % blocks.len(), (seed >> 24) % (2 << ((seed >> 48) % 14)));
            assert!(blocks[index] == vec![index as u8; blocks[index].len()]);
            blocks[index].resize(size, index as u8);
            blocks[index].shrink_to_fit();
        }
    }

    /// The tests of the program run on its allocator.
    #[test]
    fn blocks_stay_whole_between_threads_and_past_the_arena() {
        let mut sets = vec![vec![Vec::new(); 200]; 4];
        let mut churn_all = || {
            for round in 0..2 {
                std::thread::scope(|threads| {
                    for (seed, blocks) in sets.iter_mut().enumerate() {
                        threads.spawn(move || churn(blocks, seed + 4 * round));
                    }
                });
            }
        };
        let mut early = vec![7u8; 100];
        assert!(is_in_arena(early.as_mut_ptr()));
        churn_all();
        while claim(SLAB_BYTES).is_some() {}
        churn_all();
        early.resize(LARGEST_BLOCK, 7);
        assert!(!is_in_arena(early.as_mut_ptr()) && early == vec![7; LARGEST_BLOCK]);
    }

    #[test]
    fn a_strict_alignment_is_kept() {
        #[repr(align(256))]
        struct Aligned(u8);
        let all: Vec<_> = (0..50).map(|number| Box::new(Aligned(number))).collect();
        assert!(all.iter().zip(0..).all(|(one, number)| ptr::from_ref(&**one).addr() % 256 == 0 && one.0 == number));
    }
}
