//! The cost model: which route to take, and when to give one up.
//!
//! Costs are in cycles of one AVX2 core. They never depend on the thread count, since the route
//! decides the last bits of the result.

use super::Problem;
use crate::data::Rows;
use crate::linalg::cost::{
    basis_cycles, expected_products, matrix_product_cycles, reduction_cycles,
};
use crate::precision::Precision;
use crate::{Error, Result, memory, parallel};

pub const FEWER: &str = "Ask for fewer components, as in PCA(50), or use fewer rows or columns.";
const TOO_FINE: &str = "The last of them are null, or too small beside the first to be found in \
    less. Ask for fewer components, or standardize columns whose units differ.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Block Krylov iteration over the rows.
    Krylov(Precision),
    /// The covariance or the Gram matrix, whichever is smaller.
    Dense(Precision),
    /// Krylov iteration over sparse rows, on one level of the spectrum after another.
    Deflated,
    Careful,
}

#[derive(Clone, Copy)]
pub struct Shape {
    rows: f64,
    columns: f64,
    /// The columns that are not constant, as far as is known.
    live: f64,
    precision: Precision,
    /// The number of stored entries, if the rows are sparse.
    stored: Option<f64>,
    has_rows: bool,
    has_covariance: bool,
}

/// The `f64` values that the copies of a result take up on their way into a model.
pub fn component_values(count: usize, width: usize) -> f64 {
    5.0 * count as f64 * width as f64
}

/// Products to spend on one level of a spectrum. Until there are levels, only enough to see one.
pub fn deflation_budget(count: usize, has_levels: bool) -> usize {
    if has_levels { 100 * expected_products(count) as usize } else { 2 * count + 80 }
}

/// Whether the first pass over `rows` should form their covariance.
///
/// # Errors
/// If no route to that many components fits in memory.
pub fn starts_from_covariance(rows: &Rows, components: usize) -> Result<bool> {
    let (count, width) = (rows.count(), rows.width());
    let shape = Shape::of_rows(rows);
    Ok(matches!(shape.next_route(None, components.min(count).min(width))?, Kind::Dense(_))
        && !shape.is_wide())
}

impl Shape {
    fn of_rows(rows: &Rows) -> Self {
        let stored = rows.source.sparse().map(|sparse| sparse.nnz() as f64);
        // Sparse products are always formed in `f64`.
        let precision = if stored.is_some() { Precision::Double } else { rows.source.precision() };
        Self {
            rows: rows.count() as f64,
            columns: rows.width() as f64,
            live: rows.width() as f64,
            precision,
            stored,
            has_rows: true,
            has_covariance: false,
        }
    }

    pub fn of(problem: &Problem) -> Result<Self> {
        let has_covariance =
            problem.table.peek(|known| known.covariance.is_some() || known.uncorrelated);
        let live = problem.live.len() as f64;
        if problem.table.has_rows() {
            return Ok(Self { has_covariance, live, ..Self::of_rows(&problem.rows()?) });
        }
        let (rows, columns) = (problem.statistics.count as f64, problem.table.width as f64);
        Ok(Self {
            rows,
            columns,
            live,
            precision: Precision::Double,
            stored: None,
            has_rows: false,
            has_covariance,
        })
    }

    /// Whether the dense routes work on rows rather than on columns.
    pub fn is_wide(&self) -> bool {
        self.rows < self.columns && self.has_rows && !self.has_covariance
    }

    fn side(&self) -> f64 {
        if self.is_wide() { self.rows } else { self.columns }
    }

    /// Forming the covariance or the Gram matrix.
    fn forming_cycles(&self) -> f64 {
        let side = self.side();
        let forming = self.rows * self.columns * side / 2.0 / self.precision.throughput();
        let lines = self.rows * self.columns / side;
        let from_stored =
            self.stored.map(|stored| 2.0 * stored * stored / lines + 10.0 * side * side);
        forming.min(from_stored.unwrap_or(forming))
    }

    /// The length of the vectors that are iterated on.
    fn krylov_length(&self) -> f64 {
        if self.stored.is_some() { self.side() } else { self.columns }
    }

    fn krylov_product_cycles(&self, products: Precision, count: usize) -> f64 {
        self.stored
            .map_or(2.4 * self.rows * self.columns / products.throughput(), |stored| 1.3 * stored)
            + basis_cycles(self.krylov_length(), count)
    }

    /// The `f64` values that a route holds at its peak.
    fn values_held(&self, kind: Kind, count: usize) -> f64 {
        let (side, columns) = (self.side(), self.columns);
        let own = match kind {
            Kind::Krylov(_) => {
                1.5 * crate::linalg::lanczos::largest_basis(count) as f64 * self.krylov_length()
            }
            Kind::Dense(_) => side * side * if 4.0 * count as f64 > side { 6.0 } else { 3.0 },
            Kind::Deflated => 1.5 * crate::linalg::lanczos::largest_basis(count) as f64 * self.live,
            Kind::Careful if self.is_wide() => {
                6.0 * side * self.live + 6.0 * side.min(self.live).powi(2)
            }
            Kind::Careful => 6.0 * side * columns + 6.0 * side * side,
        };
        let shares_products = side * side * columns > 8.0 * parallel::PARALLEL_CYCLES;
        let buffers = if shares_products { (parallel::count() - 1).min(4) as f64 } else { 0.0 };
        own + buffers * memory::BLAS_BUFFER + component_values(count, columns as usize)
    }

    /// How many products with the rows are worth trying before a dense route.
    pub fn krylov_budget(&self, products: Precision, count: usize) -> usize {
        if 2.0 * expected_products(count) > self.side() {
            return 0;
        }
        let (forming, on_rows) =
            (self.forming_cycles(), self.krylov_product_cycles(products, count));
        let mut budget = (forming + reduction_cycles(self.side(), self.precision)) / on_rows;
        // The same iteration on the formed matrix may be the cheaper rival.
        let saving = on_rows - 1.5 * matrix_product_cycles(self.side(), count);
        if saving > 0.0 {
            budget = budget.min(forming / saving);
        }
        let dense_fits = memory::fits(self.values_held(Kind::Dense(products), count));
        (if dense_fits { budget } else { budget.max(100.0 * expected_products(count)) }) as usize
    }

    /// The route to try once `declined` has given up.
    pub fn next_route(&self, declined: Option<Kind>, count: usize) -> Result<Kind> {
        let krylov_pays = |products| {
            self.has_rows
                && !self.has_covariance
                && self.krylov_budget(products, count) as f64 > 1.4 * expected_products(count)
        };
        // Deflation comes second, since the careful route would make sparse rows dense.
        let deflates = || {
            self.stored.is_some()
                && self.live >= 2.0 * expected_products(count)
                && memory::fits(self.values_held(Kind::Deflated, count))
        };
        let iterates_first = krylov_pays(self.precision);
        let kind = match declined {
            Some(Kind::Krylov(_)) if deflates() => Kind::Deflated,
            Some(Kind::Dense(_)) if !iterates_first && deflates() => Kind::Deflated,
            Some(Kind::Deflated) if !iterates_first => Kind::Careful,
            None if iterates_first => Kind::Krylov(self.precision),
            Some(Kind::Krylov(Precision::Single))
                if krylov_pays(Precision::Double)
                    && self.krylov_budget(Precision::Double, count) as f64
                        > 8.0 * expected_products(count) =>
            {
                Kind::Krylov(Precision::Double)
            }
            None | Some(Kind::Krylov(_) | Kind::Deflated) => {
                Kind::Dense(if self.has_covariance { Precision::Single } else { self.precision })
            }
            Some(Kind::Dense(Precision::Single))
                if self.has_rows && self.precision == Precision::Single =>
            {
                Kind::Dense(Precision::Double)
            }
            Some(Kind::Dense(_)) => Kind::Careful,
            Some(Kind::Careful) => return Err(Error::Solver("no route is left".into())),
        };
        let job = || {
            format!("Finding {count} components of {} rows × {} columns", self.rows, self.columns)
        };
        let advice = if kind == Kind::Careful { TOO_FINE } else { FEWER };
        memory::require(self.values_held(kind, count), job, advice)?;
        Ok(kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_route(rows: f64, columns: f64, count: usize) -> (Kind, bool) {
        let shape = Shape {
            rows,
            columns,
            live: columns,
            precision: Precision::Single,
            stored: None,
            has_rows: true,
            has_covariance: false,
        };
        (shape.next_route(None, count).unwrap(), shape.is_wide())
    }

    #[test]
    fn each_kind_of_shape_gets_its_route() {
        let dense = Kind::Dense(Precision::Single);
        assert_eq!(first_route(1e6, 50.0, 10), (dense, false));
        assert_eq!(first_route(400.0, 10304.0, 50), (dense, true));
        assert_eq!(first_route(1e4, 5e3, 50).0, Kind::Krylov(Precision::Single));
        assert_eq!(first_route(1e4, 2e3, 1000), (dense, false));
    }
}
