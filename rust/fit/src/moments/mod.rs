//! Statistics of rows that merge, and the passes that accumulate them.

mod accumulate;
mod bands;
mod checksum;
mod covariance;
mod dense;
mod given;
mod histogram;
mod indicators;
mod levels;
mod merge;
mod observed;
mod observed_moments;
mod order_statistics;
mod quantile_method;
mod quantiles;
mod round_off;
mod sparse;
mod stream;
mod yeo_johnson;

pub use accumulate::accumulate;
pub use checksum::checksum;
pub(crate) use covariance::Covariance;
pub(crate) use dense::{Blocking, Centred, Form};
pub(crate) use given::UNKNOWN_EXTREME;
pub use given::{of_covariance, with_lost_covariance};
pub use histogram::{Bin, histograms, merge_histograms, search_quantiles};
pub use levels::frequencies;
pub use merge::Moments;
pub use observed::Observed;
pub use observed_moments::ObservedMoments;
pub use quantile_method::Level;
pub use quantiles::quantiles;
pub(crate) use round_off::{MOST_TOLERANCE, Statistics, check_count, round_off};
pub use stream::{Combination, LevelCounts, StreamingMoments};
pub use yeo_johnson::yeo_johnson_sums;
