//! What judges a fitted PCA: distances from it, control limits and the spectra of noise.

mod distances;
mod distributions;
mod incomplete;
mod noise_spectra;
mod squares;
mod stored;
mod subspace;

pub use distances::Distances;
pub use distributions::{chi_squared_quantile, f_quantile};
pub use noise_spectra::noise_spectra;
pub use subspace::Subspace;
