//! Hand-built low IR: what the validator says of it, and how it is spelled.

use granum_ir::low::{
    Access, AddressSpace, Buffer, Divisor, Effect, Expr, Function, Label, Loop, Module, Op,
    Options, Stmt, StmtKind, Type, Unroll, Value, Var, Variable, validate,
};
use granum_ir::{Arena, Scalar};
use granum_launch::testing::AVX2;

const DONE: Label = Label { number: 0, name: "done" };

/// A module with the argument `n`, the buffer `x`, and a local that has the given name.
fn module(name: &str, body: impl FnOnce([Var; 3]) -> Vec<StmtKind>) -> Module {
    let (mut variables, int) = (Arena::default(), Type::from(Scalar::I64));
    let mut variable = |name: &str, ty| Var {
        id: variables.push(Variable { name: name.to_owned(), is_from_kernel: true }),
        ty,
    };
    let [n, x, local] =
        [variable("n", int), variable("x", int.pointer(AddressSpace::Global)), variable(name, int)];
    Module {
        name: "example".to_owned(),
        options: Options::default(),
        variables,
        arguments: vec![n],
        buffers: vec![Buffer { var: x, is_written: true, is_exclusive: true }],
        tables: Vec::new(),
        functions: vec![Function { role: "for", group_size: 1, body: block(body([n, x, local])) }],
    }
}

fn block(kinds: Vec<StmtKind>) -> Vec<Stmt> {
    kinds.into_iter().map(|kind| Stmt { kind, span: None }).collect()
}

fn store(address: impl Value, value: impl Value) -> StmtKind {
    StmtKind::Effect(Effect::Store(Access::Plain), vec![address.expr(), value.expr()])
}

fn in_c(module: &Module) -> String {
    validate(module).expect("a valid module");
    granum_emit::emit(module, &AVX2).text
}

#[test]
fn a_loop_in_low_ir_and_in_c() {
    let module = module("i", |[n, x, i]| {
        let leave = StmtKind::If {
            condition: x.at(i).load().lt(0),
            then: block(vec![StmtKind::Break(DONE)]),
            otherwise: Vec::new(),
        };
        let remainder = (i - (n - 1)).binary(Op::Mod(Divisor::Unknown), n);
        vec![StmtKind::Loop(Loop {
            label: DONE,
            counter: Some((i, Expr::of(i.ty, 0))),
            condition: Some(i.lt(n)),
            steps: vec![(i, i + 1)],
            unroll: Unroll::By(2),
            body: block(vec![leave, store(x.at(i), remainder * 2)]),
        })]
    });
    insta::assert_snapshot!(format!("{module}\n{}", in_c(&module)));
}

#[test]
fn a_name_stays_a_name_whatever_it_holds() {
    for (name, spelled) in [("double", "double_"), ("x", "x__2_"), ("*/ a; é #", "a_")] {
        let module = module(name, |[n, x, it]| vec![StmtKind::Declare(it, n.expr()), store(x, it)]);
        assert!(in_c(&module).contains(&format!(" {spelled} = args.n_;")), "{}", in_c(&module));
    }
}

#[test]
fn the_validator_names_the_rule_that_is_broken() {
    let broken = |body: fn([Var; 3]) -> Vec<StmtKind>| {
        validate(&module("k", body)).expect_err("an invalid module")
    };
    let complaints = [
        (broken(|[_, x, k]| vec![store(x, k)]), "is out of scope"),
        (broken(|[n, _, k]| vec![StmtKind::Declare(k, n.expr()); 2]), "is declared twice"),
        (broken(|[n, _, k]| vec![StmtKind::Declare(k, n.to(Scalar::I32))]), "lacks the type int64"),
        (broken(|[n, x, _]| vec![store(x, n + n.to(Scalar::F64))]), "is ill-typed"),
        (broken(|[n, ..]| vec![store(n, n)]), "cannot take"),
        (broken(|_| vec![StmtKind::Break(DONE)]), "encloses its break"),
        (broken(|_| vec![StmtKind::Continue]), "has no loop"),
    ];
    for (complaint, expected) in complaints {
        assert!(complaint.contains(expected), "{complaint}");
    }
}
