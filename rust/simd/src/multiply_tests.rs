use super::*;
use crate::{Accumulate, Pair, Quad, Store, Unbiased};

/// Small integers, so that every order of summation is exact.
fn entry(k: usize, line: usize) -> i16 {
    ((k * 7 + line * 13 + k * line) % 17) as i16 - 8
}

/// `term(k, line)` holds entries `k · per_term..` of that line.
fn check<S: Simd, T: Term>(simd: S, per_term: usize, term: impl Fn(usize, usize) -> T) {
    let lanes = T::lanes::<S>();
    for (width, depth) in (1usize..=70).chain([131]).flat_map(|width| [(width, 1), (width, 19)]) {
        let stride = width.next_multiple_of(lanes);
        let values: Vec<T> = (0..depth * stride).map(|i| term(i / stride, i % stride)).collect();
        let operand =
            Operand { values: &values, width, lanes, panel: lanes, lane: 1, step: stride };
        let naive =
            |i, j| (0..depth * per_term).map(|k| f64::from(entry(k, i) * entry(k, j))).sum::<f64>();

        let mut totals = vec![1.0; width * stride];
        let sink = Accumulate { totals: &mut totals, stride };
        simd.vectorize(|| {
            multiply_with(simd, operand, operand, depth, Part::Upper, Ahead::default(), sink)
        });
        for (i, j) in (0..width).flat_map(|i| (i..width).map(move |j| (i, j))) {
            assert_eq!(totals[i * stride + j], 1.0 + naive(i, j), "{simd:?}, width {width}");
        }

        for rows in [1, 2, 3, 6, 13].into_iter().filter(|&rows| rows <= width) {
            let mut stored = values.repeat(rows);
            for resume in [false, true] {
                let (left, sink) = (
                    Operand { width: rows, ..operand },
                    Store { values: &mut stored, stride, resume },
                );
                simd.vectorize(|| {
                    multiply_with(simd, left, operand, depth, Part::All, Ahead::of(&values), sink)
                });
            }
            for (i, j) in (0..rows).flat_map(|i| (0..width).map(move |j| (i, j))) {
                assert_eq!(stored[i * stride + j].widen(), 2.0 * naive(i, j), "{simd:?}");
            }
        }
    }
}

fn check_quads<S: Simd>(simd: S) {
    let (lanes, depth) = (Quad::lanes::<S>(), 19);
    let byte = |k: usize, line: usize| (k * 37 + line * 101 + k * line) as i8;
    for width in [1, 2, 17, 50, 131usize] {
        let stride = width.next_multiple_of(lanes);
        let quad =
            |i: usize| bytemuck::cast([0, 1, 2, 3].map(|k| byte(i / stride * 4 + k, i % stride)));
        let values: Vec<Quad> = (0..depth * stride).map(quad).collect();
        let operand =
            Operand { values: &values, width, lanes, panel: lanes, lane: 1, step: stride };
        let sum = |line| (0..4 * depth).map(|k| f32::from(byte(k, line))).sum();
        let (line_sums, mut totals): (Vec<f32>, _) =
            ((0..width).map(sum).collect(), vec![0.0; width * stride]);
        let sink =
            Unbiased { totals: Accumulate { totals: &mut totals, stride }, line_sums: &line_sums };
        simd.vectorize(|| {
            multiply_with(simd, operand, operand, depth, Part::All, Ahead::default(), sink)
        });
        for (i, j) in (0..width).flat_map(|i| (0..width).map(move |j| (i, j))) {
            let terms = (0..4 * depth).map(|k| f64::from(byte(k, i)) * f64::from(byte(k, j)));
            assert_eq!(totals[i * stride + j], terms.sum::<f64>(), "{simd:?}, width {width}");
        }
    }
}

#[test]
fn products_of_bytes_are_exact() {
    check_quads(pulp::Scalar);
    check_quads(pulp::Scalar512b);
    #[cfg(target_arch = "x86_64")]
    {
        pulp::x86::V3::try_new()
            .filter(|_| is_x86_feature_detected!("avxvnni"))
            .into_iter()
            .for_each(check_quads);
        pulp::x86::V4::try_new()
            .filter(|_| is_x86_feature_detected!("avx512vnni"))
            .into_iter()
            .for_each(check_quads);
    }
}

fn check_every_term<S: Simd>(simd: S) {
    check(simd, 1, |k, line| f32::from(entry(k, line)));
    check(simd, 1, |k, line| f64::from(entry(k, line)));
    check(simd, 2, |k, line| Pair(bytemuck::cast([entry(2 * k, line), entry(2 * k + 1, line)])));
}

#[test]
fn every_instruction_set_equals_a_naive_loop() {
    check_every_term(pulp::Scalar);
    // The vector widths of NEON and AVX-512, emulated on machines that lack them.
    check_every_term(pulp::Scalar128b);
    check_every_term(pulp::Scalar512b);
    #[cfg(target_arch = "x86_64")]
    {
        pulp::x86::V3::try_new().into_iter().for_each(check_every_term);
        pulp::x86::V4::try_new().into_iter().for_each(check_every_term);
    }
    #[cfg(target_arch = "aarch64")]
    pulp::aarch64::Neon::try_new().into_iter().for_each(check_every_term);
}
