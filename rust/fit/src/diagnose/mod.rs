//! What judges and interprets a fitted PCA: distances, control limits, noise spectra and varimax.

mod distributions;
mod noise_spectra;
mod squares;
mod subspace;
mod varimax;

pub use distributions::{chi_squared_quantile, f_quantile};
pub use noise_spectra::noise_spectra;
pub use subspace::{Distances, Subspace};
pub use varimax::varimax;
