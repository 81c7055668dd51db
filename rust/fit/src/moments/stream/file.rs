//! Streaming moments as a summary file, in the container of the model file.

use std::sync::Arc;

use eigenpipe_runtime::Level;
use eigenpipe_runtime::file::Label;
use eigenpipe_runtime::file::container::{self, Borrowed, damaged};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Factor, Parts, StreamingMoments};
use crate::data::{Rows, Strided};
use crate::moments::merge::Moments;
use crate::precision::Precision;
use crate::{Result, memory};

const KIND: &str = "summary";
const VECTORS: [&str; 7] =
    ["origin", "offset", "minimum", "maximum", "squares", "epsilon", "absolute_deviation"];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    count: usize,
    weight: f64,
    f32_products: bool,
    labels: Option<Vec<Label>>,
    /// Format 1 lacks these two.
    concentration: Option<f64>,
    principal: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    levels: LevelCounts,
}

/// Each categorical column's position and levels, with their numbers of rows. Such a column has an
/// indicator for each among the moments.
pub type LevelCounts = Vec<(usize, Vec<(Option<Level>, usize)>)>;

/// The number of input columns behind `width` columns of moments, if `levels` suit them.
fn n_inputs(width: usize, levels: &LevelCounts) -> Option<usize> {
    let less = |width: usize, own: &(usize, Vec<_>)| width.checked_sub(own.1.len().checked_sub(1)?);
    let inputs = levels.iter().try_fold(width, less)?;
    levels.iter().map(|own| own.0).chain([inputs]).is_sorted_by(|a, b| a < b).then_some(inputs)
}

fn upper_triangle(width: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..width).flat_map(move |i| (i..width).map(move |j| (i, j)))
}

impl StreamingMoments {
    pub fn to_bytes(&self, labels: Option<Vec<Label>>, levels: LevelCounts) -> Result<Vec<u8>> {
        let Self { moments, parts } = self.flushed()?;
        memory::require(3.0 * self.size() as f64, || "Writing the summary".into(), memory::RAISE)?;
        let (mut columns, width) = (moments.of_columns(), moments.width());
        if moments.count == 0 {
            // No rows have no extremes, and the file holds only finite numbers.
            (columns.minimum, columns.maximum) = (vec![0.0; width], vec![0.0; width]);
        }
        let mut tensors = Borrowed::new();
        for (name, values) in VECTORS.into_iter().zip(columns.vectors()) {
            tensors.insert(name.into(), (vec![width], values));
        }
        let upper: Option<Vec<f64>> =
            moments.comoments.as_ref().map(|all| upper_triangle(width).map(|at| all[at]).collect());
        if let Some(upper) = &upper {
            tensors.insert("comoments".into(), (vec![upper.len()], upper));
        }
        let factor = parts.as_ref().map(|parts| parts.factor.joined(width)).transpose()?;
        if let Some(factor) = factor.as_ref().filter(|factor| !factor.is_empty()) {
            let values = factor.as_slice().expect("row-major");
            tensors.insert("factor".into(), (factor.shape().to_vec(), values));
        }
        let content = Content {
            count: moments.count,
            weight: moments.weight,
            f32_products: moments.products == Precision::Single,
            labels,
            concentration: Some(moments.concentration),
            principal: parts.map(|parts| parts.factor.is_principal),
            levels,
        };
        Ok(container::write(KIND, &content, &tensors)?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<(Self, Option<Vec<Label>>, LevelCounts)> {
        memory::require(bytes.len() as f64 / 2.0, || "Reading the summary".into(), memory::RAISE)?;
        let (format, content, mut tensors) = container::read(KIND, bytes)?;
        let Content { count, weight, f32_products, labels, concentration, principal, levels } =
            content;
        let width = tensors.get("origin").map_or(0, |origin| origin.values.len());
        let [has_comoments, has_rows] =
            ["comoments", "rows"].map(|name| tensors.contains_key(name));
        let mut take = |name: &str, shape: &[usize]| {
            let tensor = tensors.remove(name).filter(|tensor| tensor.shape == shape && width > 0);
            tensor
                .map(|tensor| tensor.values)
                .ok_or_else(|| damaged(format!("it lacks a tensor {name:?} of shape {shape:?}")))
        };
        let upper = has_comoments
            .then(|| take("comoments", &[width.saturating_mul(width + 1) / 2]))
            .transpose()?;
        let mut moments = Moments::empty(width, has_comoments);
        let stored = if format == 1 { &VECTORS[..6] } else { &VECTORS };
        for (name, field) in stored.iter().zip(moments.vectors()) {
            let values = take(name, &[width])?;
            if count > 0 {
                *field = values;
            }
        }
        if let (Some(comoments), Some(upper)) = (&mut moments.comoments, upper) {
            upper_triangle(width).zip(upper).for_each(|(at, value)| comoments[at] = value);
        }
        (moments.count, moments.weight) = (count, weight);
        moments.products = if f32_products { Precision::Single } else { Precision::Double };
        moments.concentration = concentration.unwrap_or(1.0 / count.max(1) as f64);
        if format == 1 && count > 0 {
            let ranges = moments.maximum.iter().zip(&moments.minimum).map(|(high, low)| high - low);
            moments.absolute_deviation = ranges.collect();
        }

        let factor = match principal {
            None if format == 1 && has_rows => {
                let rows = Arc::new(Strided::from_vec(take("rows", &[count, width])?, width));
                let weights = Arc::new(Strided::from_vec(take("weights", &[count])?, 1));
                let rows = Rows::weighted(rows, weights).map_err(damaged)?;
                (rows.count() == count).then_some(Factor::of(&rows, &moments)?)
            }
            None => None,
            Some(_) if count < 2 => Some(Factor::default()),
            Some(is_principal) => {
                let shape = [count - 1, width];
                let block = Array2::from_shape_vec(shape, take("factor", &shape)?);
                Some(Factor::new(block.expect("of that shape"), is_principal))
            }
        };
        let weights_agree = match count {
            0 => weight == 0.0,
            _ => weight > 0.0 && count < 1 << 53 && moments.concentration > 0.0,
        };
        if !weights_agree
            || !tensors.is_empty()
            || (factor.is_some() && has_comoments)
            || n_inputs(width, &levels)
                .is_none_or(|inputs| labels.as_ref().is_some_and(|labels| labels.len() != inputs))
        {
            return Err(damaged("its count, weight, labels and tensors do not agree").into());
        }
        Ok((
            Self::checked(moments, factor.map(|factor| Parts { matrix: None, factor }))?,
            labels,
            levels,
        ))
    }
}
