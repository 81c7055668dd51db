//! The eigenvalues that independent columns have by chance.

use ndarray::{Array2, ArrayViewMut1};
use rand_distr::{ChiSquared, Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::SeedableRng;

use crate::linalg::{Eigh, multiply};
use crate::{Result, memory, parallel};

/// One row for each of `draws`: the descending eigenvalues of the covariance of independent normal
/// columns that have exactly these `variances`, with `freedom` degrees of freedom (n − 1).
///
/// No rows are drawn. Bartlett's triangular factor has the same distribution in at most p columns,
/// so a draw costs p·m², where m = min(`freedom`, p) is the number of eigenvalues.
///
/// # Errors
/// If there is no room for the draws.
pub fn noise_spectra(
    variances: &[f64],
    freedom: usize,
    draws: usize,
    seed: u64,
) -> Result<Array2<f64>> {
    let (width, rank) = (variances.len() as f64, variances.len().min(freedom));
    let one_draw = (width + 3.0 * rank as f64) * rank as f64;
    memory::require(
        draws.min(parallel::count()) as f64 * one_draw + draws as f64 * (rank as f64 + 1.0),
        || format!("Parallel analysis of {width} columns with {draws} draws"),
        "Use GavishDonoho, which draws nothing.",
    )?;
    let mut spectra = Array2::zeros((draws, rank));
    if rank == 0 {
        return Ok(spectra);
    }
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let tasks = spectra.outer_iter_mut().map(|spectrum| {
        random.jump();
        (random.clone(), spectrum)
    });
    let cycles = draws as f64 * one_draw * (10.0 + rank as f64 / 8.0);
    parallel::for_each(tasks, cycles, |(): &mut (), (random, spectrum)| {
        draw(variances, freedom, random, spectrum)
    })?;
    Ok(spectra)
}

fn draw(
    variances: &[f64],
    freedom: usize,
    mut random: Xoshiro256PlusPlus,
    mut spectrum: ArrayViewMut1<f64>,
) -> Result<()> {
    let rank = spectrum.len();
    let mut factor = Array2::<f64>::zeros((variances.len(), rank));
    for (index, (mut row, variance)) in factor.outer_iter_mut().zip(variances).enumerate() {
        row.iter_mut().take(index).for_each(|entry| *entry = StandardNormal.sample(&mut random));
        if index < rank {
            let square = ChiSquared::new((freedom - index) as f64).expect("rank <= freedom");
            row[index] = square.sample(&mut random).sqrt();
        }
        row *= variance.sqrt() / row.dot(&row).sqrt().max(f64::MIN_POSITIVE);
    }
    let values = Eigh::new(multiply(factor.t(), factor.view())?)?.values;
    spectrum.iter_mut().zip(values).for_each(|(entry, value)| *entry = value.max(0.0));
    Ok(())
}
