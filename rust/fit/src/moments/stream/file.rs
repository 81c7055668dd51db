//! A tally as a file, in the container of the model file.

use std::sync::Arc;

use eigenpipe_runtime::file::Label;
use eigenpipe_runtime::file::container::{self, Borrowed, damaged};
use serde::{Deserialize, Serialize};

use super::{Batch, StreamingMoments};
use crate::Result;
use crate::moments::Moments;
use crate::precision::Precision;

const KIND: &str = "summary";
const VECTORS: [&str; 6] = ["origin", "offset", "minimum", "maximum", "squares", "epsilon"];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    count: usize,
    weight: f64,
    f32_products: bool,
    labels: Option<Vec<Label>>,
}

impl StreamingMoments {
    pub fn to_bytes(&self, labels: Option<Vec<Label>>) -> Result<Vec<u8>> {
        let Moments {
            count,
            weight,
            origin,
            offset,
            minimum,
            maximum,
            squares,
            comoments,
            epsilon,
            products,
        } = &*self.summary;
        let width = origin.len();
        // No rows have no extremes, and the file holds only finite numbers.
        let (minimum, maximum) = if *count == 0 { (origin, origin) } else { (minimum, maximum) };
        let mut tensors = Borrowed::new();
        for (name, values) in
            VECTORS.into_iter().zip([origin, offset, minimum, maximum, squares, epsilon])
        {
            tensors.insert(name.into(), (vec![width], values));
        }
        let upper: Option<Vec<f64>> = comoments
            .as_ref()
            .map(|all| (0..width).flat_map(|i| (i..width).map(move |j| all[(i, j)])).collect());
        tensors
            .extend(upper.as_deref().map(|upper| ("comoments".into(), (vec![upper.len()], upper))));
        let held = self.held.as_deref().map(Batch::joined).transpose()?;
        if let Some(Batch { values, weights }) = &held {
            tensors.insert("rows".into(), (vec![*count, width], values));
            tensors.insert("weights".into(), (vec![*count], weights));
        }
        let content = Content {
            count: *count,
            weight: *weight,
            f32_products: *products == Precision::Single,
            labels,
        };
        Ok(container::write(KIND, &content, &tensors)?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<(Self, Option<Vec<Label>>)> {
        let (Content { count, weight, f32_products, labels }, mut tensors) =
            container::read(KIND, bytes)?;
        let width = tensors.get("origin").map_or(0, |origin| origin.values.len());
        let (has_comoments, has_rows) =
            (tensors.contains_key("comoments"), tensors.contains_key("rows"));
        let mut take = |name: &str, shape: &[usize]| {
            let tensor = tensors.remove(name).filter(|tensor| tensor.shape == shape && width > 0);
            tensor
                .map(|tensor| tensor.values)
                .ok_or_else(|| damaged(format!("it lacks a tensor {name:?} of shape {shape:?}")))
        };
        let upper = has_comoments
            .then(|| take("comoments", &[width.saturating_mul(width + 1) / 2]))
            .transpose()?;
        let mut summary = Moments::empty(width, has_comoments);
        let Moments { origin, offset, minimum, maximum, squares, epsilon, comoments, .. } =
            &mut summary;
        for (name, field) in
            VECTORS.into_iter().zip([origin, offset, minimum, maximum, squares, epsilon])
        {
            let values = take(name, &[width])?;
            if count > 0 {
                *field = values;
            }
        }
        if let (Some(comoments), Some(upper)) = (comoments, upper) {
            (0..width)
                .flat_map(|i| (i..width).map(move |j| (i, j)))
                .zip(upper)
                .for_each(|(at, value)| comoments[at] = value);
        }
        let held = match has_rows {
            true => Some(vec![Arc::new(Batch {
                values: take("rows", &[count, width])?,
                weights: take("weights", &[count])?,
            })]),
            false => None,
        };
        let weights_agree =
            if count == 0 { weight == 0.0 } else { weight > 0.0 && count < 1 << 53 };
        if !weights_agree
            || !tensors.is_empty()
            || labels.as_ref().is_some_and(|labels| labels.len() != width)
        {
            return Err(damaged("its count, weight, labels and tensors do not agree").into());
        }
        (summary.count, summary.weight) = (count, weight);
        summary.products = if f32_products { Precision::Single } else { Precision::Double };
        Ok((Self::checked(summary, held)?, labels))
    }
}
