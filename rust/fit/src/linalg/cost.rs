//! What the eigensolvers cost, in cycles of one AVX2 core.

use crate::precision::Precision;

/// The part of a budget that goes to values alone. A rule that asks for them may ask for many more,
/// and then the whole iteration was in vain.
pub const OPEN_PATIENCE: f64 = 0.3;

/// Products with one vector that block Lanczos typically needs on a power-law spectrum.
pub fn expected_products(count: usize) -> f64 {
    3.0 * count as f64 + 150.0
}

/// A budget that is worth a try. A steep spectrum converges within it, and a flat one is seen to be
/// hopeless after under half of it.
pub fn least_budget(count: usize) -> f64 {
    4.5 * count as f64 + 70.0
}

/// The cycles that Lanczos iteration spends on its own basis for each product.
pub fn basis_cycles(length: f64, count: usize) -> f64 {
    let size = expected_products(count);
    length * size / 3.0 + 6.0 * size * size
}

/// The dense eigenproblem of a `size` × `size` matrix.
pub fn reduction_cycles(size: f64, precision: Precision) -> f64 {
    size * size * (size * precision.size() as f64 / 44.0 + 30.0)
}

/// One product with a formed matrix, and its share of the work on the basis.
pub fn matrix_product_cycles(size: f64, count: usize) -> f64 {
    size * size / 5.0 + basis_cycles(size, count)
}

/// How many products with a formed matrix are worth trying before reducing it, if any.
pub fn matrix_budget(size: usize, count: usize, precision: Precision) -> Option<usize> {
    let size = size as f64;
    let budget = reduction_cycles(size, precision) / matrix_product_cycles(size, count);
    (budget > least_budget(count)).then_some(budget.min(size / 1.5) as usize)
}
