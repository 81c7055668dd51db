//! Statistics of rows that merge, and the passes that accumulate them.

mod accumulate;
mod dense;
mod histogram;
mod merge;
mod observed;
mod quantiles;
mod sparse;
mod statistics;
mod stream;

pub use accumulate::accumulate;
pub use histogram::bins;
pub use merge::Moments;
pub use observed::observed;
pub use quantiles::quantiles;
pub(crate) use statistics::{Covariance, NULL_GRAINS, Statistics, check_count};
pub use stream::{StreamingMoments, WithMask};
