//! Prefetching, so that reading the next block overlaps with multiplying this one.

/// Memory that the caller reads next, as runs of one length. The addresses are only hints.
#[derive(Clone, Copy, Default)]
pub struct Ahead<'a> {
    address: usize,
    runs: usize,
    run_bytes: usize,
    stride: isize,
    /// Where each run starts, less `address`. If empty, the runs are `stride` bytes apart.
    starts: &'a [usize],
}

impl<'a> Ahead<'a> {
    #[inline]
    pub fn of<T>(values: &[T]) -> Self {
        Self::spaced(values.as_ptr().addr(), 1, size_of_val(values), 0)
    }

    #[inline]
    pub fn spaced(address: usize, runs: usize, run_bytes: usize, stride: isize) -> Self {
        Self { address, runs, run_bytes, stride, starts: &[] }
    }

    /// Runs that begin `offset` bytes after each of `starts`.
    pub fn scattered(starts: &'a [usize], offset: usize, run_bytes: usize) -> Self {
        Self { address: offset, runs: starts.len(), run_bytes, stride: 0, starts }
    }

    /// Whether this is the memory straight after `values`, or no memory at all.
    pub fn continues<T>(&self, values: &[T]) -> bool {
        self.run_bytes == 0 || (self.runs == 1 && self.address == values.as_ptr_range().end.addr())
    }

    /// Piece `index` of `count` equal ones.
    #[inline]
    pub fn share(self, index: usize, count: usize) -> Self {
        if count == 1 {
            return self;
        }
        if self.runs < 2 * count {
            let run_bytes = self.run_bytes / count;
            return Self {
                address: self.address.wrapping_add(index * run_bytes),
                run_bytes,
                ..self
            };
        }
        let (first, end) = (self.runs * index / count, self.runs * (index + 1) / count);
        let address = self.address.wrapping_add_signed(first as isize * self.stride);
        Self {
            address,
            runs: end - first,
            starts: self.starts.get(first..).unwrap_or_default(),
            ..self
        }
    }

    #[inline(always)]
    fn run(&self, index: usize) -> usize {
        let start = self
            .starts
            .get(index)
            .copied()
            .unwrap_or((index as isize).wrapping_mul(self.stride) as usize);
        self.address.wrapping_add(start)
    }
}

/// Spreads the prefetches of an [`Ahead`] over the steps of a product, one a step.
pub(super) struct Fetching<'a> {
    ahead: Ahead<'a>,
    next: usize,
    /// Bytes a step.
    pub pace: usize,
    steps_a_run: usize,
    steps_left: usize,
    runs_begun: usize,
}

impl<'a> Fetching<'a> {
    /// With nothing to fetch it keeps to `cached`, an address that costs nothing.
    #[inline(always)]
    pub fn new(ahead: Ahead<'a>, tiles: usize, depth: usize, cached: usize) -> Self {
        let idle = Self {
            ahead,
            next: cached,
            pace: 0,
            steps_a_run: 0,
            steps_left: usize::MAX,
            runs_begun: 0,
        };
        if ahead.runs == 0 || ahead.run_bytes == 0 {
            return idle;
        }
        let steps_a_run = (tiles * depth / ahead.runs).max(ahead.run_bytes / 64 + 1);
        Self {
            pace: (ahead.run_bytes + 64).div_ceil(steps_a_run).min(64),
            steps_a_run,
            steps_left: 0,
            ..idle
        }
    }

    /// Where to fetch from, and for how many of the `wanted` steps: at least one.
    #[inline(always)]
    pub fn take(&mut self, wanted: usize) -> (usize, usize) {
        if self.steps_left == 0 && self.runs_begun < self.ahead.runs {
            (self.next, self.steps_left) = (self.ahead.run(self.runs_begun), self.steps_a_run);
            self.runs_begun += 1;
        } else if self.steps_left == 0 {
            (self.next, self.pace, self.steps_left) = (self.next.wrapping_sub(64), 0, usize::MAX);
        }
        let (from, steps) = (self.next, wanted.min(self.steps_left));
        (self.next, self.steps_left) =
            (from.wrapping_add(steps * self.pace), self.steps_left - steps);
        (from, steps)
    }
}

#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
    }
    let _ = address;
}
