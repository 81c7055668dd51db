//! Each column's moments and extremes, without its missing values.

use eigenpipe_simd::arch;
use pulp::Simd;

use super::merge::Moments;
use super::round_off::Statistics;
use crate::data::{Block, Reader, Rows};
use crate::{Result, memory, parallel};

/// A column's count, weight, origin and offset (whose sum is the mean), mean squared deviation,
/// minimum, maximum and epsilon, each as in [`Moments`].
pub type Column = [f64; 8];

const EMPTY: Column = [0.0, 0.0, 0.0, 0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, 0.0];

/// Unlike [`Moments`], these have a count and a weight for each column.
#[derive(Clone)]
pub struct ObservedMoments(pub Vec<Column>);

fn merge(ours: &mut Column, theirs: &Column) {
    // The heavier side's origin is the nearer one.
    let (heavy, light) = if theirs[1] > ours[1] { (*theirs, *ours) } else { (*ours, *theirs) };
    let [count, weight, origin, offset, squares, minimum, maximum, epsilon] = heavy;
    let fraction = if light[1] > 0.0 { light[1] / (weight + light[1]) } else { 0.0 };
    let difference = if fraction > 0.0 { (light[2] - origin) + (light[3] - offset) } else { 0.0 };
    *ours = [
        count + light[0],
        weight + light[1],
        origin,
        offset + fraction * difference,
        (1.0 - fraction) * (squares + fraction * difference * difference) + fraction * light[4],
        minimum.min(light[5]),
        maximum.max(light[6]),
        epsilon.max(light[7]),
    ];
}

/// Columns that are summed together, in registers.
const LANES: usize = 8;

/// Adds a block. It is summed about each column's first value, so it must not be long.
#[pulp::with_simd(add_block = arch())]
#[inline(always)]
fn add_block_with<'a, S: Simd>(_simd: S, block: &'a Block<'a, f64>, columns: &'a mut [Column]) {
    let width = columns.len();
    for (group, columns) in columns.chunks_mut(LANES).enumerate() {
        let [mut count, mut weight, mut first, mut second] = [[0.0; LANES]; 4];
        let (mut origin, mut low, mut high) =
            ([f64::NAN; LANES], [EMPTY[5]; LANES], [EMPTY[6]; LANES]);
        for row in 0..block.rows {
            let row_weight = block.weights.map_or(1.0, |weights| weights[row]);
            // The last group reads past its row, into lanes that are not used.
            let values = &block.values[row * width + group * LANES..][..LANES];
            for lane in 0..LANES {
                let value = values[lane];
                origin[lane] = if origin[lane].is_nan() { value } else { origin[lane] };
                let deviation = if value.is_nan() { 0.0 } else { value - origin[lane] };
                let is_there = if value.is_nan() { 0.0 } else { 1.0 };
                count[lane] += is_there;
                weight[lane] += is_there * row_weight;
                first[lane] += row_weight * deviation;
                second[lane] += row_weight * deviation * deviation;
                low[lane] = if value < low[lane] { value } else { low[lane] };
                high[lane] = if value > high[lane] { value } else { high[lane] };
            }
        }
        let all = std::hint::black_box([count, weight, origin, first, second, low, high]);
        for (lane, column) in columns.iter_mut().enumerate().filter(|own| all[0][own.0] > 0.0) {
            let [count, weight, origin, first, second, low, high] = all.map(|sums| sums[lane]);
            let offset = first / weight;
            let squares = second / weight - offset * offset;
            merge(column, &[count, weight, origin, offset, squares, low, high, 0.0]);
        }
    }
}

impl ObservedMoments {
    /// # Errors
    /// Infinity in a row whose weight is above 0.
    pub fn of(rows: &Rows) -> Result<Self> {
        let (length, width) = (rows.source.n_rows(), rows.width());
        let held = 32.0 * width as f64 * parallel::count() as f64;
        memory::require(held, || format!("A summary of {width} columns"), "Use fewer columns.")?;
        let observe = |reader: &mut Reader, range: std::ops::Range<usize>| {
            let mut seen = Self(vec![EMPTY; width]);
            for block in parallel::pieces(range.len(), (8192 / width).clamp(32, 256)) {
                let block = range.start + block.start..range.start + block.end;
                add_block(&rows.read(block, reader)?, &mut seen.0);
            }
            if seen.0.iter().any(|own| own[5] == f64::NEG_INFINITY || own[6] == f64::INFINITY) {
                rows.refuse(range, f64::is_infinite)?;
            }
            Ok(seen)
        };
        let segments = parallel::pieces(length, ((1 << 19) / width).max(64));
        let merge = |total: &mut Self, part: Self| total.merge_from(&part);
        let total = parallel::reduce(segments, 3.0 * length as f64 * width as f64, observe, merge)?;
        let mut total = total.unwrap_or_else(|| Self(vec![EMPTY; width]));
        for (at, column) in total.0.iter_mut().enumerate() {
            column[1] *= rows.weight_unit();
            column[7] = rows.source.column_precision(at).epsilon();
        }
        Ok(total)
    }

    /// Of rows in which nothing was missing.
    pub fn of_complete(moments: &Moments) -> Self {
        let Moments { origin, offset, squares, minimum, maximum, epsilon, .. } = moments;
        let (count, weight) = (moments.count as f64, moments.weight);
        let column = |i: usize| {
            [count, weight, origin[i], offset[i], squares[i], minimum[i], maximum[i], epsilon[i]]
        };
        Self((0..moments.width()).map(column).collect())
    }

    pub fn merge_from(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| merge(ours, theirs));
    }

    /// The number of values in each column.
    pub fn counts(&self) -> Vec<f64> {
        self.0.iter().map(|column| column[0]).collect()
    }

    /// Each column's minimum and maximum. One without values counts as a constant 0.
    pub fn extremes(&self) -> (Vec<f64>, Vec<f64>) {
        self.0.iter().map(|own| if own[0] > 0.0 { (own[5], own[6]) } else { (0.0, 0.0) }).unzip()
    }

    /// Each variance has its own column's count less 1 as its divisor.
    pub(crate) fn statistics(&self) -> Result<Statistics> {
        let count = self.counts().into_iter().fold(2.0, f64::max) as usize;
        let mut moments = Moments { count, ..Moments::empty(self.0.len(), false) };
        (moments.minimum, moments.maximum) = self.extremes();
        for (at, &[count, _, origin, offset, squares, .., epsilon]) in self.0.iter().enumerate() {
            (moments.origin[at], moments.offset[at]) = (origin, offset);
            moments.squares[at] = squares * (count / (count - 1.0).max(1.0) / moments.bessel());
            moments.absolute_deviation[at] = f64::INFINITY;
            moments.epsilon[at] = epsilon;
        }
        Statistics::new(&moments)
    }
}
