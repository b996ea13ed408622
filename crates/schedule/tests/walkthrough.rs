//! The listings in `docs/architecture.md` are what the compiler makes of that page's kernel.

use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{ArrayLayout, Launch, Layout, Scalar, Space};
use granum_launch::testing::AVX2;
use granum_passes::analysis::Proof;
use granum_schedule::Plan;

const PAGE: &str = include_str!("../../../docs/architecture.md");

#[test]
fn each_listing_is_part_of_the_real_output() {
    let arguments = [("a", "float64[:, :]"), ("y", "float64[:]")];
    let text = "def column_sums(j, a, y):\n    for i in range(len(a)):\n        y[j] += a[i, j]\n";
    let translated = Request::new(Pattern::For, &arguments).translate(text).expect("valid").kernel;

    let mut passed = translated.clone();
    granum_passes::optimise(&mut passed);
    Proof::prepare(&passed).apply(&mut passed);
    passed.layout = Layout { is_disjoint: true, ..Layout::default() };
    granum_passes::specialise(&mut passed, Scalar::I16);

    let layout = |extents: &[i64], strides: &[i64]| ArrayLayout {
        offset: 0,
        extents: extents.into(),
        strides: strides.into(),
    };
    let launch = Launch {
        space: Space { bounds: [(0, 100)][..].into(), serial: false, team: None },
        inputs: Default::default(),
        arrays: [layout(&[100, 100], &[100, 1]), layout(&[100], &[1])].into_iter().collect(),
        overlapping: false,
    };
    let plan = Plan::new(translated.clone(), AVX2);
    let variant = plan.variant(&launch);
    let outputs = [
        translated.to_string(),
        passed.to_string(),
        plan.explain(&variant).expect("a kernel that fits"),
        plan.low_ir(&variant).expect("a kernel that fits"),
        plan.program(&variant).expect("a kernel that fits").module.source.clone(),
    ];
    let listings: Vec<_> = PAGE.split("```listing\n").skip(1).collect();
    assert_eq!(listings.len(), outputs.len(), "{}", outputs.join("\n"));
    for (listing, output) in listings.into_iter().zip(outputs) {
        let lines = listing.lines().take_while(|&line| line != "```").map(str::trim);
        let mut real = output.lines().map(str::trim);
        for line in lines {
            assert!(real.any(|it| it == line), "`{line}` is not next in:\n{output}");
        }
    }
}
