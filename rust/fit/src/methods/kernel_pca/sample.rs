//! Copies some of the rows.

use ndarray::{Array1, Array2, aview1};

use crate::data::{Reader, Rows};
use crate::parallel::pieces;
use crate::{Result, parallel};

pub struct Sample {
    pub values: Array2<f64>,
    /// They sum to 1.
    pub weights: Array1<f64>,
}

impl Sample {
    /// One row at random from each of `size` equal runs of the rows whose weight is above 0, so
    /// that sorted data are covered evenly. With fewer rows than that, all of them.
    pub fn draw(rows: &Rows, size: usize, seed: u64) -> Result<Self> {
        let (count, size) = (rows.count(), size.min(rows.count()));
        let mut random = fastrand::Rng::with_seed(seed);
        let mut ranks = (0..size)
            .map(|run| random.u64((run * count / size) as u64..((run + 1) * count / size) as u64))
            .enumerate()
            .peekable();
        let (mut values, mut weights) = (Array2::zeros((size, rows.width())), Array1::zeros(size));
        let (mut reader, mut buffer, mut rank) = (Reader::default(), Default::default(), 0);
        for range in pieces(rows.source.n_rows(), 1024) {
            parallel::checkpoint()?;
            let known = rows.weights(range.clone(), &mut buffer)?;
            for (offset, row) in range.enumerate() {
                let weight = known.as_ref().map_or(1.0, |known| known[offset]);
                if let Some((slot, _)) = ranks.next_if(|&(_, next)| weight > 0.0 && next == rank) {
                    let block = rows.read::<f64>(row..row + 1, &mut reader)?;
                    values.row_mut(slot).assign(&aview1(&block.values[..rows.width()]));
                    weights[slot] = weight;
                }
                rank += u64::from(weight > 0.0);
            }
        }
        let total = weights.sum();
        Ok(Self { values, weights: weights / total })
    }
}
