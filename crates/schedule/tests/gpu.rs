//! The shapes that the GPU schedule picks, and how it explains them.

use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{ArrayLayout, Const, Launch, Space, TeamShape};
use granum_schedule::{Dispatch, Plan, Program, Schedule, Target, Unfit};

const NVIDIA: Target = Target {
    schedule: Schedule::Gpu,
    vector_bytes: 16,
    compute_units: 132,
    max_group_size: 1024,
    local_bytes: 48 << 10,
    has_float64: true,
    has_int64_atomics: true,
    has_exact_float32: true,
    has_ptx: true,
    cuda_capability: Some(90),
    has_vector_math: true,
    parameter_bytes: 4096,
    shares_memory: false,
};

const PORTABLE: Target = Target { has_ptx: false, cuda_capability: None, ..NVIDIA };

const ARRAYS: [(&str, &str); 6] = [
    ("a", "float64[:, :]"),
    ("b", "float64[:, :]"),
    ("image", "uint8[:, :]"),
    ("x", "float64[:]"),
    ("y", "float64[:]"),
    ("at", "int32[:]"),
];

/// A launch in which every axis of the range and of the row-major arrays has length `n`.
#[derive(Clone)]
struct Case {
    pattern: Pattern,
    rank: usize,
    n: i64,
    team: Option<TeamShape>,
    target: Target,
}

const LOOP: Case = Case { pattern: Pattern::For, rank: 1, n: 1000, team: None, target: NVIDIA };

impl Case {
    fn teams(threads: Option<u32>, lanes: Option<u32>) -> Self {
        Self { team: Some(TeamShape { threads, lanes, ..TeamShape::default() }), ..LOOP }
    }

    /// `leading` are the parameters before [`ARRAYS`].
    fn plan(&self, leading: &str, body: &str) -> (Plan, Launch) {
        let text = format!(
            "def kernel({leading}, a, b, image, x, y, at):\n    {}\n",
            body.replace('\n', "\n    ")
        );
        let request = Request {
            rank: self.rank,
            has_teams: self.team.is_some(),
            ..Request::new(self.pattern, &ARRAYS)
        };
        let kernel = request.translate(&text).expect("a valid kernel").kernel;
        let arrays = kernel.input_arrays().map(|(id, _)| {
            let strides = (0..kernel.arrays[id].rank as u32).rev().map(|axis| self.n.pow(axis));
            ArrayLayout {
                offset: 0,
                extents: strides.clone().map(|_| self.n).collect(),
                strides: strides.collect(),
            }
        });
        let launch = Launch {
            space: Space {
                bounds: vec![(0, self.n); self.rank].into(),
                serial: false,
                team: self.team,
            },
            arrays: arrays.collect(),
            inputs: kernel.inputs.iter().map(|(_, input)| Const::int(input.ty, 1)).collect(),
            overlapping: false,
        };
        (Plan::new(kernel, self.target.clone()), launch)
    }

    fn explain(&self, leading: &str, body: &str) -> String {
        let (plan, launch) = self.plan(leading, body);
        plan.explain(&plan.variant(&launch)).expect("a kernel that fits")
    }

    fn lay_out(&self, leading: &str, body: &str) -> Result<(Program, Dispatch), Unfit> {
        let (plan, launch) = self.plan(leading, body);
        let program = plan.program(&plan.variant(&launch))?;
        let dispatch = program.dispatch(&launch, 0, 1)?;
        Ok((program, dispatch))
    }

    fn source(&self, leading: &str, body: &str) -> String {
        self.lay_out(leading, body).expect("a kernel that fits").0.module.source.clone()
    }

    /// The kernel functions that run, in order.
    fn steps(&self, leading: &str, body: &str) -> String {
        let (program, dispatch) = self.lay_out(leading, body).expect("a kernel that fits");
        let names = dispatch
            .steps
            .iter()
            .map(|step| &program.module.entries[step.entry]["kernel_".len()..]);
        names.collect::<String>().trim_end_matches('_').replace('_', " ")
    }
}

const ROW_SUM: &str = "s = 0.0\nfor k in range(len(x)):\n    s += a[i, k]\ny[i] = s";
const COLUMN_SUM: &str = "s = 0.0\nfor k in range(len(x)):\n    s += a[k, i]\ny[i] = s";
const RUNNING_SUM: &str = "acc += x[i]\nif final:\n    y[i] = acc";
const TEAM_ROW_SUM: &str = "\
def term(k, s):
    s += a[team.league_rank(), k]
s = pk.parallel_reduce(pk.TeamThreadRange(team, len(x)), term)
if team.team_rank() == 0:
    y[team.league_rank()] = s";

#[test]
fn loops_are_shared_where_that_is_right_and_pays() {
    let long = Case { n: 1 << 20, ..LOOP };
    let running = "s = 0.0\nfor k in range(len(x)):\n    s += a[i, k]\n    a[i, k] = s";
    assert_eq!(long.steps("i", ROW_SUM), "shared");
    assert_eq!(LOOP.steps("i", COLUMN_SUM), "shared");
    assert_eq!(long.steps("i", COLUMN_SUM), "for");
    assert_eq!(LOOP.steps("i", running), "for");
}

#[test]
fn a_sum_into_an_element_waits_no_more_often_than_a_sum_into_a_local() {
    let barriers = |body| LOOP.source("i", body).matches("barrier(").count();
    assert_eq!(barriers("for k in range(len(x)):\n    y[i] += a[k, i]"), barriers(COLUMN_SUM));
}

#[test]
fn a_large_product_runs_in_tiles_with_no_new_build() {
    let body = "for k in range(len(x)):\n    a[i, j] += x[k]";
    let [small, large] = [100, 2000].map(|n| Case { rank: 2, n, ..LOOP });
    assert_eq!([&small, &large].map(|case| case.steps("i, j", body)), ["for", "tiled"]);
    assert_eq!(small.source("i, j", body), large.source("i, j", body));
}

#[test]
fn many_partial_results_are_joined_on_the_device() {
    let portable = Case { pattern: Pattern::Reduce, target: PORTABLE, ..LOOP };
    let [short, long] = [1000, 1 << 33].map(|n| Case { n, ..portable.clone() });
    assert_eq!(short.steps("i, acc", "acc += i"), "reduce");
    assert_eq!(long.steps("i, acc", "acc += i"), "reduce total");
    assert_eq!(Case { target: NVIDIA, ..long }.steps("i, acc", "acc += i"), "reduce");
}

#[test]
fn only_nvidias_groups_wait_for_each_other() {
    let case = Case { pattern: Pattern::Scan, n: 1 << 24, ..LOOP };
    assert_eq!(case.steps("i, acc, final", RUNNING_SUM), "clear scan");
    let portable = Case { target: PORTABLE, ..case };
    assert_eq!(portable.steps("i, acc, final", RUNNING_SUM), "totals scan total");
}

#[test]
fn groups_that_wait_for_each_other_do_not_rely_on_their_ids() {
    let source = Case { pattern: Pattern::Scan, ..LOOP }.source("i, acc, final", RUNNING_SUM);
    let (_, scan) = source.split_once("void kernel_scan_").expect("a scan");
    assert!(scan.contains("atom_global_inc") && !scan.contains("get_group_id"), "{scan}");
}

#[test]
fn distances_between_rows_are_tiled_once_there_are_many() {
    let body = "s = 0.0\nfor k in range(len(x)):\n    s += a[i, k] * a[j, k]\nb[i, j] = s";
    let [small, large] = [100, 2000].map(|n| Case { rank: 2, n, ..LOOP });
    assert_eq!([&small, &large].map(|case| case.steps("i, j", body)), ["shared", "tiled"]);
}

#[test]
fn a_recurrence_along_long_rows_is_staged() {
    let is_staged = |case: Case, body| {
        let (plan, launch) = case.plan("i", body);
        let variant = plan.variant(&launch);
        let program = plan.program(&variant).expect("a kernel that fits");
        variant.refined(&program, &launch).is_some_and(|refined| {
            plan.program(&refined).expect("a kernel that fits").module.source.contains("__local")
        })
    };
    let recurrence = "for k in range(1, len(x)):\n    a[i, k] = np.tanh(a[i, k - 1]) + b[i, k]";
    let (many, few) = (Case { n: 1 << 14, ..LOOP }, Case { n: 2, ..LOOP });
    assert!(is_staged(many.clone(), recurrence));
    assert!(!is_staged(few, recurrence));
    assert!(!is_staged(many, "for k in range(1, len(x)):\n    a[k, i] = np.tanh(a[k - 1, i])"));
}

#[test]
fn trips_that_are_far_apart_are_shared_in_runs() {
    let explain = |back| {
        let body = format!("for k in range({back}, len(x)):\n    a[i, k] += a[i, k - {back}]");
        LOOP.explain("i", &body)
    };
    assert!(explain("len(y)").contains("    cut into runs: "), "{}", explain("len(y)"));
    assert!(!explain("1").contains("cut into runs"));
}

#[test]
fn a_scatter_from_rows_is_shared_unless_its_order_matters() {
    let steps = |trip| LOOP.steps("i", &format!("for k in range(at[i], at[i + 1]):\n    {trip}"));
    assert_eq!(steps("pk.atomic_add(y, [at[k]], x[k])"), "shared");
    assert_eq!(steps("pk.atomic_add(y, [i], x[k])"), "for");
    assert_eq!(steps("x[k] = pk.atomic_fetch_add(y, [at[k]], 1.0)"), "for");
    assert_eq!(steps("pk.atomic_add(y, [at[k]], x[k] * y[0])"), "for");
}

#[test]
fn runs_get_few_lanes_once_there_are_many_rows() {
    let body = "for k in range(at[i], len(x)):\n    a[i, k] += a[i, k - at[i]]";
    let lanes = |n| {
        let (_, dispatch) = Case { n, ..LOOP }.lay_out("i", body).expect("a kernel that fits");
        dispatch.steps[0].global[0] / n as usize
    };
    assert_eq!([10_000, 50_000, 200_000].map(lanes), [32, 4, 2]);
}

#[test]
fn only_a_large_launch_compiles_a_short_length_in() {
    let (plan, mut launch) = Case { n: 3, ..LOOP }.plan("i", ROW_SUM);
    let is_specialised = |launch: &Launch| {
        plan.explain(&plan.variant(launch)).expect("a kernel that fits").contains("specialised: ")
    };
    assert!(!is_specialised(&launch));
    launch.space.bounds[0].1 = 1 << 20;
    assert!(is_specialised(&launch));
}

#[test]
fn a_large_image_moves_in_words() {
    let body = "b[i, j] = image[i, j] // 2";
    let [small, large] = [100, 2000].map(|n| Case { rank: 2, n, ..LOOP });
    assert_eq!([&small, &large].map(|case| case.steps("i, j", body)), ["for", "words"]);
}

#[test]
fn float64_is_added_in_one_instruction_only_where_there_is_one() {
    let uses_instruction = |capability| {
        let case = Case { target: Target { cuda_capability: Some(capability), ..NVIDIA }, ..LOOP };
        case.source("i", "pk.atomic_add(y, [at[i]], x[i])").contains(".add.f64")
    };
    assert_eq!([52, 60].map(uses_instruction), [false, true]);
}

#[test]
fn a_device_without_64_bit_floats_or_atomics_is_given_none() {
    let target = Target { has_float64: false, has_int64_atomics: false, ..PORTABLE };
    let case = Case { pattern: Pattern::Reduce, target, ..LOOP };
    let source = case.source("i, acc", "acc += at[at[i]] / 3");
    assert!(!source.contains("double") && !source.contains("atom_"), "{source}");
    let refusal = case.lay_out("i, acc", "acc += x[i]").expect_err("a float64 array");
    assert!(refusal.message.contains("`x` holds float64"), "{refusal}");
}

#[test]
fn a_team_that_is_too_large_is_told_the_limit() {
    let refusal =
        Case::teams(Some(64), Some(32)).lay_out("team", TEAM_ROW_SUM).expect_err("2048 work-items");
    assert!(refusal.message.ends_with("at most 1024"), "{refusal}");
}

#[test]
fn the_spelling_of_a_loop_does_not_change_its_form() {
    let column_sums = [
        COLUMN_SUM,
        "for k in range(len(x)):\n    y[i] += a[k, i]",
        "k = 0\nwhile k <= len(x) - 1:\n    y[i] = a[k, i] + y[i]\n    k += 1",
    ];
    for body in column_sums {
        assert_eq!(LOOP.steps("i", body), "shared", "{body}");
    }
    for target in ["b[i, j]", "b[at[i], j]"] {
        let local = "s = 0.0\nfor k in range(len(x)):\n    s += a[i, k] * a[k, j]\nTARGET = s";
        let in_place = "for k in range(len(x)):\n    TARGET += a[i, k] * a[k, j]";
        for body in [local, in_place].map(|body| body.replace("TARGET", target)) {
            let case = Case { rank: 2, n: 2000, ..LOOP };
            assert_eq!(case.steps("i, j", &body), "tiled", "{body}");
            assert!(case.explain("i, j", &body).contains("    tiled: "), "{body}");
        }
    }
    for test in ["n < at[0]", "n <= at[0]", "at[0] > n", "n != at[0]"] {
        let test = test.replace("at[0]", "len(x)");
        let body =
            format!("n, z = 0, x[i]\nwhile {test} and z < 4:\n    z *= z\n    n += 1\ny[i] = n");
        assert!(LOOP.explain("i", &body).contains("    versioned: "), "{body}");
    }
}

#[test]
fn each_form_is_explained() {
    let (grid, scan) = (Case { rank: 2, ..LOOP }, Case { pattern: Pattern::Scan, ..LOOP });
    let explanations = [
        scan.explain("i, acc, final", RUNNING_SUM),
        grid.explain("i, j", "if i > 0:\n    b[i, j] = a[i - 1, j] / np.sqrt(a[i, j])"),
        grid.explain("i, j", "b[i, j] = image[i, j] // 2"),
        grid.explain("i, j", "for k in range(len(x)):\n    b[i, j] += a[i, k] * a[k, j]"),
        LOOP.explain("i", "pk.atomic_add(y, [at[i]], x[i])"),
        LOOP.explain("i", "for k in range(at[i], at[i + 1]):\n    y[i] += x[at[k]]"),
        LOOP.explain("i", "for k in range(len(x)):\n    if k != i:\n        y[i] += x[k] * x[i]"),
        LOOP.explain("i", "for k in range(1, len(x)):\n    a[i, k] += a[i, k - 1]"),
        LOOP.explain("i", COLUMN_SUM),
        Case::teams(None, None).explain("team", TEAM_ROW_SUM),
    ];
    insta::assert_snapshot!(explanations.join("\n"));
}

#[test]
fn a_copy_in_low_ir() {
    let (plan, launch) = Case { target: PORTABLE, ..LOOP }.plan("i", "y[i] = x[i]");
    insta::assert_snapshot!(plan.low_ir(&plan.variant(&launch)).expect("a kernel that fits"));
}

#[test]
fn only_nvidias_teams_use_shuffles() {
    let shuffles = |target| {
        Case { target, ..Case::teams(None, None) }.source("team", TEAM_ROW_SUM).contains("shfl")
    };
    assert_eq!([NVIDIA, PORTABLE].map(shuffles), [true, false]);
}
