//! The largest magnitude in a table.

use eigenpipe_runtime::Model;
use eigenpipe_simd::elementwise::largest_magnitude;

use super::StageInput;
use crate::Result;
use crate::moments::accumulate;
use crate::precision::Precision;

impl StageInput {
    /// As from [`StageInput::extremes`], but a pass over `f32` rows is made as `transform` would.
    pub fn largest_magnitude(&self) -> Result<f64> {
        let is_unread = self.accumulated().is_none() && self.is_single() && !self.needs_f64();
        let rows =
            self.table.input_rows().filter(|rows| is_unread && rows.source.sparse().is_none());
        let (minimum, maximum) = match rows {
            Some(rows) => {
                let steps = [&self.table.steps[..], &self.steps].concat();
                let mapped =
                    rows.mapped(Model::new(rows.width(), steps, false)?, Precision::Single);
                let moments = accumulate(&mapped, false, Precision::Single)?;
                (moments.minimum, moments.maximum)
            }
            None => self.extremes()?,
        };
        Ok(largest_magnitude(&minimum).max(largest_magnitude(&maximum)))
    }
}
