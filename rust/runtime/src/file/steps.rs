//! How each kind of step is spread over the JSON entry and the tensors.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::container::{Borrowed, Tensor, damaged};
use super::{column_maps, regression_fill};
use crate::{
    Affine, Branch, Branches, Code, Kernel, KernelMap, Linear, Lookup, LookupColumn, Matrix,
    Quantizer, Result, RowNorm, Step, Table,
};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Affine,
    Impute,
    RegressionFill,
    Log1p,
    Expm1,
    Normalize,
    NormalizeL1,
    NormalizeMax,
    StandardizeRows,
    Clip,
    IsMissing,
    YeoJohnson,
    YeoJohnsonInverse,
    Piecewise,
    NormalScores,
    NormalScoresInverse,
    Kernel,
    Lookup,
    Branches,
    Int8,
    Binary,
    FromInt8,
    FromBinary,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup: Option<LookupRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branches: Option<BranchesRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LookupRecord {
    /// Each column's number of indicators, or `None` if it has a table.
    indicators: Vec<Option<usize>>,
    decodes: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct BranchesRecord {
    n_inputs: usize,
    columns: Vec<Vec<usize>>,
    steps: Vec<Vec<Record>>,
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
    fn children(&self) -> impl Iterator<Item = &Self> {
        let branches = self.branches.iter().flat_map(|own| own.steps.iter().flatten());
        branches.chain(self.inverse.as_deref())
    }

    /// The most inverses, and the most branches, that are inside one another.
    pub fn nesting(&self) -> (usize, usize) {
        let deepest =
            self.children().map(Self::nesting).fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
        (
            deepest.0 + usize::from(self.inverse.is_some()),
            deepest.1 + usize::from(self.branches.is_some()),
        )
    }

    /// The number of steps: this one and those inside it.
    pub fn count(&self) -> usize {
        1 + self.children().map(Self::count).sum::<usize>()
    }
}

/// Adds a step's tensors under `prefix` and returns the rest of it.
pub fn write<'a>(step: &'a Step, prefix: &str, tensors: &mut Borrowed<'a>) -> Record {
    let mut writer = Writer { prefix, tensors };
    let (mut kernel, mut inverse, mut lookup, mut branches) = (None, None, None, None);
    let kind = match step {
        Step::Affine(affine) => {
            writer.affine(affine);
            Kind::Affine
        }
        Step::Impute(fill) => {
            writer.vector("fill", Some(fill));
            Kind::Impute
        }
        Step::RegressionFill(model) => regression_fill::write(model, &mut writer),
        Step::Log1p => Kind::Log1p,
        Step::Expm1 => Kind::Expm1,
        Step::Normalize => Kind::Normalize,
        Step::RowNorm(RowNorm::L1) => Kind::NormalizeL1,
        Step::RowNorm(RowNorm::Max) => Kind::NormalizeMax,
        Step::RowNorm(RowNorm::Standard) => Kind::StandardizeRows,
        Step::Column(map) => column_maps::write(map, &mut writer),
        Step::Kernel(map) => {
            writer.matrix("landmarks", Some(&map.landmarks));
            writer.affine(&map.map);
            kernel = Some(map.kernel);
            inverse = map.inverse.as_ref();
            Kind::Kernel
        }
        Step::Lookup(step) => {
            lookup = Some(writer.lookup(step));
            Kind::Lookup
        }
        Step::Branches(step) => {
            branches = Some(writer.branches(step));
            Kind::Branches
        }
        Step::Quantize(step) => {
            writer.vector("unit", Some(&step.unit));
            match (step.code, step.decodes) {
                (Code::Int8, false) => Kind::Int8,
                (Code::Binary, false) => Kind::Binary,
                (Code::Int8, true) => Kind::FromInt8,
                (Code::Binary, true) => Kind::FromBinary,
            }
        }
    };
    let inverse = inverse.map(|step| Box::new(write(step, &format!("{prefix}.back"), tensors)));
    Record { kind, kernel, inverse, lookup, branches }
}

/// Rebuilds a step, removing its tensors from `tensors`.
pub fn read(record: Record, prefix: &str, tensors: &mut BTreeMap<String, Tensor>) -> Result<Step> {
    let mut reader = Reader { prefix, tensors };
    let missing = |part| damaged(format!("tensor {prefix}.{part} is missing"));
    let unsuited = || damaged(format!("the keys of {prefix} are not those of its kind"));
    let is_plain = record.kernel.is_none() && record.inverse.is_none();
    match (record.kind, record.lookup, record.branches) {
        (Kind::Lookup, Some(own), None) if is_plain => return reader.lookup(own).map(Step::Lookup),
        (Kind::Branches, None, Some(own)) if is_plain && own.columns.len() == own.steps.len() => {
            return reader.branches(own).map(Step::Branches);
        }
        (_, None, None) => {}
        _ => return Err(unsuited()),
    }
    Ok(match (record.kind, record.kernel, record.inverse) {
        (Kind::Affine, None, None) => Step::Affine(reader.affine()?),
        (Kind::Impute, None, None) => {
            Step::Impute(reader.vector("fill")?.ok_or_else(|| missing("fill"))?)
        }
        (Kind::RegressionFill, None, None) => {
            let model = regression_fill::read(&mut reader)?;
            let lacking = || missing("mean, deviation, and either precision or loadings and noise");
            Step::RegressionFill(Box::new(model.ok_or_else(lacking)?))
        }
        (Kind::Log1p, None, None) => Step::Log1p,
        (Kind::Expm1, None, None) => Step::Expm1,
        (Kind::Normalize, None, None) => Step::Normalize,
        (Kind::NormalizeL1, None, None) => Step::RowNorm(RowNorm::L1),
        (Kind::NormalizeMax, None, None) => Step::RowNorm(RowNorm::Max),
        (Kind::StandardizeRows, None, None) => Step::RowNorm(RowNorm::Standard),
        (kind @ (Kind::Int8 | Kind::Binary | Kind::FromInt8 | Kind::FromBinary), None, None) => {
            Step::Quantize(Quantizer {
                code: if matches!(kind, Kind::Int8 | Kind::FromInt8) {
                    Code::Int8
                } else {
                    Code::Binary
                },
                unit: reader.vector("unit")?.ok_or_else(|| missing("unit"))?,
                decodes: matches!(kind, Kind::FromInt8 | Kind::FromBinary),
            })
        }
        (Kind::Kernel, Some(kernel), inverse) => {
            let landmarks = reader.matrix("landmarks")?.ok_or_else(|| missing("landmarks"))?;
            let map = reader.affine()?;
            let inverse = inverse
                .map(|record| read(*record, &format!("{prefix}.back"), tensors))
                .transpose()?;
            Step::Kernel(Box::new(KernelMap { kernel, landmarks, map, inverse }))
        }
        (kind, None, None) => {
            Step::Column(column_maps::read(kind, &mut reader)?.ok_or_else(unsuited)?)
        }
        _ => return Err(unsuited()),
    })
}

pub(super) struct Writer<'a, 'b> {
    prefix: &'b str,
    tensors: &'b mut Borrowed<'a>,
}

impl<'a> Writer<'a, '_> {
    pub fn vector(&mut self, part: &str, values: Option<&'a [f64]>) {
        self.tensors.extend(
            values.map(|values| (format!("{}.{part}", self.prefix), (vec![values.len()], values))),
        );
    }

    pub fn matrix(&mut self, part: &str, matrix: Option<&'a Matrix>) {
        let tensor = matrix.map(|matrix| (vec![matrix.rows(), matrix.columns()], matrix.values()));
        self.tensors.extend(tensor.map(|tensor| (format!("{}.{part}", self.prefix), tensor)));
    }

    fn lookup(&mut self, lookup: &'a Lookup) -> LookupRecord {
        let mut indicators = Vec::new();
        for (index, LookupColumn { keys, rows, table }) in lookup.columns.iter().enumerate() {
            self.vector(&format!("{index}.keys"), Some(keys));
            self.vector(&format!("{index}.rows"), Some(rows));
            indicators.push(match table {
                Table::Indicators(size) => Some(*size),
                Table::Dense(table) => {
                    self.matrix(&format!("{index}.table"), Some(table));
                    None
                }
            });
        }
        LookupRecord { indicators, decodes: lookup.decodes }
    }

    fn branches(&mut self, step: &'a Branches) -> BranchesRecord {
        let mut record = BranchesRecord { n_inputs: step.inputs, columns: vec![], steps: vec![] };
        for (index, Branch { columns, steps }) in step.branches.iter().enumerate() {
            let steps = steps.iter().enumerate();
            let steps = steps.map(|(at, step)| {
                write(step, &format!("{}.{index}.{at}", self.prefix), self.tensors)
            });
            record.steps.push(steps.collect());
            record.columns.push(columns.clone());
        }
        record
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

pub(super) struct Reader<'a> {
    pub prefix: &'a str,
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

    pub fn vector(&mut self, part: &str) -> Result<Option<Vec<f64>>> {
        Ok(self.take(part, 1)?.map(|tensor| tensor.values))
    }

    pub fn matrix(&mut self, part: &str) -> Result<Option<Matrix>> {
        let matrix = self
            .take(part, 2)?
            .map(|tensor| Matrix::new(tensor.shape[0], tensor.shape[1], tensor.values));
        matrix.transpose().map_err(damaged)
    }

    fn lookup(&mut self, record: LookupRecord) -> Result<Lookup> {
        let (prefix, mut columns) = (self.prefix, Vec::new());
        for (index, size) in record.indicators.into_iter().enumerate() {
            let missing = || damaged(format!("a tensor of {prefix}.{index} is missing"));
            let keys = self.vector(&format!("{index}.keys"))?.ok_or_else(missing)?;
            let rows = self.vector(&format!("{index}.rows"))?.ok_or_else(missing)?;
            let table = match size {
                Some(size) => Table::Indicators(size),
                None => Table::Dense(self.matrix(&format!("{index}.table"))?.ok_or_else(missing)?),
            };
            columns.push(LookupColumn { keys, rows, table });
        }
        Ok(Lookup { columns, decodes: record.decodes })
    }

    fn branches(&mut self, record: BranchesRecord) -> Result<Branches> {
        let mut branches = Vec::new();
        for (index, (columns, steps)) in record.columns.into_iter().zip(record.steps).enumerate() {
            let steps = steps.into_iter().enumerate().map(|(at, step)| {
                read(step, &format!("{}.{index}.{at}", self.prefix), self.tensors).map(Arc::new)
            });
            branches.push(Branch { columns, steps: steps.collect::<Result<_>>()? });
        }
        Ok(Branches { inputs: record.n_inputs, branches })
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
