//! The output of a pass that measures rows.

use std::ops::Range;

/// Where T² and Q go, one for each row. An empty slice is not wanted.
pub struct Distances<'a> {
    pub t2: &'a mut [f64],
    pub q: &'a mut [f64],
}

impl<'a> Distances<'a> {
    /// Pieces of `height` rows, each with its part of `rows`.
    pub(super) fn split(
        self,
        rows: Range<usize>,
        height: usize,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, Distances<'a>)> + Send {
        let (mut t2, mut q) = (self.t2.chunks_mut(height), self.q.chunks_mut(height));
        rows.clone().step_by(height).map(move |first| {
            let piece = Self { t2: t2.next().unwrap_or_default(), q: q.next().unwrap_or_default() };
            (first..rows.end.min(first + height), piece)
        })
    }
}
