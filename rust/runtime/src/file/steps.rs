//! How each kind of step is spread over the JSON entry and the tensors.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::container::{Borrowed, Tensor, damaged};
use crate::{Affine, Kernel, KernelMap, Linear, Matrix, Result, Step};

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Record {
    Affine,
    Impute,
    Log1p,
    Expm1,
    Normalize,
    Kernel { kernel: Kernel, inverse: Option<Box<Record>> },
}

/// Adds a step's tensors under `prefix` and returns the rest of it.
pub fn write<'a>(step: &'a Step, prefix: &str, tensors: &mut Borrowed<'a>) -> Record {
    let mut writer = Writer { prefix, tensors };
    match step {
        Step::Affine(affine) => {
            writer.affine(affine);
            Record::Affine
        }
        Step::Impute(fill) => {
            writer.vector("fill", Some(fill));
            Record::Impute
        }
        Step::Log1p => Record::Log1p,
        Step::Expm1 => Record::Expm1,
        Step::Normalize => Record::Normalize,
        Step::Kernel(map) => {
            writer.matrix("landmarks", Some(&map.landmarks));
            writer.affine(&map.map);
            let inverse = map
                .inverse
                .as_ref()
                .map(|inverse| Box::new(write(inverse, &format!("{prefix}.back"), tensors)));
            Record::Kernel { kernel: map.kernel, inverse }
        }
    }
}

/// Rebuilds a step, removing its tensors from `tensors`.
pub fn read(record: Record, prefix: &str, tensors: &mut BTreeMap<String, Tensor>) -> Result<Step> {
    let mut reader = Reader { prefix, tensors };
    let missing = |part| damaged(format!("tensor {prefix}.{part} is missing"));
    Ok(match record {
        Record::Affine => Step::Affine(reader.affine()?),
        Record::Impute => Step::Impute(reader.vector("fill")?.ok_or_else(|| missing("fill"))?),
        Record::Log1p => Step::Log1p,
        Record::Expm1 => Step::Expm1,
        Record::Normalize => Step::Normalize,
        Record::Kernel { kernel, inverse } => {
            let landmarks = reader.matrix("landmarks")?.ok_or_else(|| missing("landmarks"))?;
            let map = reader.affine()?;
            let inverse = inverse
                .map(|record| read(*record, &format!("{prefix}.back"), tensors))
                .transpose()?;
            Step::Kernel(Box::new(KernelMap { kernel, landmarks, map, inverse }))
        }
    })
}

struct Writer<'a, 'b> {
    prefix: &'b str,
    tensors: &'b mut Borrowed<'a>,
}

impl<'a> Writer<'a, '_> {
    fn vector(&mut self, part: &str, values: Option<&'a [f64]>) {
        self.tensors.extend(
            values.map(|values| (format!("{}.{part}", self.prefix), (vec![values.len()], values))),
        );
    }

    fn matrix(&mut self, part: &str, matrix: Option<&'a Matrix>) {
        let tensor = matrix.map(|matrix| (vec![matrix.rows(), matrix.columns()], matrix.values()));
        self.tensors.extend(tensor.map(|tensor| (format!("{}.{part}", self.prefix), tensor)));
    }

    fn affine(&mut self, affine: &'a Affine) {
        self.vector("center", affine.center.as_deref());
        self.vector("scale", affine.scale.as_deref());
        self.vector("offset", affine.offset.as_deref());
        if let Some(linear) = &affine.linear {
            self.matrix("matrix", Some(&linear.matrix));
            self.matrix("inverse", linear.inverse.as_ref());
        }
    }
}

struct Reader<'a> {
    prefix: &'a str,
    tensors: &'a mut BTreeMap<String, Tensor>,
}

impl Reader<'_> {
    fn take(&mut self, part: &str, dimensions: usize) -> Result<Option<Tensor>> {
        let name = format!("{}.{part}", self.prefix);
        match self.tensors.remove(&name) {
            Some(tensor) if tensor.shape.len() != dimensions => {
                Err(damaged(format!("tensor {name} is not {dimensions}-dimensional")))
            }
            tensor => Ok(tensor),
        }
    }

    fn vector(&mut self, part: &str) -> Result<Option<Vec<f64>>> {
        Ok(self.take(part, 1)?.map(|tensor| tensor.values))
    }

    fn matrix(&mut self, part: &str) -> Result<Option<Matrix>> {
        let matrix = self
            .take(part, 2)?
            .map(|tensor| Matrix::new(tensor.shape[0], tensor.shape[1], tensor.values));
        matrix.transpose().map_err(damaged)
    }

    fn affine(&mut self) -> Result<Affine> {
        let linear = match self.matrix("matrix")? {
            Some(matrix) => Some(Linear { matrix, inverse: self.matrix("inverse")? }),
            None => None,
        };
        Ok(Affine {
            center: self.vector("center")?,
            scale: self.vector("scale")?,
            linear,
            offset: self.vector("offset")?,
        })
    }
}
