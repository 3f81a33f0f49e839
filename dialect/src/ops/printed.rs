//! The printed form of enums and structs, such as `#stablehlo.gather<offset_dims = [1], index_vector_dim = 1>`.
//!
//! MLIR's C API cannot look inside a dialect's attributes, and the dialect may be a host's own, so they are read from
//! their text. Reading fails closed: a field that is unknown, repeated, missing or of the wrong kind is an error. A
//! newer producer's field may change what an op means, so it is never passed over.

use std::fmt::Write;

use super::{Enumeration, Reading};

/// How deep lists and structs may nest. No definition nests more than a few, and the parser recurses.
const MAX_DEPTH: usize = 16;

/// The case in `#stablehlo<comparison_direction LT>` or `#stablehlo.comparison_direction<LT>`, of any dialect.
pub fn enum_case<'a>(text: &'a str, mnemonic: &str) -> Reading<&'a str> {
    let words: Vec<&str> = text.split(['#', '.', '<', '>', ' ']).filter(|word| !word.is_empty()).collect();
    match words[..] {
        [_dialect, name, case] if name == mnemonic && text.starts_with('#') => Ok(case),
        _ => Err(format!("it is not a {mnemonic}")),
    }
}

/// A parsed value.
#[derive(Debug)]
pub enum Node {
    /// A number, a keyword or a type.
    Word(String),
    /// What stood in quotes.
    Text(String),
    /// `[a, b]`.
    List(Vec<Node>),
    /// `#name<key = value>`. Inside another struct it has no name.
    Struct(Option<String>, Vec<(String, Node)>),
}

impl Node {
    /// Parses all of `text`.
    pub fn parse(text: &str) -> Reading<Node> {
        let mut parser = Parser { rest: text };
        let node = parser.value(0)?;
        if parser.rest.trim().is_empty() { Ok(node) } else { Err(parser.unexpected("the end")) }
    }

    fn word(&self, what: &str) -> Reading<&str> {
        match self {
            Node::Word(word) => Ok(word),
            _ => Err(format!("it is not {what}")),
        }
    }

    fn number<T: std::str::FromStr>(&self, what: &str) -> Reading<T> {
        let word = self.word(what)?;
        word.parse().map_err(|_| format!("{word} is not {what}"))
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn unexpected(&self, wanted: &str) -> String {
        format!("expected {wanted} at '{}'", self.rest.trim_start().chars().take(20).collect::<String>())
    }

    /// Takes `symbol`, if it comes next.
    fn take(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Reading {
        if self.take(symbol) { Ok(()) } else { Err(self.unexpected(&format!("'{symbol}'"))) }
    }

    fn word(&mut self) -> Reading<&'a str> {
        let text = self.rest.trim_start();
        let length = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.+-".contains(c)).unwrap_or(text.len());
        if length == 0 {
            return Err(self.unexpected("a value"));
        }
        self.rest = &text[length..];
        Ok(&text[..length])
    }

    /// Items with commas between them, up to `closer`. Some producers put a comma after the last one too.
    fn items<T>(&mut self, closer: char, mut item: impl FnMut(&mut Self) -> Reading<T>) -> Reading<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(closer) {
            items.push(item(self)?);
            if !self.take(',') {
                self.expect(closer)?;
                break;
            }
        }
        Ok(items)
    }

    fn value(&mut self, depth: usize) -> Reading<Node> {
        if depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} deep"));
        }
        if self.take('[') {
            return self.items(']', |parser| parser.value(depth + 1)).map(Node::List);
        }
        if self.take('"') {
            return self.text().map(Node::Text);
        }
        let name = if self.take('#') { Some(self.word()?.to_owned()) } else { None };
        if name.is_none() && !self.rest.trim_start().starts_with('<') {
            return Ok(Node::Word(self.word()?.to_owned()));
        }
        self.expect('<')?;
        let field = |parser: &mut Self| {
            let key = parser.word()?.to_owned();
            parser.expect('=')?;
            Ok((key, parser.value(depth + 1)?))
        };
        Ok(Node::Struct(name, self.items('>', field)?))
    }

    /// The rest of a string. MLIR writes a backslash as two, and any other special byte as `\` and two hex digits.
    fn text(&mut self) -> Reading<String> {
        let (mut escaped, rest) = self.rest.split_once('"').ok_or("a string has no end")?;
        self.rest = rest;
        let mut bytes = Vec::new();
        while let Some((plain, escape)) = escaped.split_once('\\') {
            bytes.extend(plain.bytes());
            let digits = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
            let (byte, length) = match digits {
                Some(byte) => (byte, 2),
                None if escape.starts_with('\\') => (b'\\', 1),
                None => return Err("a string has an unknown escape".into()),
            };
            bytes.push(byte);
            escaped = &escape[length..];
        }
        bytes.extend(escaped.bytes());
        String::from_utf8(bytes).map_err(|_| "a string is not UTF-8".into())
    }
}

/// The fields of a struct that have not been read yet.
pub struct Fields(Vec<(String, Node)>);

impl Fields {
    /// The fields of `node`, which must be the struct `name`.
    pub fn of(node: Node, name: &str) -> Reading<Fields> {
        match node {
            Node::Struct(own, fields) if own.as_deref().is_none_or(|own| own == name) => Ok(Fields(fields)),
            _ => Err(format!("it is not a #{name}")),
        }
    }

    /// Takes the field `key`, if it is there.
    pub fn optional<T: Field>(&mut self, key: &str) -> Reading<Option<T>> {
        let Some(position) = self.0.iter().position(|field| field.0 == key) else { return Ok(None) };
        T::read(self.0.remove(position).1).map(Some).map_err(|cause| format!("in '{key}', {cause}"))
    }

    /// Takes the field `key`.
    pub fn required<T: Field>(&mut self, key: &str) -> Reading<T> {
        self.optional(key)?.ok_or_else(|| format!("it lacks the field '{key}'"))
    }

    /// Fails if any field is left.
    pub fn finish(self) -> Reading {
        self.0.first().map_or(Ok(()), |(key, _)| Err(format!("its field '{key}' is unknown or repeated")))
    }
}

/// `<key = value, ...>`, without the fields that have no value.
pub fn structure(fields: &[(&str, Option<String>)]) -> String {
    let written: Vec<String> =
        fields.iter().filter_map(|(key, value)| Some(format!("{key} = {}", value.as_ref()?))).collect();
    format!("<{}>", written.join(", "))
}

/// What a field of a struct can hold.
pub trait Field: Sized {
    /// The value that `node` spells.
    fn read(node: Node) -> Reading<Self>;

    /// Its spelling; `None` if it is written by leaving the field out.
    fn write(&self) -> Option<String>;
}

macro_rules! plain_fields {
    ($($ty:ty: $what:literal,)*) => {$(
        impl Field for $ty {
            fn read(node: Node) -> Reading<Self> {
                node.number($what)
            }

            fn write(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )*};
}

plain_fields! {
    i64: "an integer",
    usize: "an axis",
    bool: "true or false",
}

impl Field for f64 {
    /// MLIR prints the bits of a float, in hex, where its decimal form would not read back the same.
    fn read(node: Node) -> Reading<f64> {
        let bits = node.word("a float")?.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        bits.map_or_else(|| node.number("a float"), |bits| Ok(f64::from_bits(bits)))
    }

    /// MLIR reads a decimal float only if it has a point.
    fn write(&self) -> Option<String> {
        let decimal = format!("{self:?}");
        Some(if decimal.contains('.') { decimal } else { format!("{:#018x}", self.to_bits()) })
    }
}

impl Field for String {
    fn read(node: Node) -> Reading<String> {
        if let Node::Text(text) = node { Ok(text) } else { Err("it is not a string".into()) }
    }

    fn write(&self) -> Option<String> {
        let mut quoted = String::from('"');
        for byte in self.bytes() {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => quoted.push(byte.into()),
                _ => write!(quoted, "\\{byte:02X}").ok()?,
            }
        }
        Some(quoted + "\"")
    }
}

/// The name of a scalar type, such as `bf16`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spelling(pub String);

impl Field for Spelling {
    fn read(node: Node) -> Reading<Spelling> {
        Ok(Spelling(node.word("a scalar type")?.to_owned()))
    }

    fn write(&self) -> Option<String> {
        Some(self.0.clone())
    }
}

impl<T: Enumeration> Field for T {
    fn read(node: Node) -> Reading<T> {
        match node {
            Node::Word(word) | Node::Text(word) => T::from_word(&word),
            _ => Err("it is not a keyword".into()),
        }
    }

    fn write(&self) -> Option<String> {
        Some(self.word().to_owned())
    }
}

impl<T: Field> Field for Vec<T> {
    fn read(node: Node) -> Reading<Vec<T>> {
        if let Node::List(items) = node {
            items.into_iter().map(T::read).collect()
        } else {
            Err("it is not a list".into())
        }
    }

    fn write(&self) -> Option<String> {
        Some(format!("[{}]", self.iter().filter_map(Field::write).collect::<Vec<_>>().join(", ")))
    }
}

impl<T: Field> Field for Option<T> {
    fn read(node: Node) -> Reading<Option<T>> {
        T::read(node).map(Some)
    }

    fn write(&self) -> Option<String> {
        self.as_ref()?.write()
    }
}

#[cfg(test)]
mod tests {
    use super::{Field, Node, enum_case};
    use crate::ops::Tiling;
    use crate::ops::stablehlo::{GatherAxes, Scaling};

    fn problem(text: &str) -> String {
        text.parse::<GatherAxes>().unwrap_err()
    }

    #[test]
    fn a_field_that_is_left_out_has_its_default() {
        let axes: GatherAxes = "#stablehlo.gather<offset_dims=[1,2] , index_vector_dim = 3,>".parse().unwrap();
        assert_eq!(axes, GatherAxes { offset_dims: vec![1, 2], index_vector_dim: 3, ..GatherAxes::default() });
        assert_eq!(axes.to_string().parse(), Ok(axes));
    }

    #[test]
    fn what_does_not_fit_is_an_error() {
        assert_eq!(problem("#stablehlo.gather<offset_dim = [1]>"), "its field 'offset_dim' is unknown or repeated");
        assert!(problem("#stablehlo.gather<offset_dims = [1], offset_dims = [2]>").contains("repeated"));
        assert_eq!(problem("#stablehlo.gather<offset_dims = [1, x]>"), "in 'offset_dims', x is not an axis");
        assert_eq!(problem("#stablehlo.gather<offset_dims = [-1]>"), "in 'offset_dims', -1 is not an axis");
        assert_eq!(problem("#stablehlo.gather<offset_dims = 1>"), "in 'offset_dims', it is not a list");
        assert_eq!(problem("#stablehlo.dot<>"), "it is not a #stablehlo.gather");
        assert!(problem("#stablehlo.gather<offset_dims = [1]").starts_with("expected '>'"));
        assert!(problem(&"[".repeat(1000)).contains("nests"));
        assert_eq!("#metalx.tiling<rows = 8>".parse::<Tiling>(), Err("it lacks the field 'columns'".into()));
    }

    #[test]
    fn structs_nest() {
        let scaling: Scaling = "#stablehlo.block_scaling_config<rhs = <scale_idx = 1, steps = [2]>>".parse().unwrap();
        let rhs = scaling.rhs.unwrap();
        assert_eq!((scaling.lhs, rhs.scale_idx, rhs.zero_idx, rhs.steps), (None, 1, -1, vec![2]));
    }

    #[test]
    fn strings_and_floats_read_back() {
        let text = String::from("a \"b\" \\ é");
        assert_eq!(String::read(Node::parse(&text.write().unwrap()).unwrap()), Ok(text));
        for number in [0.1, 1e-300, 3.0, f64::INFINITY] {
            assert_eq!(f64::read(Node::parse(&number.write().unwrap()).unwrap()), Ok(number));
        }
    }

    #[test]
    fn an_enum_must_be_the_one_that_is_asked_for() {
        assert_eq!(enum_case("#chlo<comparison_direction LT>", "comparison_direction"), Ok("LT"));
        assert!(enum_case("#stablehlo<precision HIGH>", "comparison_direction").is_err());
    }
}
