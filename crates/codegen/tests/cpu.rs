//! Where the CPU schedule puts its lanes, and the C that it prints.

use granum_codegen::{Plan, Schedule, Target};
use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{ArrayLayout, Const, Launch, Space};

const AVX2: Target = Target {
    schedule: Schedule::Cpu,
    vector_bytes: 32,
    compute_units: 2,
    max_group_size: 1024,
    local_bytes: 32 << 10,
    has_float64: true,
    has_int64_atomics: true,
    has_exact_float32: true,
    has_ptx: false,
    cuda_capability: None,
    has_vector_math: true,
    parameter_bytes: 4096,
    shares_memory: true,
};

/// The source for a launch over 100 indices, with row-major arrays of 100 elements per axis.
fn source(pattern: Pattern, arguments: &[(&str, &str)], text: &str) -> String {
    source_for(AVX2, pattern, arguments, text)
}

fn source_for(target: Target, pattern: Pattern, arguments: &[(&str, &str)], text: &str) -> String {
    let kernel = Request::new(pattern, arguments).translate(text).expect("a valid kernel").kernel;
    let layout = |rank| ArrayLayout {
        offset: 0,
        extents: (0..rank).map(|_| 100).collect(),
        strides: (0..rank as u32).rev().map(|axis| 100_i64.pow(axis)).collect(),
    };
    let launch = Launch {
        space: Space { bounds: [(0, 100)][..].into(), serial: false, team: None },
        inputs: kernel.inputs.iter().map(|(_, input)| Const::int(input.ty, 100)).collect(),
        arrays: kernel.input_arrays().map(|(id, _)| layout(kernel.arrays[id].rank)).collect(),
        overlapping: false,
    };
    let plan = Plan::new(kernel, target);
    plan.program(&plan.variant(&launch)).expect("a kernel that fits").module.source.clone()
}

/// What the first vector loop runs at once, such as `4 iterations`.
fn lanes(body: &str) -> Option<String> {
    let arguments = [
        ("a", "float64[:, :]"),
        ("x", "float64[:]"),
        ("y", "float64[:]"),
        ("bytes", "uint8[:, :]"),
        ("at", "int32[:]"),
        ("n", "int"),
    ];
    let text =
        format!("def kernel(i, a, x, y, bytes, at, n):\n    {}\n", body.replace('\n', "\n    "));
    let source = source(Pattern::For, &arguments, &text);
    Some(source.split_once("// lanes: ")?.1.split_once(" at once")?.0.to_owned())
}

#[test]
fn lanes_go_where_accesses_are_contiguous() {
    let cases = [
        ("y[i] = 2 * x[i]", Some("8 iterations")),
        ("y[i] = x[(i + 1) % n]", Some("8 iterations")),
        ("bytes[0, i] = (bytes[1, i] + bytes[2, i]) // 2", Some("32 iterations")),
        ("s = 0.0\nfor k in range(n):\n    s += a[k, i] * x[k]\ny[i] = s", Some("8 iterations")),
        (
            "s = 0.0\nfor k in range(at[i], at[i + 1]):\n    s += a[0, k] * x[at[k]]\ny[i] = s",
            Some("4 trips"),
        ),
        ("print(x[i])", None),
    ];
    for (body, expected) in cases {
        assert_eq!(lanes(body).as_deref(), expected, "{body}");
    }
}

#[test]
fn the_widest_registers_take_no_more_lanes_than_drivers_can_convert() {
    let text = "def kernel(j, a, y):\n    s = y[j]\n    for i in range(len(a)):\n        s += a[i, j]\n    y[j] = s\n";
    let (target, arguments) =
        (Target { vector_bytes: 64, ..AVX2 }, [("a", "int16[:, :]"), ("y", "float32[:]")]);
    assert!(source_for(target, Pattern::For, &arguments, text).contains("// lanes: 64 iterations"));
}

#[test]
fn moving_a_function_or_its_comments_changes_nothing() {
    let arguments = [("x", "float32[:]")];
    assert_eq!(
        source(Pattern::For, &arguments, "def kernel(i, x):\n    x[i + 1] = 1\n"),
        source(Pattern::For, &arguments, "\n\ndef kernel(i, x):\n    # Why.\n    x[i+1] = 1\n"),
    );
}

/// x86 would forgive any weaker ordering, so no run there can tell.
#[test]
fn a_scan_passes_its_carry_with_acquire_and_release_ordering() {
    let text =
        "def kernel(i, acc, final, x):\n    acc += x[i]\n    if final:\n        x[i] = acc\n";
    let source = source(Pattern::Scan, &[("x", "float64[:]")], text);
    let steps = ["__ATOMIC_ACQUIRE", "workspace)[0]", "workspace[0 + 0] =", "__ATOMIC_RELEASE"];
    assert!(steps.map(|step| source.find(step).expect(step)).is_sorted(), "{source}");
}

#[test]
fn dot_product() {
    let text = "def dot(i, acc, x, y):\n    acc += x[i] * y[i]\n";
    insta::assert_snapshot!(source(
        Pattern::Reduce,
        &[("x", "float64[:]"), ("y", "float64[:]")],
        text
    ));
}

#[test]
fn uneven_loop() {
    let text = "def halve(i, x):\n    v = x[i]\n    while v > 1:\n        v /= 2\n    x[i] = v\n";
    insta::assert_snapshot!(source(Pattern::For, &[("x", "float32[:]")], text));
}
