//! Block Lanczos iteration for products that each cost a pass over a disk or a cluster.
//!
//! Passes are what is saved here, not arithmetic: the block is wider than the count that is
//! wanted, and the residuals are tested after every pass. Where the spectrum spans more than the
//! products resolve, it goes on in `f64`, and then locks one level of the spectrum after another.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, aview1, s, stack};

use super::Product;
use crate::linalg::{
    Eigen, Eigh, add_outer, extend_basis, fix_sign, lanczos, multiply, orthonormalize,
    random_vectors, remove_span,
};
use crate::pca::Problem;
use crate::precision::Precision;
use crate::{Result, memory};

/// The numbers in the basis at which it is cut back to its best vectors, if it has four blocks.
const BASIS_VALUES: usize = 25_000_000;
/// Below this ratio to the total variance, the rounding of the products themselves shows.
const DEEPEST: f64 = 1e-24;

pub type Pass<'a> = &'a mut dyn FnMut(Product) -> Result<Array2<f64>>;

/// The vectors that one pass multiplies, to find `count` of them.
pub fn block_size(count: usize) -> usize {
    (count + (count / 4).max(12)).next_multiple_of(16).max(32)
}

/// The problem's matrix over all the columns, in units of its largest diagonal entry.
struct Operator<'a> {
    pass: Pass<'a>,
    passes_left: usize,
    input: Precision,
    products: Precision,
    columns: Array2<f64>,
    scale: Array1<f64>,
    mean_term: Array1<f64>,
    rank_tolerance: Array1<f64>,
    trace: f64,
    unit: f64,
    /// Pairs that are projected out of every product.
    locked: Eigen,
}

impl<'a> Operator<'a> {
    fn new(problem: &Problem, pass: Pass<'a>, passes_left: usize) -> Self {
        let (statistics, width) = (&problem.statistics, problem.scale.len());
        let spread = |live: &Array1<f64>| {
            let mut all = Array1::zeros(width);
            problem.live.iter().zip(live).for_each(|(&column, &value)| all[column] = value);
            all
        };
        let mean_term = problem.mean_term.as_ref().map_or_else(|| Array1::zeros(width), spread);
        let squares = spread(&problem.variance) + &mean_term * &mean_term;
        let unit = squares.fold(f64::MIN_POSITIVE, |most, &own| most.max(own));
        let count = statistics.count as f64;
        let moderate = |&variance: &f64| variance == 0.0 || (1e-20..1e20).contains(&variance);
        let suits_f32 = statistics.variance.iter().all(moderate);
        let (origin, offset) = (aview1(&statistics.origin), aview1(&statistics.offset));
        Self {
            pass,
            passes_left,
            input: problem.precision(),
            products: if suits_f32 { problem.precision() } else { Precision::Double },
            columns: stack![Axis(0), origin, offset, aview1(&statistics.variance)],
            scale: &aview1(&problem.scale) * ((count / (count - 1.0)).sqrt() / unit.sqrt()),
            mean_term: mean_term / unit.sqrt(),
            rank_tolerance: spread(&problem.rank_tolerance) / unit,
            trace: (squares / unit).sum(),
            unit,
            locked: Eigen::none(width),
        }
    }

    fn times(&mut self, block: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.passes_left = self.passes_left.saturating_sub(1);
        let mut scaled = self.locked.deflate(block.to_owned())?;
        let along_mean = scaled.dot(&self.mean_term);
        scaled *= &self.scale;
        let (vectors, columns) = (scaled.view(), self.columns.view());
        let mut images = (self.pass)(Product { vectors, columns, products: self.products })?;
        images *= &self.scale;
        add_outer(&mut images, &along_mean, &self.mean_term);
        self.locked.deflate(images)
    }

    /// The least ratio to the largest value at which a value keeps the accuracy promise.
    fn span(&self) -> f64 {
        let promised = if self.input == Precision::Single { 5e-4 } else { 1e-9 };
        4.0 * self.products.epsilon() / promised
    }

    fn is_null(&self, value: f64, vector: ArrayView1<f64>) -> bool {
        value <= DEEPEST * self.trace + (&vector * &vector).dot(&self.rank_tolerance)
    }
}

/// How the iteration on one level of the spectrum ended. Each has a block of Ritz pairs.
enum Ending {
    /// All the pairs that were wanted have converged, or are null.
    Done(Eigen),
    /// This many have converged, and the rest are too small beside them.
    Level(Eigen, usize),
    /// `f32` products cannot resolve the pairs that are wanted.
    TooCoarse(Eigen),
}

/// Iterates from the block `start` for `count` pairs, unless the passes run out.
fn iterate(operator: &mut Operator, start: Array2<f64>, count: usize) -> Result<Option<Ending>> {
    let (block, width) = start.dim();
    let most = (BASIS_VALUES / width / block).clamp(4, 16).min(width / block - 3) * block;
    let job = || format!("Finding {count} components of {width} columns");
    memory::require(((most + 8 * block) * width) as f64, job, "Ask for fewer components.")?;
    let (mut basis, mut projected) = (Array2::zeros((most, width)), Array2::zeros((most, most)));
    let mut pending = extend_basis(operator.locked.vectors.view(), start)?;
    let (mut size, tolerance) = (0, lanczos::tolerance(operator.input));
    while operator.passes_left > 0 {
        let mut images = operator.times(pending.view())?;
        basis.slice_mut(s![size..size + block, ..]).assign(&pending);
        size += block;
        let known = basis.slice(s![..size, ..]);
        let overlap = remove_span(known, &mut images)?;
        projected.slice_mut(s![..size, size - block..size]).assign(&overlap.t());
        pending = extend_basis(known, images.clone())?;
        if size == block {
            continue;
        }
        let ritz = Eigh::new(projected.slice(s![..size, ..size]).to_owned())?;
        let kept = if size == most { most / block / 2 * block } else { block };
        let (values, mixes) = (&ritz.values[..kept], ritz.vectors(kept)?);
        let vectors = multiply(mixes.view(), known)?;
        let residuals = multiply(mixes.slice(s![..count, size - block..]), images.view())?;
        // A value is off by its squared residual over its gap to what lies beyond the block.
        let has_converged = |&rank: &usize| {
            let (most, gap) = (tolerance * values[rank], values[rank] - values[block - 1]);
            let allowed = (most / 50.0 * gap).sqrt().max(most / 50.0).min(most);
            residuals.row(rank).dot(&residuals.row(rank)).sqrt() <= allowed
        };
        let converged = (0..count).take_while(has_converged).count();
        let are_null = |first: usize| {
            size > 2 * block
                && (first..count).all(|rank| operator.is_null(values[rank], vectors.row(rank)))
        };
        let pairs = || Eigen {
            values: values[..block].to_vec(),
            vectors: vectors.slice(s![..block, ..]).to_owned(),
        };
        // The variance that is dropped comes from a subtraction, which must leave some digits.
        let leaves_little = values[..count].iter().sum::<f64>() > 0.999 * operator.trace;
        let is_coarse = operator.products == Precision::Single;
        match lanczos::top_level(&values[..count], operator.span()) {
            _ if are_null(0) => return Ok(Some(Ending::Done(pairs()))),
            // The first values rise a long way yet.
            level if is_coarse && (level.is_some() || leaves_little) && size > 2 * block => {
                return Ok(Some(Ending::TooCoarse(pairs())));
            }
            Some(level) if !is_coarse && converged >= level => {
                return Ok(Some(Ending::Level(pairs(), level)));
            }
            None if !(is_coarse && leaves_little)
                && (converged == count || are_null(converged)) =>
            {
                return Ok(Some(Ending::Done(pairs())));
            }
            _ => {}
        }
        if size == most {
            basis.slice_mut(s![..kept, ..]).assign(&vectors);
            projected.fill(0.0);
            projected.diag_mut().slice_mut(s![..kept]).assign(&aview1(values));
            size = kept;
        }
    }
    Ok(None)
}

/// The `count` leading pairs, with the conventional signs, or `None` if `passes` are too few.
pub fn leading_pairs(
    problem: &Problem,
    count: usize,
    passes: usize,
    pass: Pass,
) -> Result<Option<Eigen>> {
    let (block, width) = (block_size(count), problem.scale.len());
    if count == 0 || width < 8 * block {
        return Ok(None);
    }
    let mut operator = Operator::new(problem, pass, passes);
    let mut start = random_vectors(block, width, 1);
    while operator.locked.values.len() < count {
        let wanted = count - operator.locked.values.len();
        let Eigen { values, vectors } = match iterate(&mut operator, start, wanted)? {
            None => return Ok(None),
            Some(Ending::TooCoarse(pairs)) => {
                (operator.products, start) = (Precision::Double, pairs.vectors);
                continue;
            }
            Some(Ending::Done(pairs)) => {
                start = Array2::zeros((0, 0));
                pairs.leading(wanted)
            }
            Some(Ending::Level(pairs, level)) => {
                let mut found = pairs.leading(level);
                // Each product shrinks what is left of the lower levels in these by the gap.
                for _ in 0..2 {
                    let images = operator.times(found.vectors.view())?;
                    let Some(better) = orthonormalize(images)? else { return Ok(None) };
                    found.vectors = better;
                }
                start = pairs.vectors;
                let seed = (operator.locked.values.len() + 2) as u64;
                start.slice_mut(s![..level, ..]).assign(&random_vectors(level, width, seed));
                found
            }
        };
        let vectors = extend_basis(operator.locked.vectors.view(), vectors)?;
        operator.locked.values.extend(values);
        operator.locked.vectors.append(Axis(0), vectors.view()).expect("equal lengths");
    }
    let mut eigen = operator.locked.clone();
    let pairs = eigen.values.iter_mut().zip(eigen.vectors.rows_mut()).enumerate();
    for (rank, (value, mut vector)) in pairs {
        if rank >= problem.rank_limit() || operator.is_null(*value, vector.view()) {
            *value = 0.0;
        } else {
            *value *= operator.unit;
            let is_dead = |&column: &usize| problem.live.binary_search(&column).is_err();
            (0..width).filter(is_dead).for_each(|column| vector[column] = 0.0);
        }
        fix_sign(vector);
    }
    let mut eigen = eigen.sorted();
    eigen.vectors = extend_basis(eigen.vectors.slice(s![..0, ..]), eigen.vectors.clone())?;
    Ok(Some(eigen))
}
