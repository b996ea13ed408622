//! Each rewrite of statements and expressions, on a few lines.

mod common;

use common::{before_and_after, rewritten};
use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{BinaryOp, Block, Kernel, Scalar, StmtKind};
use granum_passes::simplify;
use insta::assert_snapshot;

const ARRAYS: &[(&str, &str)] = &[("x", "float64[:]"), ("y", "float64[:]")];

/// Runs one of the pipelines in `lib.rs`, which work on the kernel's own body.
fn whole(pipeline: fn(&mut Kernel)) -> impl Fn(&mut Kernel, &mut Block) {
    move |kernel, body| {
        kernel.body = std::mem::take(body);
        pipeline(kernel);
        *body = std::mem::take(&mut kernel.body);
    }
}

#[test]
fn integers_are_narrowed_to_what_their_values_need() {
    let specialise = whole(|kernel| granum_passes::specialise(kernel, Scalar::I16));
    assert_snapshot!(before_and_after("at[i] = (small[i] + small[j]) // 2", specialise));
}

#[test]
fn float64_is_replaced() {
    assert_snapshot!(before_and_after("at[i] = int(at[i] / 3)", simplify::replace_float64));
}

#[test]
fn each_division_gets_a_statement() {
    assert_snapshot!(before_and_after("y[i] = 1 + x[i] / x[j]", simplify::isolate_divisions));
}

#[test]
fn a_division_by_a_root_becomes_a_product() {
    assert_snapshot!(before_and_after("r = x[i]\ny[i] = 2 / (r * np.sqrt(r))", |kernel, body| {
        simplify::use_inverse_roots(kernel, body, true)
    }));
}

#[test]
fn a_subscript_shows_its_constant() {
    let text = "k = i + 1\ny[k] = x[k + 1]";
    assert_snapshot!(before_and_after(text, simplify::expose_constants));
}

#[test]
fn a_value_that_loses_outright_skips_the_join() {
    let text = "def kernel(i, best: pk.MinLoc[float], x, y):\n    best.join(x[i], i)";
    assert_snapshot!(rewritten(Request::new(Pattern::Reduce, ARRAYS), text, simplify::guard_joins));
}

#[test]
fn a_team_of_one_thread_has_rank_zero() {
    let text = "def kernel(team, x, y):\n    y[team.team_rank()] = team.team_size()";
    let teams = Request { has_teams: true, ..Request::new(Pattern::For, ARRAYS) };
    assert_snapshot!(rewritten(teams, text, simplify::assume_one_thread));
}

#[test]
fn a_nested_reduction_becomes_a_loop_and_a_barrier_goes() {
    let text = "\
def kernel(team, x, y):
    def term(k, s):
        s += x[k]
    y[0] = pk.parallel_reduce(pk.TeamThreadRange(team, len(x)), term)
    team.team_barrier()";
    let teams = Request { has_teams: true, ..Request::new(Pattern::For, ARRAYS) };
    assert_snapshot!(rewritten(teams, text, simplify::serialise_teams));
}

#[test]
fn a_large_part_that_is_used_twice_gets_a_local() {
    let mut kernel = common::kernel("at[i] = n");
    granum_ir::walk_mut(&mut kernel.body, &mut |stmt| {
        if let StmtKind::Store { value, .. } = &mut stmt.kind {
            (0..7).for_each(|_| *value = kernel.exprs.binary(BinaryOp::Mul, *value, *value));
        }
    });
    let before = kernel.show_block(&kernel.body);
    granum_passes::optimise(&mut kernel);
    let shown = format!("# before\n{before}\n# after\n{}", kernel.show_block(&kernel.body));
    // `n` to the power of 32 is the largest part that is not large.
    let small = (0..5).fold("n".to_owned(), |part, _| format!("mul({part}, {part})"));
    assert_snapshot!(shown.replace(&small, "n**32"));
}

#[test]
fn a_list_of_constants_becomes_a_table() {
    let text = "t = [1.0, 2.0]\ny[i] = t[at[i]]";
    assert_snapshot!(before_and_after(text, whole(granum_passes::optimise)));
}

#[test]
fn each_use_of_a_name_gets_a_local_and_what_is_repeated_or_unused_goes() {
    let text = "\
def kernel(i, x, y):
    v = x[i]
    unused = v * 3
    y[i] = v
    v = v + 1
    y[i] = v * v";
    assert_snapshot!(rewritten(Request::new(Pattern::For, ARRAYS), text, simplify::simplify));
}

#[test]
fn the_first_pass_of_a_scan_only_sums() {
    let text =
        "def kernel(i, acc, final, x, y):\n    acc += x[i]\n    if final:\n        y[i] = acc";
    let first =
        |kernel: &mut Kernel, body: &mut Block| *body = simplify::scan_pass(kernel, body, false);
    assert_snapshot!(rewritten(Request::new(Pattern::Scan, ARRAYS), text, first));
}
