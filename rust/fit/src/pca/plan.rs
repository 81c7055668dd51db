//! The plan: which solvers to try, in order, and when to give one up.
//!
//! Costs are in cycles of one AVX2 core. They never depend on the thread count, since the solver
//! decides the last bits of the result.

use super::data_matrix::Side;
use super::outlook::steep_products;
use super::problem::Problem;
use crate::data::Rows;
use crate::linalg::cost::{
    basis_cycles, expected_products, least_budget, matrix_product_cycles, reduction_cycles,
};
use crate::precision::Precision;
use crate::{Result, memory};

pub const FEWER: &str = "Ask for fewer components, as in PCA(50), or use fewer rows or columns.";
const TOO_FINE: &str = "The last of them are null, or too small beside the first to be found in \
    less. Ask for fewer components, or standardize columns whose units differ.";

/// The components to plan for when only values are asked for, since more questions tend to follow.
pub const OPEN_COUNT: usize = 48;
/// The Jacobi SVD of wide rows, as a multiple of their Gram matrix and its reduction.
const SVD_COST: f64 = 6.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Iterative { side: Side, products: Precision, is_last_resort: bool },
    Direct { side: Side, products: Precision },
    Svd { side: Side },
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Iterative { .. } => "Lanczos",
            Self::Direct { side: Side::Columns, .. } => "covariance",
            Self::Direct { side: Side::Rows, .. } => "Gram",
            Self::Svd { .. } => "Jacobi SVD",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    rows: f64,
    columns: f64,
    /// The columns that are not constant, as far as is known.
    live: f64,
    precision: Precision,
    /// The number of stored entries, if the rows are sparse.
    nnz: Option<f64>,
    /// Whether the rows are 8-bit, and whether their products with each other are integers.
    holds_bytes: bool,
    is_exact: bool,
    has_rows: bool,
    has_covariance: bool,
    /// Where the spectrum is known to fall steeply: the products that resolve it.
    steep: Option<Precision>,
}

/// Whether the diagonal alone shows the first eigenvalue to be over `span` times the `count`-th.
///
/// Without its `j` largest columns, the matrix has a trace that `count − j` values must share.
pub fn spans_over(problem: &Problem, count: usize, span: f64) -> bool {
    // Most tables have too many large columns for that, and need no sorting.
    let is_large = |square: &&f64| **square * span > problem.largest_second_moment;
    if problem.variance.iter().filter(is_large).nth(count - 1).is_some() {
        return false;
    }
    let mut squares = problem.second_moments().to_vec();
    let (large, last, small) = squares.select_nth_unstable_by(count - 1, |a, b| b.total_cmp(a));
    large.sort_by(f64::total_cmp);
    let mut trace = *last + small.iter().sum::<f64>();
    let mut most = trace;
    for (index, square) in large.iter().enumerate() {
        trace += square;
        most = most.min(trace / (index + 2) as f64);
    }
    problem.largest_second_moment >= span * most
}

/// The `f64` values that the copies of a result take up on their way into a model.
pub fn component_values(count: usize, width: usize) -> f64 {
    5.0 * count as f64 * width as f64
}

/// Whether the first pass over `rows` should form their covariance, in their own precision.
///
/// # Errors
/// If no solver for that many components fits in memory.
pub fn starts_from_covariance(rows: &Rows, components: usize) -> Result<bool> {
    let (shape, count) = (Shape::of_rows(rows), components.min(rows.count()).min(rows.width()));
    // The sample must not be read before a job that is too large has been refused.
    let first = shape.next_that_fits(&mut shape.plan(count).into_iter(), count)?;
    let from_covariance =
        first == Method::Direct { side: Side::Columns, products: shape.precision };
    Ok(from_covariance && shape.with_outlook(rows, count)?.steep.is_none())
}

impl Shape {
    fn of_rows(rows: &Rows) -> Self {
        let nnz = rows.source.sparse().map(|sparse| sparse.nnz() as f64);
        // Sparse products are always formed in `f64`.
        let precision = if nnz.is_some() { Precision::Double } else { rows.source.precision() };
        Self {
            rows: rows.count() as f64,
            columns: rows.width() as f64,
            live: rows.width() as f64,
            precision,
            nnz,
            holds_bytes: rows.source.holds_bytes(),
            is_exact: rows.are_unweighted_bytes(),
            has_rows: true,
            has_covariance: false,
            steep: None,
        }
    }

    pub fn of(problem: &Problem, count: usize) -> Result<Self> {
        let has_covariance = problem.input.has_covariance();
        let live = problem.live.len() as f64;
        if problem.input.has_rows() {
            let rows = problem.input.centrable_rows()?;
            let shape = Self { has_covariance, live, ..Self::of_rows(&rows) };
            // A Gram matrix sums over the columns, so they must share one scale.
            let scales = || problem.live.iter().map(|&column| problem.scale[column]);
            let is_uniform = || scales().zip(scales().skip(1)).all(|(a, b)| a == b);
            let is_exact = shape.is_exact && (!shape.is_wide() || is_uniform());
            return Self { is_exact, ..shape }.with_outlook(&rows, count);
        }
        let (rows, columns) = (problem.statistics.count as f64, problem.scale.len() as f64);
        Ok(Self {
            rows,
            columns,
            live,
            precision: Precision::Double,
            nnz: None,
            holds_bytes: false,
            is_exact: false,
            has_rows: false,
            steep: None,
            has_covariance,
        })
    }

    /// Takes a look at the `rows`, where that could favour an iteration over a direct solver.
    fn with_outlook(self, rows: &Rows, count: usize) -> Result<Self> {
        let could_pay = |products| self.lanczos_budget(products, count) > 2 * count + 60;
        let is_open = self.is_wide() || !self.iterates(count);
        if count == 0
            || self.is_sparse()
            || self.has_covariance
            || !is_open
            || !could_pay(Precision::Double)
        {
            return Ok(self);
        }
        let steep = steep_products(rows, count)?.map(|products| products.max(self.precision));
        Ok(Self { steep: steep.filter(|&products| could_pay(products)), ..self })
    }

    /// Whether an iteration is worth a try, with nothing known of the spectrum. A failed try weighs
    /// more on a tall table, whose covariance is nearly all the cost.
    fn iterates(&self, count: usize) -> bool {
        let is_tall = self.rows > 8.0 * self.columns;
        let least = match (is_tall, self.is_very_wide()) {
            (true, _) => 1.4 * expected_products(count),
            (_, true) => expected_products(count).max(least_budget(count)),
            _ => least_budget(count),
        };
        self.has_rows
            && !self.has_covariance
            && self.lanczos_budget(self.precision, count) as f64 > least
    }

    /// Whether the vectors of an iteration, and their images, are too long for the cache.
    fn is_very_wide(&self) -> bool {
        self.columns > 32768.0 && !self.is_sparse()
    }

    pub fn is_sparse(&self) -> bool {
        self.nnz.is_some()
    }

    /// Whether the direct solvers work on rows rather than on columns.
    fn is_wide(&self) -> bool {
        self.rows < self.columns && self.has_rows && !self.has_covariance
    }

    fn side(&self) -> f64 {
        if self.is_wide() { self.rows } else { self.columns }
    }

    /// Forming the covariance or the Gram matrix.
    fn forming_cycles(&self, products: Precision) -> f64 {
        let side = self.side();
        let gain = if self.is_exact && products == Precision::Single { 2.5 } else { 1.0 };
        let forming = self.rows * self.columns * side / 2.0 / products.throughput() / gain;
        let lines = self.rows * self.columns / side;
        let from_stored = self.nnz.map(|nnz| 2.0 * nnz * nnz / lines + 10.0 * side * side);
        forming.min(from_stored.unwrap_or(forming))
    }

    /// The length of the vectors that are iterated on.
    fn lanczos_length(&self) -> f64 {
        if self.nnz.is_some() { self.side() } else { self.columns }
    }

    fn lanczos_product_cycles(&self, products: Precision, count: usize) -> f64 {
        // Bytes are widened anew on every pass.
        let each =
            if self.holds_bytes { 4.5 } else { 2.4 } + if self.is_very_wide() { 1.5 } else { 0.0 };
        self.nnz.map_or(each * self.rows * self.columns / products.throughput(), |nnz| 1.3 * nnz)
            + basis_cycles(self.lanczos_length(), count)
    }

    /// The `f64` values that a solver holds at its peak.
    fn values_held(&self, method: Method, count: usize) -> f64 {
        let (side, columns) = (self.side(), self.columns);
        let basis = 1.5 * crate::linalg::lanczos::largest_basis(count) as f64;
        let own = match method {
            Method::Iterative { side: Side::Rows, .. } => basis * self.rows,
            Method::Iterative { side: Side::Columns, .. } => basis * columns,
            Method::Direct { .. } => {
                side * side * if 4.0 * count as f64 > side { 6.0 } else { 3.0 }
            }
            Method::Svd { .. } => 6.0 * side * self.live + 6.0 * side.min(self.live).powi(2),
        };
        own + component_values(count, columns as usize)
    }

    /// How many products with the rows are worth trying before a direct solver.
    pub fn lanczos_budget(&self, products: Precision, count: usize) -> usize {
        if 2.0 * expected_products(count) > self.side() {
            return 0;
        }
        let (forming, on_rows) =
            (self.forming_cycles(products), self.lanczos_product_cycles(products, count));
        let mut budget = (forming + reduction_cycles(self.side(), products)) / on_rows;
        // The same iteration on the formed matrix may be the cheaper rival.
        let saving = on_rows - 1.5 * matrix_product_cycles(self.side(), count);
        if saving > 0.0 {
            budget = budget.min(forming / saving);
        }
        let dense_fits =
            memory::fits(self.values_held(Method::Direct { side: Side::Columns, products }, count));
        (if dense_fits { budget } else { budget.max(100.0 * expected_products(count)) }) as usize
    }

    /// Products to spend on one level of a spectrum before the SVD. That would make sparse rows
    /// dense, so they get many, once they have shown that they have levels.
    pub fn last_resort_budget(&self, count: usize, has_levels: bool) -> usize {
        let double = Precision::Double;
        if self.is_sparse() {
            return if has_levels {
                100 * expected_products(count) as usize
            } else {
                2 * count + 80
            };
        }
        let direct = self.forming_cycles(double) + reduction_cycles(self.side(), double);
        (SVD_COST * direct / self.lanczos_product_cycles(double, count)) as usize
    }

    /// The methods to try for `count` components, cheapest first.
    pub fn plan(&self, count: usize) -> Vec<Method> {
        let (own, double) = (self.precision, Precision::Double);
        let side = if self.is_wide() { Side::Rows } else { Side::Columns };
        let budget = |products| self.lanczos_budget(products, count) as f64;
        let iterates = self.iterates(count);
        // What `f32` cannot resolve falls steeply, and so takes few products.
        let (steep, is_single) = (3.0 * count as f64 + 60.0, own == Precision::Single);
        let retries = is_single && self.has_rows && budget(double) > steep;
        let iterative =
            |side, products| Method::Iterative { side, products, is_last_resort: false };
        // On the side of sparse rows the basis is shorter, and would cost more than they do.
        let iterated = if self.is_sparse() { side } else { Side::Columns };
        let last_resort =
            Method::Iterative { side: Side::Columns, products: double, is_last_resort: true };
        let spares_the_svd = self.live >= 2.0 * expected_products(count)
            && (self.is_sparse()
                || self.is_wide() && self.last_resort_budget(count, true) as f64 > steep);
        // The last values of a nearly square table are near 0, and its products the smaller cost.
        let long = self.rows.max(self.columns) / self.side();
        let skips_single = is_single
            && !self.has_covariance
            && 2.0 * count as f64 > self.side()
            && long < if self.is_wide() { 1.5 } else { 4.0 };
        let products = if self.has_covariance { Precision::Single } else { own };
        let is_steep = self.steep.is_some();
        let is_deep = self.steep == Some(double) && is_single;
        let (iterates, retries) = (iterates || is_steep, retries || is_steep && is_single);
        let methods = [
            (iterates && !is_deep, iterative(iterated, own)),
            (iterates && retries, iterative(iterated, double)),
            (iterates && iterated == Side::Rows, iterative(Side::Columns, double)),
            (!skips_single && !is_deep, Method::Direct { side, products }),
            (!iterates && retries, iterative(iterated, double)),
            // Sparse rows that are nearly dense, or narrow, may have had `f32` products too.
            (
                is_single || self.is_sparse() && self.has_covariance,
                Method::Direct { side, products: double },
            ),
            (spares_the_svd, last_resort),
            (true, Method::Svd { side }),
        ];
        methods.into_iter().filter_map(|(is_tried, method)| is_tried.then_some(method)).collect()
    }

    /// The next of the `methods`, which must fit in memory unless it is only a short cut.
    pub fn next_that_fits(
        &self,
        methods: &mut impl Iterator<Item = Method>,
        count: usize,
    ) -> Result<Method> {
        let is_passed_over = |method: &Method| {
            matches!(method, Method::Iterative { is_last_resort: true, .. })
                && !memory::fits(self.values_held(*method, count))
        };
        let method =
            methods.find(|method| !is_passed_over(method)).expect("the SVD always answers");
        let job = || {
            format!("Finding {count} components of {} rows × {} columns", self.rows, self.columns)
        };
        let advice = if matches!(method, Method::Svd { .. }) { TOO_FINE } else { FEWER };
        memory::require(self.values_held(method, count), job, advice)?;
        Ok(method)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_solver(rows: f64, columns: f64, count: usize) -> &'static str {
        let shape = Shape {
            rows,
            columns,
            live: columns,
            precision: Precision::Single,
            nnz: None,
            holds_bytes: false,
            is_exact: false,
            has_rows: true,
            has_covariance: false,
            steep: None,
        };
        shape.plan(count)[0].name()
    }

    #[test]
    fn each_kind_of_shape_gets_its_solver() {
        assert_eq!(first_solver(1e6, 50.0, 10), "covariance");
        assert_eq!(first_solver(400.0, 10304.0, 50), "Gram");
        assert_eq!(first_solver(1e4, 5e3, 50), "Lanczos");
        assert_eq!(first_solver(1e4, 2e3, 1000), "covariance");
    }
}
