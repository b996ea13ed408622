//! Where the CPU schedule puts its lanes, and how it explains that.

use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{ArrayLayout, Const, Launch, Space};
use granum_launch::testing::AVX2;
use granum_schedule::{Plan, Target};

/// The source for a launch over 100 indices, with row-major arrays of 100 elements per axis.
fn source(pattern: Pattern, arguments: &[(&str, &str)], text: &str) -> String {
    source_for(AVX2, pattern, arguments, text)
}

fn source_for(target: Target, pattern: Pattern, arguments: &[(&str, &str)], text: &str) -> String {
    let (plan, launch) = plan(target, pattern, arguments, text);
    plan.program(&plan.variant(&launch)).expect("a kernel that fits").module.source.clone()
}

fn plan(
    target: Target,
    pattern: Pattern,
    arguments: &[(&str, &str)],
    text: &str,
) -> (Plan, Launch) {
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
    (Plan::new(kernel, target), launch)
}

fn explain(body: &str) -> String {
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
    let (plan, launch) = plan(AVX2, Pattern::For, &arguments, &text);
    plan.explain(&plan.variant(&launch)).expect("a kernel that fits")
}

/// What the first vector loop runs at once, such as `4 iterations`.
fn lanes(body: &str) -> Option<String> {
    let text = explain(body);
    let mut remarks = text.lines().filter(|line| !line.contains("iterations run at once, if"));
    let remark = remarks.find_map(|line| line.strip_prefix("    vectorised: "))?;
    Some(remark.split_once(" run at once")?.0.to_owned())
}

#[test]
fn lanes_go_where_accesses_are_contiguous() {
    let cases = [
        ("y[i] = 2 * x[i]", Some("8 iterations")),
        ("y[i] = x[(i + 1) % n]", Some("8 iterations")),
        ("bytes[0, i] = (bytes[1, i] + bytes[2, i]) // 2", Some("32 iterations")),
        ("s = 0.0\nfor k in range(n):\n    s += a[k, i] * x[k]\ny[i] = s", Some("32 iterations")),
        ("s = 0.0\nfor k in range(at[i], at[i + 1]):\n    s += a[0, k] * x[at[k]]\ny[i] = s", None),
        (
            "for k in range(n):\n    if a[i, k] > 0:\n        y[i] = k\n        break",
            Some("8 trips"),
        ),
        ("for k in range(n - 1, at[i], -1):\n    a[i, k] += a[i, k - at[i]]", Some("8 trips")),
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
    let steps = ["__ATOMIC_ACQUIRE", "*)workspace)", "*workspace =", "__ATOMIC_RELEASE"];
    assert!(steps.map(|step| source.find(step).expect(step)).is_sorted(), "{source}");
}

#[test]
fn the_spelling_of_a_column_sum_does_not_change_its_form() {
    for body in [
        "s = 0.0\nfor k in range(n):\n    s += a[k, i]\ny[i] = s",
        "for k in range(n):\n    y[i] += a[k, i]",
        "for k in range(n):\n    y[i] += np.exp(a[k, i])",
        "y[i] = 0\nfor k in range(n - 1, -1, -1):\n    y[i] = a[k, i] + y[i]",
        "k = 0\nwhile k < n:\n    y[i] += a[k, i]\n    k += 1",
    ] {
        assert!(explain(body).contains("    interchanged: "), "{}", explain(body));
    }
}

#[test]
fn each_form_is_explained() {
    let bodies = [
        "y[i] = x[at[i]]",
        "print(x[i])",
        "pk.atomic_add(y, [at[i]], 1)",
        "while x[i] > 1:\n    x[i] /= 2",
        "for k in range(n):\n    y[i] += a[i, k] * x[k]",
        "for k in range(n):\n    y[i] += a[k, i]",
        "for k in range(1, n):\n    a[i, k] += a[i, k - 1]",
    ];
    insta::assert_snapshot!(bodies.map(explain).join("\n"));
}

#[test]
fn a_copy_in_low_ir() {
    let text = "def copy(i, x, y):\n    y[i] = x[i]\n";
    let arguments = [("x", "float64[:]"), ("y", "float64[:]")];
    let (plan, launch) =
        plan(Target { shares_memory: false, ..AVX2 }, Pattern::For, &arguments, text);
    insta::assert_snapshot!(plan.low_ir(&plan.variant(&launch)).expect("a kernel that fits"));
}

#[test]
fn an_index_that_all_lanes_share_does_not_halve_them() {
    let arguments = [("a", "float32[:, :]"), ("at", "int64[:]")];
    let lanes = |row| {
        let sum = "s = 0.0\n    for k in range(len(a)):\n        s += a[k, i]";
        let text = format!("def kernel(i, a, at):\n    {sum}\n    a[{row}, i] = s\n");
        let (plan, launch) = plan(AVX2, Pattern::For, &arguments, &text);
        let text = plan.explain(&plan.variant(&launch)).expect("a kernel that fits");
        text.lines().find(|line| line.starts_with("    vectorised")).expect("lanes").to_owned()
    };
    assert_eq!(lanes("at[0]"), lanes("0"));
}

#[test]
fn a_few_long_rows_make_updates_enough_to_privatise() {
    let copies = |body: &str| {
        let arguments = [("at", "int32[:, :]"), ("counts", "int64[:]"), ("n", "int")];
        let text = format!("def kernel(i, at, counts, n):\n    {body}\n");
        let (plan, launch) = plan(AVX2, Pattern::For, &arguments, &text);
        let program = plan.program(&plan.variant(&launch)).expect("a kernel that fits");
        program.dispatch(&launch, 0, 2).expect("a launch that fits").workspace_words / 100
    };
    assert_eq!(copies("pk.atomic_add(counts, [at[i, 0]], 1)"), 0);
    assert!(copies("for k in range(n): pk.atomic_add(counts, [at[i, k]], 1)") > 0);
}

#[test]
fn a_few_iterations_are_shared_out_if_their_loops_are_long() {
    let text = "def kernel(i, y, n):\n    for k in range(n):\n        y[i] = y[i] / 2 + k\n";
    let (plan, mut launch) = plan(AVX2, Pattern::For, &[("y", "float64[:]"), ("n", "int")], text);
    launch.space.bounds[0].1 = 4;
    let workers = [20, 1 << 20].map(|trips| {
        launch.inputs[0] = Const::int(granum_ir::Scalar::I64, trips);
        let program = plan.program(&plan.variant(&launch)).expect("a kernel that fits");
        program.dispatch(&launch, 0, 4).expect("a launch that fits").steps[0].global[0]
    });
    assert_eq!(workers, [1, 4]);
}

#[test]
fn a_maximum_under_a_condition_is_a_reduction() {
    for test in ["x[k] > 0 and a[i, k] + 1 > best", "k != i and x[k] > 0 and best < a[i, k] + 1"] {
        let body = format!(
            "best = 0.0\nfor k in range(n):\n    if {test}:\n        best = a[i, k] + 1\na[i, 0] = best"
        );
        assert!(lanes(&body).is_some_and(|it| it.ends_with("trips")), "{}", explain(&body));
    }
}
