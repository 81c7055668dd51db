//! The tensors of a `regression_fill` step.

use super::steps::{Kind, Reader, Writer};
use crate::{Dependence, RegressionFill, Result};

pub(super) fn write<'a>(model: &'a RegressionFill, writer: &mut Writer<'a, '_>) -> Kind {
    writer.vector("mean", Some(&model.mean));
    writer.vector("deviation", Some(&model.deviation));
    match &model.dependence {
        Dependence::Precision(precision) => writer.matrix("precision", Some(precision)),
        Dependence::Factors { loadings, noise } => {
            writer.matrix("loadings", Some(loadings));
            writer.vector("noise", Some(noise));
        }
    }
    Kind::RegressionFill
}

/// `None` unless the tensors are those of one of the two forms.
pub(super) fn read(reader: &mut Reader) -> Result<Option<RegressionFill>> {
    let forms = (reader.matrix("precision")?, reader.matrix("loadings")?, reader.vector("noise")?);
    let dependence = match forms {
        (Some(precision), None, None) => Dependence::Precision(precision),
        (None, Some(loadings), Some(noise)) => Dependence::Factors { loadings, noise },
        _ => return Ok(None),
    };
    let vectors = reader.vector("mean")?.zip(reader.vector("deviation")?);
    Ok(vectors.map(|(mean, deviation)| RegressionFill { mean, deviation, dependence }))
}
