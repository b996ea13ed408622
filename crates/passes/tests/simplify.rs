//! Each rewrite of statements and expressions, on a few lines.

mod common;

use common::before_and_after;
use granum_ir::Scalar;
use granum_passes::simplify;
use insta::assert_snapshot;

#[test]
fn integers_are_narrowed_to_what_their_values_need() {
    assert_snapshot!(before_and_after("at[i] = (small[i] + small[j]) // 2", |kernel, body| {
        kernel.body = std::mem::take(body);
        granum_passes::specialise(kernel, Scalar::I16);
        *body = std::mem::take(&mut kernel.body);
    }));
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
    assert_snapshot!(before_and_after(
        "r = x[i]\ny[i] = 2 / (r * np.sqrt(r))",
        simplify::use_inverse_roots
    ));
}

#[test]
fn a_subscript_shows_its_constant() {
    let text = "k = i + 1\ny[k] = x[k + 1]";
    assert_snapshot!(before_and_after(text, simplify::expose_constants));
}
