//! Decodes a source file as Python does (PEP 263).

use encoding_rs::{Encoding, UTF_8};

/// The text, without a byte order mark and with every line ended by `\n`.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, String> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    if bytes.contains(&0) {
        return Err("it holds null bytes, as UTF-16 does; save it as UTF-8".to_owned());
    }
    let encoding = match declared_encoding(bytes) {
        Some(name) => find(&name).ok_or_else(|| format!("the encoding {name:?} is not known"))?,
        None => UTF_8,
    };
    let (text, is_malformed) = encoding.decode_without_bom_handling(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if is_malformed {
        let lines = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        let (line, name) = (lines.unwrap_or(0) + 1, encoding.name());
        return Err(format!("line {line} is not {name}; save it as that, or add a `coding` line"));
    }
    Ok(text)
}

fn declared_encoding(bytes: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(bytes);
    let lines = text.lines().flat_map(|line| line.split('\r')).take(2).map(str::trim_start);
    let mut comments = lines.take_while(|line| line.is_empty() || line.starts_with('#'));
    comments.find_map(|comment| {
        let mut after_word = comment.split("coding").skip(1);
        let value = after_word.find_map(|rest| rest.strip_prefix([':', '=']))?.trim_start();
        let name =
            value.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next()?;
        (!name.is_empty()).then(|| name.to_ascii_lowercase().replace('_', "-"))
    })
}

/// Python is freer with hyphens than the web's table of labels, and knows code pages by number.
fn find(name: &str) -> Option<&'static Encoding> {
    let label = match name {
        _ if name.starts_with("utf-8-") => "utf-8",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "mac-roman" => "macintosh",
        _ => name,
    };
    [label.to_owned(), label.replace('-', "")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn marks_line_ends_and_coding_lines_are_honoured() {
        let last_line = |bytes: &[u8]| decode(bytes).unwrap().lines().last().unwrap().to_owned();
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb\rc").unwrap(), "a\nb\nc");
        assert_eq!(last_line(b"#!/bin/python\n# -*- coding: Latin_1 -*-\ncaf\xe9"), "café");
        assert_eq!(last_line(b"# vim: set fileencoding=cp1251 :\r\xe6"), "ж");
        assert_eq!(last_line("x = 1\n# coding: latin-1\né".as_bytes()), "é");
    }

    #[test]
    fn what_python_refuses_is_refused_with_the_cause() {
        assert!(decode(b"\n\ncaf\xe9").unwrap_err().contains("line 3"));
        assert!(decode(b"# coding: klingon").unwrap_err().contains("klingon"));
        assert!(decode(b"\xff\xfea\0").unwrap_err().contains("UTF-16"));
    }
}
