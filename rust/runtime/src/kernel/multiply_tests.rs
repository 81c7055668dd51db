use super::*;

/// Small integers, so that every order of summation is exact.
fn entry<T: Real>(k: usize, line: usize) -> T {
    T::of(((k * 7 + line * 13 + k * line) % 17) as f64 - 8.0)
}

fn check<S: Simd, T: Real>(simd: S) {
    let lanes = T::lanes::<S>();
    for (width, depth) in (1usize..=70).chain([131]).flat_map(|width| [(width, 1), (width, 19)]) {
        let stride = width.next_multiple_of(lanes);
        let values: Vec<T> = (0..depth * stride).map(|i| entry(i / stride, i % stride)).collect();
        let operand =
            Operand { values: &values, width, lanes, panel: lanes, lane: 1, step: stride };
        let naive = |i, j| (0..depth).map(|k| entry::<f64>(k, i) * entry::<f64>(k, j)).sum::<f64>();

        let mut totals = vec![1.0; width * stride];
        let sink = Accumulate { totals: &mut totals, stride };
        simd.vectorize(|| {
            multiply_with(simd, operand, operand, depth, Part::Upper, Ahead::default(), sink)
        });
        for (i, j) in (0..width).flat_map(|i| (i..width).map(move |j| (i, j))) {
            assert_eq!(totals[i * stride + j], 1.0 + naive(i, j), "{simd:?}, width {width}");
        }

        for rows in [1, 2, 3, 6, 13].into_iter().filter(|&rows| rows <= width) {
            let mut stored = vec![T::one(); rows * stride];
            let sink = Store { values: &mut stored, stride, resume: true };
            let left = Operand { width: rows, ..operand };
            simd.vectorize(|| {
                multiply_with(simd, left, operand, depth, Part::All, Ahead::of(&values), sink)
            });
            for (i, j) in (0..rows).flat_map(|i| (0..width).map(move |j| (i, j))) {
                assert_eq!(stored[i * stride + j].widen(), 1.0 + naive(i, j), "{simd:?}");
            }
        }
    }
}

fn check_both<S: Simd>(simd: S) {
    check::<S, f32>(simd);
    check::<S, f64>(simd);
}

#[test]
fn every_instruction_set_equals_a_naive_loop() {
    check_both(pulp::Scalar);
    // The vector widths of NEON and AVX-512, emulated on machines that lack them.
    check_both(pulp::Scalar128b);
    check_both(pulp::Scalar512b);
    #[cfg(target_arch = "x86_64")]
    {
        pulp::x86::V3::try_new().map(check_both);
        pulp::x86::V4::try_new().map(check_both);
    }
    #[cfg(target_arch = "aarch64")]
    pulp::aarch64::Neon::try_new().map(check_both);
}
