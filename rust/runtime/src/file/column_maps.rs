//! The tensors of the steps that map each column by itself.

use super::container::damaged;
use super::steps::{Kind, Reader, Writer};
use crate::{ColumnMap, Link, Piecewise, Result};

pub(super) fn write<'a>(map: &'a ColumnMap, writer: &mut Writer<'a, '_>) -> Kind {
    match map {
        ColumnMap::Clip { lower, upper } => {
            writer.vector("lower", Some(lower));
            writer.vector("upper", Some(upper));
            Kind::Clip
        }
        ColumnMap::IsMissing => Kind::IsMissing,
        ColumnMap::YeoJohnson(lambdas) => {
            writer.vector("lambdas", Some(lambdas));
            Kind::YeoJohnson
        }
        ColumnMap::YeoJohnsonInverse(lambdas) => {
            writer.vector("lambdas", Some(lambdas));
            Kind::YeoJohnsonInverse
        }
        ColumnMap::Piecewise(map) => {
            writer.matrix("knots", Some(&map.knots));
            writer.matrix("values", Some(&map.values));
            match &map.link {
                Link::None => Kind::Piecewise,
                Link::ToNormal { margin } => {
                    writer.vector("margin", Some(margin));
                    Kind::NormalScores
                }
                Link::FromNormal => Kind::NormalScoresInverse,
            }
        }
    }
}

/// `None` for a kind of step that is not one of these.
pub(super) fn read(kind: Kind, reader: &mut Reader) -> Result<Option<ColumnMap>> {
    let prefix = reader.prefix;
    let missing = |part| damaged(format!("tensor {prefix}.{part} is missing"));
    let mut vector = |part| reader.vector(part)?.ok_or_else(|| missing(part));
    let link = match kind {
        Kind::Clip => {
            return Ok(Some(ColumnMap::Clip { lower: vector("lower")?, upper: vector("upper")? }));
        }
        Kind::IsMissing => return Ok(Some(ColumnMap::IsMissing)),
        Kind::YeoJohnson => return Ok(Some(ColumnMap::YeoJohnson(vector("lambdas")?))),
        Kind::YeoJohnsonInverse => {
            return Ok(Some(ColumnMap::YeoJohnsonInverse(vector("lambdas")?)));
        }
        Kind::Piecewise => Link::None,
        Kind::NormalScores => Link::ToNormal { margin: vector("margin")? },
        Kind::NormalScoresInverse => Link::FromNormal,
        _ => return Ok(None),
    };
    let mut matrix = |part| reader.matrix(part)?.ok_or_else(|| missing(part));
    let map = Piecewise { knots: matrix("knots")?, values: matrix("values")?, link };
    Ok(Some(ColumnMap::Piecewise(Box::new(map))))
}
