//! Questions about remote rows that take more passes than the one for their moments.

use eigenpipe_runtime::Step;
use ndarray::Array2;

use super::StageInput;
use crate::Result;
use crate::batched::{Product, leading_pairs, stand_ins};
use crate::linalg::Eigen;
use crate::moments::StreamingMoments;
use crate::parallel::lock;
use crate::pca::{Input, Problem};

impl StageInput {
    /// As [`StageInput::eigen`], by Lanczos iteration in which `pass` does the products. It is
    /// `None` if `passes` are too few, or if the covariance is at hand.
    pub fn eigen_in_passes(
        &self,
        count: usize,
        centred: bool,
        passes: usize,
        pass: &mut dyn FnMut(Product) -> Result<Array2<f64>>,
    ) -> Result<Option<Eigen>> {
        if self.table.has_covariance() || self.table.has_rows() {
            return Ok(None);
        }
        let mean = (!centred).then(|| self.mean()).transpose()?;
        let problem = Problem::new(self.table.clone(), self.live_scale()?, mean)?;
        leading_pairs(&problem, count, passes, pass)
    }

    /// Makes later answers as accurate as those from rows in memory. If that takes another pass,
    /// `pass` gives the moments of the table's rows after one more step.
    pub fn refine_in_a_pass(
        &self,
        pass: &mut dyn FnMut(Step) -> Result<StreamingMoments>,
    ) -> Result<()> {
        if let Some(rows) = stand_ins(&*self.table, pass)? {
            lock(&self.table.known).centred_rows = Some(rows);
            self.decompositions.iter().for_each(|earlier| *lock(earlier) = None);
        }
        Ok(())
    }
}
