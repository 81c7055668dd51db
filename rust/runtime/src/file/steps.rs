//! How each kind of step is spread over the JSON entry and the tensors.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::container::{Borrowed, Tensor, damaged};
use crate::{Affine, Kernel, KernelMap, Linear, Matrix, Result, Step};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Affine,
    Impute,
    Log1p,
    Expm1,
    Normalize,
    Kernel,
}

// Not a tagged enum, in which serde lets unknown keys pass beside a variant without fields.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "strict_kernel")]
    kernel: Option<Kernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inverse: Option<Box<Record>>,
}

/// Refuses parameters for the cosine kernel, which has none.
fn strict_kernel<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<Option<Kernel>, D::Error> {
    let fields = serde_json::Map::deserialize(deserializer)?;
    match Kernel::deserialize(&fields).map_err(D::Error::custom)? {
        Kernel::Cosine if fields.len() > 1 => Err(D::Error::custom("cosine takes no parameters")),
        kernel => Ok(Some(kernel)),
    }
}

impl Record {
    /// The number of inverses inside one another.
    pub fn nesting(&self) -> usize {
        std::iter::successors(self.inverse.as_deref(), |record| record.inverse.as_deref()).count()
    }
}

/// Adds a step's tensors under `prefix` and returns the rest of it.
pub fn write<'a>(step: &'a Step, prefix: &str, tensors: &mut Borrowed<'a>) -> Record {
    let mut writer = Writer { prefix, tensors };
    let (mut kernel, mut inverse) = (None, None);
    let kind = match step {
        Step::Affine(affine) => {
            writer.affine(affine);
            Kind::Affine
        }
        Step::Impute(fill) => {
            writer.vector("fill", Some(fill));
            Kind::Impute
        }
        Step::Log1p => Kind::Log1p,
        Step::Expm1 => Kind::Expm1,
        Step::Normalize => Kind::Normalize,
        Step::Kernel(map) => {
            writer.matrix("landmarks", Some(&map.landmarks));
            writer.affine(&map.map);
            kernel = Some(map.kernel);
            inverse = map.inverse.as_ref();
            Kind::Kernel
        }
    };
    let inverse = inverse.map(|step| Box::new(write(step, &format!("{prefix}.back"), tensors)));
    Record { kind, kernel, inverse }
}

/// Rebuilds a step, removing its tensors from `tensors`.
pub fn read(record: Record, prefix: &str, tensors: &mut BTreeMap<String, Tensor>) -> Result<Step> {
    let mut reader = Reader { prefix, tensors };
    let missing = |part| damaged(format!("tensor {prefix}.{part} is missing"));
    Ok(match (record.kind, record.kernel, record.inverse) {
        (Kind::Affine, None, None) => Step::Affine(reader.affine()?),
        (Kind::Impute, None, None) => {
            Step::Impute(reader.vector("fill")?.ok_or_else(|| missing("fill"))?)
        }
        (Kind::Log1p, None, None) => Step::Log1p,
        (Kind::Expm1, None, None) => Step::Expm1,
        (Kind::Normalize, None, None) => Step::Normalize,
        (Kind::Kernel, Some(kernel), inverse) => {
            let landmarks = reader.matrix("landmarks")?.ok_or_else(|| missing("landmarks"))?;
            let map = reader.affine()?;
            let inverse = inverse
                .map(|record| read(*record, &format!("{prefix}.back"), tensors))
                .transpose()?;
            Step::Kernel(Box::new(KernelMap { kernel, landmarks, map, inverse }))
        }
        _ => return Err(damaged(format!("the keys of {prefix} are not those of its kind"))),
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
