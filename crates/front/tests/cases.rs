//! Each file in `kernels/` and `faults/` is a launch, described by its first line: the pattern, then
//! each argument with its type. The IR or the report is a snapshot. The files also seed the fuzzing.

use std::fs;
use std::path::Path;

use granum_front::testing::Launch;
use granum_front::{CODES, Pattern, Refusal, Translation, check};

fn cases(folder: &str) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder);
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "py"))
        .map(|path| {
            (
                path.file_stem().unwrap().to_str().unwrap().to_owned(),
                fs::read_to_string(&path).unwrap(),
            )
        })
        .collect();
    cases.sort();
    cases
}

fn translate(text: &str) -> Result<Translation, Refusal> {
    let mut words = text.lines().next().unwrap().split(' ').skip(1);
    let kind = words.next().unwrap();
    let arguments: Vec<_> = words.map(|word| word.split_once('=').unwrap()).collect();
    let pattern = match kind {
        "for" => Pattern::For,
        "scan" => Pattern::Scan,
        _ => Pattern::Reduce,
    };
    Launch { has_teams: kind == "teams", ..Launch::new(pattern, &arguments) }.translate(text)
}

fn report(text: &str) -> String {
    match translate(text) {
        Err(Refusal::Invalid { diagnostics, sources }) => diagnostics
            .iter()
            .map(|found| found.render(&sources, false))
            .collect::<Vec<_>>()
            .join("\n"),
        Err(other) => format!("{other:?}"),
        Ok(translation) => {
            granum_ir::validate(&translation.kernel).unwrap();
            translation.kernel.to_string()
        }
    }
}

/// A workunit with this body, whose lines are indented here.
fn kernel(body: &str) -> String {
    format!("# for a=float64[:]\ndef kernel(i, a):\n    {}\n", body.replace('\n', "\n    "))
}

#[test]
fn snapshots() {
    for (name, text) in [cases("kernels"), cases("faults")].concat() {
        insta::assert_snapshot!(name, report(&text));
    }
}

#[test]
fn arguments_that_do_not_fit_are_named() {
    let function = "def kernel(i, values: pk.View1D[float], n: int):\n    pass\n";
    for (arguments, expected) in [
        ("for valeus=float32[:] n=int", "no parameter `valeus`; did you mean `values`?"),
        ("for values=float32[:]", "needs the argument `n`"),
        (
            "for values=int32[:] n=int",
            "a 1-D array of float for `values`, but the launch gives a 1-D array of int32",
        ),
        ("for values=float32[:] n=int32[:]", "expects a number for `n`"),
        ("for values=float32[:] n=dict", "the launch gives a dict"),
        ("reduce values=float32[:] n=int", "parameters for 1 index and an accumulator"),
    ] {
        let report = report(&format!("# {arguments}\n{function}"));
        assert!(report.starts_with("Argument") && report.contains(expected), "{report}");
    }
}

#[test]
fn code_beyond_the_limits_is_refused() {
    let doubling: String =
        (1..40).map(|n| format!("def f{n}(x): return f{0}(x) + f{0}(x + 1)\n", n - 1)).collect();
    for body in [
        format!("a[i] = {}i", "-".repeat(50_000)),
        format!("a[i] = i{}", " + i".repeat(20_000)),
        format!("if i == 0: pass{}", "\nelif i == 1: pass".repeat(5_000)),
        format!("def f0(x): return x\n{doubling}a[i] = f39(i)"),
        format!("t = i\n{}", "t = (t, t)\n".repeat(60)),
        "x = [0] * 10**9".to_owned(),
        "x = [k for k in range(10**18)]".to_owned(),
    ] {
        assert!(report(&kernel(&body)).starts_with("error[too-large]"), "{body:.60}");
    }
    let nested = format!("@pk.workunit\ndef kernel(i):\n    x = {}", "(".repeat(100_000));
    assert_eq!(check("deep.py", &nested).diagnostics[0].code, "too-large");
}

#[test]
fn long_code_within_the_limits_is_translated() {
    let branches: String = (1..300).map(|k| format!("elif i == {k}: x = {k}\n")).collect();
    let body =
        format!("if i == 0: x = 0.5\n{branches}else: x = 0\na[i] = x{}", " + x * i".repeat(1000));
    assert!(report(&kernel(&body)).starts_with("kernel"));
}

#[test]
fn a_report_cannot_control_the_terminal() {
    let report = report(&kernel("a[i] = '\x1b[2J\u{202e}' + nothing"));
    assert!(
        report.contains("'\u{fffd}[2J\u{fffd}' + nothing") && report.contains("kernel.py:3:22"),
        "{report}"
    );
}

#[test]
fn every_code_is_in_the_manual() {
    let manual = include_str!("../../../docs/errors.md");
    CODES.iter().for_each(|code| assert!(manual.contains(&format!("### `{code}`")), "{code}"));
}

#[test]
fn checking_a_file_reports_only_certain_faults() {
    let text = "\
import pykokkos as pk
from physics import force, G

@pk.functor
class Step:
    def __init__(self, n):
        self.x: pk.View1D[float] = pk.View([n])

    @pk.function
    def push(self, i):
        return self.x[i] + velocty

    @pk.workunit
    def move(self, i: int, dt, out: pk.View2D[float]):
        pair = dt if G else (1, 2)
        rng = pk.Random(1, i)
        for k in force(x[i]):
            out[i, k] = sqrt(pair[0]) + self.push(k) + rng.random() + pk.rand(float)
        out[i, 0, 0] = 1

def factory(n):
    @pk.workunit(fastmath=True)
    def fill(i, a):
        a[i] = [0] * n
        with a:
            pass
";
    let findings = check("step.py", text);
    let line = |span: granum_ir::Span| findings.sources[span.source].line_of(span.start);
    let found: Vec<_> =
        findings.diagnostics.iter().map(|found| (line(found.primary.span), found.code)).collect();
    assert_eq!(found, [(11, "unknown-name"), (19, "bad-index"), (25, "unsupported")]);
    assert_eq!(findings.workunits, 2);
}

/// Splits code into words and single other characters.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let end = if is_word(first) {
            rest.find(|c| !is_word(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        tokens.push(&rest[..end]);
        rest = &rest[end..];
    }
    tokens
}

/// Every mutant must give valid IR or a report. `GRANUM_FUZZ_ROUNDS` asks for a longer run.
#[test]
fn mutated_kernels_never_break_the_translator() {
    const PHRASES: &[&str] = &[
        "None",
        "0",
        "-1",
        "2**63",
        "1.5",
        "2j",
        "'%d'",
        "()",
        "[]",
        "[i, 1]",
        "(i, 0.5)",
        "...",
        "np.ones(2)",
        "np.eye(2)",
        "range(i)",
        "(lambda *x: x)",
        "(i or None)",
        "(k for k in range(i))",
        "True",
        "np.uint64(i)",
        "np.int8(i)",
        "(q := i)",
        "np.sum",
        "np.dot",
        "np.array",
        "np.where",
        "np.zeros",
        "round",
        "zip",
        "min",
        "isinstance",
        "pow",
        "reversed",
        "list",
        "type",
        "abs",
        "float",
        "pk.atomic_add",
        "pk.single",
    ];
    const LINES: &[&str] = &[
        "break",
        "continue",
        "return",
        "return i",
        "raise IndexError",
        "assert i",
        "i = [i]",
        "i = i, i",
    ];
    const OPERATORS: &[&str] = &[
        "+", "-", "*", "/", "%", "<", ">", "&", "@", "**", "//", "<<", ",", ":", " in ", " is ",
        " and ",
    ];
    let seeds = [cases("kernels"), cases("kernels"), cases("faults")].concat();
    let rounds = std::env::var("GRANUM_FUZZ_ROUNDS").map_or(1000, |rounds| rounds.parse().unwrap());
    let mut state = 0x2545_F491_4F6C_DD1D_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let mut translated = 0;
    for _ in 0..rounds {
        let (header, code) = seeds[below(seeds.len())].1.split_once('\n').unwrap();
        let mut code = code.to_owned();
        for _ in 0..1 + below(3) {
            code = if below(3) == 0 {
                let mut lines: Vec<_> = code.lines().map(String::from).collect();
                let at = below(lines.len());
                let other = if below(2) == 0 {
                    LINES[below(LINES.len())]
                } else {
                    lines[below(lines.len())].trim()
                };
                let indent = " ".repeat(lines[at].len() - lines[at].trim_start().len());
                let body = if other.ends_with(':') {
                    format!("\n{indent}    {}", lines[below(lines.len())].trim())
                } else {
                    String::new()
                };
                let new = format!("{indent}{other}{body}");
                lines.splice(at..at + below(2), [new]);
                lines.join("\n")
            } else {
                let mut tokens = tokens(&code);
                let is_word = |token: &&str| token.starts_with(char::is_alphanumeric);
                let words: Vec<_> = tokens.iter().copied().filter(is_word).collect();
                let places: Vec<_> = (0..tokens.len())
                    .filter(|&at| is_word(&tokens[at]) || OPERATORS.contains(&tokens[at]))
                    .collect();
                let at = places[below(places.len())];
                let choices =
                    if is_word(&tokens[at]) { [PHRASES, &words][below(2)] } else { OPERATORS };
                tokens[at] = choices[below(choices.len())];
                tokens.concat()
            };
        }
        let text = format!("{header}\n{code}\n");
        let report =
            std::panic::catch_unwind(|| report(&text)).unwrap_or_else(|_| panic!("{text}"));
        assert!(!report.contains("error[internal]"), "{text}\n{report}");
        translated += usize::from(report.starts_with("kernel"));
    }
    assert!(translated > rounds / 20, "only {translated} mutants were valid");
}
