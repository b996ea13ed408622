//! Rewrites valid Python that the parser refuses. Every byte keeps its offset.

use std::ops::Range;

use rustpython_parser::Tok;
use rustpython_parser::lexer::Spanned;

/// Deeper f-strings than Python's own limit are left for the parser to refuse.
const MAX_FIELD_DEPTH: usize = 150;

/// A string literal with its prefix.
struct Literal {
    range: Range<usize>,
    /// Whether it is an f-string or a t-string.
    is_interpolated: bool,
}

/// Turns each tab of an indentation into one space.
///
/// The parser refuses a tab after a space. Python accepts only indentation whose meaning does not
/// depend on the width of a tab, so a width of 1 is right.
pub fn without_indenting_tabs(text: &str) -> String {
    if !text.contains(" \t") {
        return text.to_owned();
    }
    let literals = literals(text.as_bytes());
    let mut is_indentation = true;
    let replace = |(at, c): (usize, char)| {
        is_indentation = c == '\n' || (is_indentation && c.is_ascii_whitespace());
        let next = literals.get(literals.partition_point(|literal| literal.range.end <= at));
        let is_code = next.is_none_or(|literal| at < literal.range.start);
        if c == '\t' && is_indentation && is_code { ' ' } else { c }
    };
    text.char_indices().map(replace).collect()
}

/// Turns f-strings, whose syntax Python 3.12 widened, and t-strings into strings of spaces.
pub fn without_interpolation(text: &str) -> String {
    let mut plain = text.to_owned();
    for Literal { range, is_interpolated } in literals(text.as_bytes()) {
        if is_interpolated {
            plain.replace_range(range.clone(), &format!("'{}'", " ".repeat(range.len() - 2)));
        }
    }
    plain
}

/// Drops the defaults of type parameters (3.13), and makes one expression of `except A, B:` (3.14).
pub fn older_tokens(tokens: Vec<Spanned>) -> Vec<Spanned> {
    let mut kept: Vec<Spanned> = Vec::new();
    let (mut depth, mut in_except, mut in_parameters, mut in_default) = (0, false, false, false);
    for (mut token, range) in tokens {
        match (&token, depth) {
            (Tok::Except, _) => in_except = true,
            (Tok::Colon | Tok::Newline, 0) => in_except = false,
            (Tok::Comma, 0) if in_except => token = Tok::Vbar,
            (Tok::Lsqb, 0) => {
                in_parameters = matches!(
                    kept[..],
                    [.., (Tok::Def | Tok::Class | Tok::Type, _), (Tok::Name { .. }, _)]
                );
            }
            (Tok::Equal, 1) => in_default = in_parameters,
            (Tok::Comma, 1) => in_default = false,
            (Tok::Rsqb, 1) => (in_parameters, in_default) = (false, false),
            _ => {}
        }
        match token {
            Tok::Lpar | Tok::Lsqb | Tok::Lbrace => depth += 1,
            Tok::Rpar | Tok::Rsqb | Tok::Rbrace => depth -= 1,
            _ => {}
        }
        if !in_default {
            kept.push((token, range));
        }
    }
    kept
}

/// The outermost literals, up to the first that has no end.
fn literals(text: &[u8]) -> Vec<Literal> {
    let (mut found, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let Some((end, literal)) = step_in_code(text, at, 0) else { break };
        found.extend(literal);
        at = end;
    }
    found
}

/// Passes over a comment, a literal or one byte.
fn step_in_code(text: &[u8], at: usize, depth: usize) -> Option<(usize, Option<Literal>)> {
    match *text.get(at)? {
        b'#' => Some((at + text[at..].iter().position(|&byte| byte == b'\n')?, None)),
        b'"' | b'\'' => literal(text, at, depth).map(|found| (found.range.end, Some(found))),
        _ => Some((at + 1, None)),
    }
}

/// The literal whose opening quote is at `start`.
fn literal(text: &[u8], start: usize, depth: usize) -> Option<Literal> {
    let letters =
        text[..start].iter().rev().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let prefix = text[start - letters..start].to_ascii_lowercase();
    let is_interpolated = matches!(&prefix[..], b"f" | b"fr" | b"rf" | b"t" | b"tr" | b"rt");
    let is_triple = text[start..].starts_with(&[text[start]; 3]);
    let quote = &text[start..start + if is_triple { 3 } else { 1 }];
    let mut at = start + quote.len();
    while !text.get(at..)?.starts_with(quote) {
        at = match text[at..] {
            [b'\\', b'{', ..] => at + 1,
            [b'\\', ..] | [b'{', b'{', ..] => at + 2,
            [b'{', ..] if is_interpolated => end_of_field(text, at + 1, depth + 1)?,
            [b'\n', ..] if !is_triple => return None,
            _ => at + 1,
        };
    }
    Some(Literal { range: start - letters..at + quote.len(), is_interpolated })
}

/// The position after the `}` that closes the field of an f-string.
fn end_of_field(text: &[u8], mut at: usize, depth: usize) -> Option<usize> {
    if depth > MAX_FIELD_DEPTH {
        return None;
    }
    let (mut brackets, mut is_format) = (0, false);
    loop {
        match (*text.get(at)?, brackets) {
            (b'}', 0) => return Some(at + 1),
            (b':', 0) => is_format = true,
            _ if is_format => {}
            (b'(' | b'[' | b'{', _) => brackets += 1,
            (b')' | b']' | b'}', _) => brackets -= 1,
            _ => {}
        }
        at = match (is_format, text[at]) {
            (true, b'{') => end_of_field(text, at + 1, depth + 1)?,
            (true, _) => at + 1,
            (false, _) => step_in_code(text, at, depth)?.0,
        };
    }
}
