//! Linear interpolation between knots, and the normal distribution at either end of it.

use std::f64::consts::FRAC_1_SQRT_2;
use std::hint::select_unpredictable;

use pulp::Simd;

use super::column_map::if_finite;
use crate::step::LEAST_PROBABILITY;
use crate::{Link, Piecewise};
use eigenpipe_simd::transcendental::{ln_1p_positive, polynomial};
use eigenpipe_simd::{Real, arch};

/// Binary searches that advance together, so that each hides the others' waits for memory.
const LANES: usize = 16;
/// Values that go through each stage of the map before the next ones start.
const RUN: usize = 16 * LANES;

/// The piece that starts at a knot.
#[derive(Clone, Copy)]
struct Piece {
    /// The result at the knot itself, which may be repeated.
    at_knot: f64,
    value: f64,
    rise: f64,
    length: f64,
}

/// What a function does at and beyond its first and last knots.
struct Ends {
    knots: [f64; 2],
    values: [f64; 2],
    margin: f64,
}

/// Computed in `f64`, whatever the type of the rows.
pub struct Pieces {
    /// The functions' knots and pieces follow one another, this many for each.
    length: usize,
    knots: Vec<f64>,
    pieces: Vec<Piece>,
    ends: Vec<Ends>,
    from_normal: bool,
    to_normal: bool,
}

impl Pieces {
    pub fn new(map: &Piecewise) -> Self {
        let length = map.knots.columns();
        let (mut all_knots, mut pieces, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for function in 0..map.count() {
            let ((knots, values), mut first) = (map.function(function), 0);
            all_knots.extend_from_slice(knots);
            for at in 0..length {
                let next = (at + 1).min(length - 1);
                first = if knots[first] == knots[at] { first } else { at };
                pieces.push(Piece {
                    at_knot: values[first].midpoint(values[at]),
                    value: values[at],
                    rise: values[next] - values[at],
                    length: knots[next] - knots[at],
                });
            }
            ends.push(Ends {
                knots: [knots[0], knots[length - 1]],
                values: [values[0], values[length - 1]],
                margin: match &map.link {
                    Link::None => 0.0,
                    Link::ToNormal { margin } => margin[function],
                    Link::FromNormal => LEAST_PROBABILITY,
                },
            });
        }
        let (from_normal, to_normal) =
            (map.link == Link::FromNormal, matches!(map.link, Link::ToNormal { .. }));
        Self { length, knots: all_knots, pieces, ends, from_normal, to_normal }
    }

    /// Maps whole rows, or values that each come with their column.
    pub fn apply<T: Real>(&self, columns: Option<&[i32]>, values: &[T], out: &mut [T]) {
        let (mut run, mut functions, mut next) = ([0.0; RUN], [0; RUN], 0);
        for (index, (values, out)) in values.chunks(RUN).zip(out.chunks_mut(RUN)).enumerate() {
            let (run, functions) = (&mut run[..values.len()], &mut functions[..values.len()]);
            run.iter_mut().zip(values).for_each(|(wide, value)| *wide = value.widen());
            for (at, function) in functions.iter_mut().enumerate() {
                *function = match columns {
                    Some(columns) if self.ends.len() > 1 => columns[index * RUN + at] as usize,
                    _ => next,
                };
                next = if next + 1 == self.ends.len() { 0 } else { next + 1 };
            }
            if self.from_normal {
                run.iter_mut().for_each(|x| *x = 0.5 * libm::erfc(-*x * FRAC_1_SQRT_2));
            }
            for (run, functions) in run.chunks_mut(LANES).zip(functions.chunks(LANES)) {
                self.interpolate(functions, run);
            }
            if self.to_normal {
                normal_quantiles(run);
            }
            for ((out, &value), &result) in out.iter_mut().zip(values).zip(&*run) {
                *out = if_finite(value, T::of(result));
            }
        }
    }

    #[inline]
    fn interpolate(&self, functions: &[usize], values: &mut [f64]) {
        // Each search ends at the last knot that is not above its value, or else at the first.
        let (mut places, mut inputs) = ([0; LANES], [0.0; LANES]);
        for (lane, (function, &value)) in functions.iter().zip(&*values).enumerate() {
            (places[lane], inputs[lane]) = (function * self.length, value);
        }
        let mut left = self.length;
        while left > 1 {
            let half = left / 2;
            for (place, &x) in places.iter_mut().zip(&inputs) {
                *place =
                    select_unpredictable(self.knots[*place + half] <= x, *place + half, *place);
            }
            left -= half;
        }
        for ((value, &function), place) in values.iter_mut().zip(functions).zip(places) {
            let (x, knot, piece) = (*value, self.knots[place], self.pieces[place]);
            let Ends { knots, values, margin } = &self.ends[function];
            let between = piece.value + (x - knot) / piece.length * piece.rise;
            let pick = |condition, a: f64, b: u64| select_unpredictable(condition, a.to_bits(), b);
            let mut result = pick(x == knot, piece.at_knot, between.to_bits());
            result = pick((x >= knots[1]) | (x + margin > knots[1]), values[1], result);
            result = pick((x <= knots[0]) | (x - margin < knots[0]), values[0], result);
            *value = f64::from_bits(result);
        }
    }
}

/// The numerator and denominator, from the constant term up, of Wichura's algorithm AS 241: for
/// probabilities within 0.425 of a half, and for the others down to 1e-11.
const CENTRE: [[f64; 8]; 2] = [
    [
        3.3871328727963665,
        133.14166789178438,
        1971.5909503065513,
        13731.69376550946,
        45921.95393154987,
        67265.7709270087,
        33430.57558358813,
        2509.0809287301227,
    ],
    [
        1.0,
        42.31333070160091,
        687.1870074920579,
        5394.196021424751,
        21213.794301586597,
        39307.89580009271,
        28729.085735721943,
        5226.495278852854,
    ],
];
const TAIL: [[f64; 8]; 2] = [
    [
        1.4234371107496835,
        4.630337846156546,
        5.769497221460691,
        3.6478483247632045,
        1.2704582524523684,
        0.2417807251774506,
        0.022723844989269184,
        0.0007745450142783414,
    ],
    [
        1.0,
        2.053191626637759,
        1.6763848301838038,
        0.6897673349851,
        0.14810397642748008,
        0.015198666563616457,
        0.0005475938084995345,
        1.0507500716444169e-9,
    ],
];

#[pulp::with_simd(normal_quantiles = arch())]
#[inline(always)]
fn normal_quantiles_with<'a, S: Simd>(simd: S, probabilities: &'a mut [f64]) {
    const LEAST: f64 = LEAST_PROBABILITY - f64::EPSILON;
    for value in probabilities {
        let probability = if *value < LEAST { LEAST } else { value.min(1.0 - LEAST) };
        let excess = probability - 0.5;
        let tail = if excess < 0.0 { probability } else { 1.0 - probability };
        let near = 0.180625 - excess * excess;
        let far = ln_1p_positive(simd, 1.0 / tail - 1.0).sqrt() - 1.6;
        let centre =
            (excess * polynomial(simd, &CENTRE[0], near), polynomial(simd, &CENTRE[1], near));
        let outer =
            (polynomial(simd, &TAIL[0], far).copysign(excess), polynomial(simd, &TAIL[1], far));
        let (numerator, denominator) = if excess.abs() <= 0.425 { centre } else { outer };
        *value = numerator / denominator;
    }
}
