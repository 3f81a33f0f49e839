//! Cuts MSL into tokens.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Word,
    Number,
    /// A string or character literal.
    Quoted,
    /// A whole preprocessor line.
    Directive,
    /// One character.
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    /// Its position in the source, in bytes.
    pub start: usize,
    pub line: u32,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The tokens of `source`, without its comments.
pub fn tokenize(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let (mut start, mut line) = (0, 1);
    while start < source.len() {
        let (kind, length) = next_token(&source[start..]);
        let text = &source[start..start + length];
        if let Some(kind) = kind {
            tokens.push(Token { kind, text, start, line });
        }
        if !matches!(kind, Some(TokenKind::Word | TokenKind::Number | TokenKind::Symbol)) {
            line += text.matches('\n').count() as u32;
        }
        // The line after `#line 12` is line 12. This directive's own end is still to be counted.
        if let Some(number) = text.strip_prefix("#line ").and_then(|number| number.trim().parse::<u32>().ok()) {
            line = number.saturating_sub(1);
        }
        start += length;
    }
    tokens
}

/// The same tokens on the same lines, with a space for each comment.
pub fn without_comments(source: &str) -> String {
    let (mut result, mut rest) = (String::with_capacity(source.len()), source);
    while !rest.is_empty() {
        let (kind, length) = next_token(rest);
        let text;
        (text, rest) = rest.split_at(length);
        if kind.is_none() && text.starts_with('/') {
            result.push(' ');
            result.extend(text.matches('\n'));
        } else {
            result += text;
        }
    }
    result
}

/// The kind and length of what starts `rest`. Space and comments have no kind.
fn next_token(rest: &str) -> (Option<TokenKind>, usize) {
    let bytes = rest.as_bytes();
    let until = |ends: &dyn Fn(usize) -> bool| (1..bytes.len()).find(|&i| ends(i)).unwrap_or(bytes.len());
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let line_ends = |i: usize| bytes[i] == b'\n' && !rest[..i].trim_end_matches('\r').ends_with('\\');
    match bytes {
        [first, ..] if first.is_ascii_whitespace() => (None, until(&|i| !bytes[i].is_ascii_whitespace())),
        [b'/', b'/', ..] => (None, until(&line_ends)),
        [b'/', b'*', ..] => (None, rest[2..].find("*/").map_or(rest.len(), |i| i + 4)),
        [b'#', ..] => (Some(TokenKind::Directive), until(&line_ends)),
        [quote @ (b'"' | b'\''), ..] => {
            let mut end = 1;
            while end < bytes.len() && bytes[end] != *quote {
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            (Some(TokenKind::Quoted), bytes.len().min(end + 1))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let exponents: &[u8] = if rest.starts_with("0x") { b"pP" } else { b"eE" };
            let signs_exponent = |i: usize| b"+-".contains(&bytes[i]) && exponents.contains(&bytes[i - 1]);
            (Some(TokenKind::Number), until(&|i| !in_word(bytes[i]) && bytes[i] != b'.' && !signs_exponent(i)))
        }
        [first, ..] if in_word(*first) => (Some(TokenKind::Word), until(&|i| !in_word(bytes[i]))),
        _ => (Some(TokenKind::Symbol), until(&|i| rest.is_char_boundary(i))),
    }
}
