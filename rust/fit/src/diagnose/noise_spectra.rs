//! The eigenvalues that independent columns have by chance.

use ndarray::{Array2, ArrayViewMut1};
use rand_distr::{ChiSquared, Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::SeedableRng;

use crate::linalg::{Eigh, gram};
use crate::{Result, memory, parallel};

/// One row for each of `draws`: the descending eigenvalues of the covariance of independent normal
/// columns that have exactly these `variances`, with `freedom` degrees of freedom (n − 1).
///
/// No rows are drawn. Bartlett's triangular factor has the same distribution in at most p columns,
/// so a draw costs p·m², where m = min(`freedom`, p) is the number of eigenvalues.
///
/// The rows of a weighted sample that are `heavy`, given as fractions of the total weight, are drawn
/// one by one. `freedom` is then the effective number of the others.
///
/// # Errors
/// If there is no room for the draws.
pub fn noise_spectra(
    variances: &[f64],
    freedom: usize,
    heavy: &[f64],
    draws: usize,
    seed: u64,
) -> Result<Array2<f64>> {
    let (width, rank) = (variances.len() as f64, variances.len().min(freedom + heavy.len()));
    let one_draw = (width + 3.0 * rank as f64) * (rank + heavy.len()) as f64;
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
        draw(variances, freedom, heavy, random, spectrum)
    })?;
    Ok(spectra)
}

fn draw(
    variances: &[f64],
    freedom: usize,
    heavy: &[f64],
    mut random: Xoshiro256PlusPlus,
    mut spectrum: ArrayViewMut1<f64>,
) -> Result<()> {
    let rank = variances.len().min(freedom);
    let others = ((1.0 - heavy.iter().sum::<f64>()).max(0.0) / freedom.max(1) as f64).sqrt();
    let mut factor = Array2::<f64>::zeros((variances.len(), rank + heavy.len()));
    for (index, (mut row, variance)) in factor.outer_iter_mut().zip(variances).enumerate() {
        row.iter_mut()
            .take(index.min(rank))
            .for_each(|entry| *entry = StandardNormal.sample(&mut random));
        if index < rank {
            let square = ChiSquared::new((freedom - index) as f64).expect("rank <= freedom");
            row[index] = square.sample(&mut random).sqrt();
        }
        if !heavy.is_empty() {
            row *= others;
            let own = &mut row.as_slice_mut().expect("row-major")[rank..];
            own.iter_mut().for_each(|entry| *entry = StandardNormal.sample(&mut random));
            let mean: f64 = own.iter().zip(heavy).map(|(entry, fraction)| entry * fraction).sum();
            own.iter_mut()
                .zip(heavy)
                .for_each(|(entry, fraction)| *entry = (*entry - mean) * fraction.sqrt());
        }
        row *= variance.sqrt() / row.dot(&row).sqrt().max(f64::MIN_POSITIVE);
    }
    let shorter = if factor.nrows() < factor.ncols() { factor.view() } else { factor.t() };
    let values = Eigh::new(gram(shorter)?)?.values;
    spectrum.iter_mut().zip(values).for_each(|(entry, value)| *entry = value.max(0.0));
    Ok(())
}
