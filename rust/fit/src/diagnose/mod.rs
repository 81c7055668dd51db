//! What judges and interprets a fitted PCA: distances, control limits, noise spectra and varimax.

mod distances;
mod distributions;
mod noise_spectra;
mod squares;
mod stored;
mod subspace;
mod varimax;

pub use distances::Distances;
pub use distributions::{chi_squared_quantile, f_quantile};
pub use noise_spectra::noise_spectra;
pub use subspace::Subspace;
pub use varimax::varimax;
