//! What the passes make of small kernels, and what they prove.

use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{ArrayLayout, BinaryOp, Const, Kernel, Launch, Scalar, Space, StmtKind};
use granum_passes::analysis::Proof;

const ARGUMENTS: &[(&str, &str)] = &[("a", "float64[:]"), ("b", "int64[:]"), ("n", "int")];

fn translate(body: &str) -> Kernel {
    let text = format!("def kernel(i, a, b, n):\n    {}\n", body.replace('\n', "\n    "));
    Request::new(Pattern::For, ARGUMENTS).translate(&text).expect("a valid kernel").kernel
}

fn optimised(body: &str) -> Kernel {
    let mut kernel = translate(body);
    granum_passes::optimise(&mut kernel);
    kernel
}

/// Whether no check is left in a launch over `0..n` with arrays of ten elements.
fn is_proved(body: &str, n: i64) -> bool {
    let kernel = optimised(body);
    let layout = ArrayLayout { offset: 0, extents: [10][..].into(), strides: [1][..].into() };
    let launch = Launch {
        space: Space { bounds: [(0, n)][..].into(), serial: false, team: None },
        inputs: kernel.inputs.ids().map(|_| Const::int(Scalar::I64, n.into())).collect(),
        arrays: kernel.input_arrays().map(|_| layout.clone()).collect(),
        overlapping: false,
    };
    let proof = Proof::prepare(&kernel);
    proof.is_complete() && proof.holds(&kernel, &launch, 1)
}

#[test]
fn guarded_indices_are_proved_exactly_as_far_as_they_are_safe() {
    let largest_safe_ranges = [
        ("a[i] = 1", 10),
        ("a[i + 1] = 1", 9),
        ("a[2 * i + 1] = 1", 5),
        ("a[n - 1 - i] = 1", 10),
        ("a[(i + 1) % n] = 1", 10),
        ("a[min(i + 1, n - 1)] = 1", 10),
        ("a[i - 1 if i > 0 else n - 1] = 1", 10),
        ("if i + 1 < n:\n    a[i + 1] = 1", 10),
        ("if i == 0 or i == n - 1:\n    return\na[i - 1] = a[i + 1]", 10),
        ("k = i + 1\nif k >= n:\n    k = 0\na[k] = 1", 10),
        ("for k in range(i, n):\n    a[k] = 1", 10),
        ("k = 0\nwhile k < n:\n    a[k] = 1\n    k += 1", 10),
        ("k = b[i]\nif 0 <= k < n:\n    a[k] = 1", 10),
    ];
    for (body, largest) in largest_safe_ranges {
        assert!(is_proved(body, largest), "{body}");
        assert!(!is_proved(body, largest + 1), "{body}");
    }
}

#[test]
fn indices_that_wrap_or_come_from_data_keep_their_checks() {
    for body in ["a[i - 1] = 1", "a[b[i]] = 1", "a[i * 2**62] = 1", "a[i] = 1 // (i - 3)"] {
        assert!(!is_proved(body, 5), "{body}");
    }
}

#[test]
fn a_small_list_in_a_short_loop_becomes_locals() {
    let body = "t = [0.0] * 3\nfor k in range(3):\n    t[k] = a[i] * k\na[i] = t[1] + t[-1]";
    insta::assert_snapshot!(optimised(body));
}

#[test]
fn an_early_return_becomes_a_branch() {
    insta::assert_snapshot!(optimised("if b[i] < 0:\n    return\nx = 1\nx = x + n\na[i] = x"));
}

#[test]
fn a_part_that_is_shared_at_every_level_is_computed_once() {
    let mut kernel = translate("b[i] = b[i] + 1");
    granum_ir::walk_mut(&mut kernel.body, &mut |stmt| {
        if let StmtKind::Store { value, .. } = &mut stmt.kind {
            (0..200).for_each(|_| *value = kernel.exprs.binary(BinaryOp::Mul, *value, *value));
        }
    });
    granum_ir::validate(&kernel).expect("valid IR");
    granum_passes::optimise(&mut kernel);
    assert!(kernel.to_string().matches("mul(").count() < 300);
}
