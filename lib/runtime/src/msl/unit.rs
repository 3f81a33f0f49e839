//! The outline of a source: its brackets and its functions.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::lexer::tokenize;
use super::{Token, TokenKind, error_at};
use crate::Result;

pub struct Unit<'a> {
    pub source: &'a str,
    /// Everything but the directives. Positions and ranges are indices into it.
    pub tokens: Vec<Token<'a>>,
    pub directives: Vec<Token<'a>>,
    /// The functions that are defined outside any struct.
    pub functions: Vec<Function<'a>>,
    /// For each opening bracket, the position of its partner; for any other token, its own.
    closers: Vec<usize>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    /// Its first token after any `template <...>`.
    pub start: usize,
    /// Between the parentheses.
    pub parameters: Range<usize>,
    /// Between the braces.
    pub body: Range<usize>,
}

/// A variable such as `threadgroup float tile[8][8];`.
pub struct ThreadgroupVariable {
    /// Its part of the statement, up to and including the comma or the semicolon.
    pub statement: Range<usize>,
    /// Its type, without the address space and the extents.
    pub element: String,
    pub name: String,
    pub extents: String,
}

impl<'a> Unit<'a> {
    pub fn parse(source: &'a str) -> Result<Unit<'a>> {
        let (directives, tokens): (Vec<_>, Vec<_>) =
            tokenize(source).into_iter().partition(|token| token.kind == TokenKind::Directive);
        let closers = match_brackets(&tokens)?;
        let mut unit = Unit { source, tokens, directives, functions: Vec::new(), closers };
        unit.find_functions();
        Ok(unit)
    }

    /// The text of a token, or nothing past the end.
    pub fn text(&self, position: usize) -> &'a str {
        self.tokens.get(position).map_or("", |token| token.text)
    }

    /// The text of some tokens on one line.
    pub fn spell(&self, positions: impl IntoIterator<Item = usize>) -> String {
        let mut text = String::new();
        let mut previous_end = None;
        for token in positions.into_iter().map(|position| &self.tokens[position]) {
            if previous_end.is_some_and(|end| end != token.start) {
                text.push(' ');
            }
            text += token.text;
            previous_end = Some(token.end());
        }
        text
    }

    /// The position after a token, or after the whole group that it opens.
    pub fn skip(&self, position: usize) -> usize {
        self.closers[position] + 1
    }

    /// The positions in `range`, leaving out what lies within brackets.
    pub fn outer(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let within = move |position: usize| (position < range.end).then_some(position);
        std::iter::successors(within(range.start), move |&position| within(self.skip(position)))
    }

    /// The `[[...]]` that starts at a position.
    pub fn attribute_at(&self, position: usize) -> Option<Range<usize>> {
        (self.text(position) == "[" && self.text(position + 1) == "[").then(|| position..self.skip(position))
    }

    /// The position after the `>` that closes the `<` at `position`.
    pub fn skip_angles(&self, position: usize) -> usize {
        let mut depth = 0;
        let closes = |&position: &usize| {
            depth += i32::from(self.text(position) == "<") - i32::from(self.text(position) == ">");
            depth == 0
        };
        self.outer(position..self.tokens.len()).find(closes).map_or(self.tokens.len(), |closer| closer + 1)
    }

    /// The functions that use a word which is `wanted`, themselves or through what they call.
    pub fn functions_using(&self, wanted: impl Fn(&str) -> bool) -> HashSet<&'a str> {
        let mut callers: HashMap<&str, Vec<&'a str>> =
            self.functions.iter().map(|function| (function.name, Vec::new())).collect();
        let (mut pending, mut uses_in_functions) = (Vec::new(), 0);
        for function in &self.functions {
            for token in self.tokens[function.body.clone()].iter().filter(|token| token.kind == TokenKind::Word) {
                if wanted(token.text) {
                    pending.push(function.name);
                    uses_in_functions += 1;
                } else if let Some(callers) = callers.get_mut(token.text) {
                    callers.push(function.name);
                }
            }
        }
        let mut users = HashSet::new();
        while let Some(name) = pending.pop() {
            if users.insert(name) {
                pending.extend(&callers[name]);
            }
        }

        // Any function might reach a use that lies in a macro, a method or an operator.
        let uses = self.tokens.iter().filter(|token| token.kind == TokenKind::Word && wanted(token.text)).count();
        let macros = self.directives.iter().filter(|directive| directive.text.contains("define"));
        let mut macro_words = macros.flat_map(|directive| tokenize(&directive.text[1..]));
        let in_macro = macro_words.any(|token| wanted(token.text) || users.contains(token.text));
        if uses > uses_in_functions || in_macro || users.contains("operator") {
            return callers.into_keys().collect();
        }
        users
    }

    /// The threadgroup variables that a function declares outside any nested block.
    pub fn threadgroup_variables(&self, function: &Function) -> Vec<ThreadgroupVariable> {
        let mut variables = Vec::new();
        let mut start = function.body.start;
        for position in self.outer(function.body.clone()) {
            match self.text(position) {
                ";" => variables.extend(self.declared_by(start..position + 1).into_iter().flatten()),
                "{" => {}
                _ => continue,
            }
            start = self.skip(position);
        }
        variables
    }

    /// The variables of a statement such as `threadgroup float a[8], b;`, if it is one.
    fn declared_by(&self, statement: Range<usize>) -> Option<Vec<ThreadgroupVariable>> {
        let outer: Vec<_> = self.outer(statement.clone()).collect();
        // In `tensor<threadgroup half, ...>` the word says where the elements lie, and not the variable.
        let is_own_space = |at: usize| self.text(at) == "threadgroup" && self.text(at.wrapping_sub(1)) != "<";
        let space = *outer.iter().find(|&&position| is_own_space(position))?;
        if outer.iter().any(|&position| matches!(self.text(position), "*" | "&" | "=" | "typedef")) {
            return None;
        }
        // A comma between the angles of `vec<float, 4>` parts no variables.
        let type_end = outer.iter().find(|&&p| self.text(p) == "<").map_or(space, |&angle| self.skip_angles(angle));
        let extents = *outer.iter().find(|&&p| p >= type_end && matches!(self.text(p), "[" | "," | ";"))?;
        // An alignment is left out: each variable starts at a multiple of the widest vector.
        let is_alignment = |position: usize| matches!(self.text(position), "alignas" | "__attribute__" | "(");
        let element = outer.iter().copied().filter(|&p| p < extents - 1 && p != space && !is_alignment(p));
        let element = self.spell(element);
        let (mut variables, mut start, mut name) = (Vec::new(), statement.start, extents - 1);
        for &end in outer.iter().filter(|&&p| p >= extents && matches!(self.text(p), "," | ";")) {
            variables.push(ThreadgroupVariable {
                statement: start..end + 1,
                element: element.clone(),
                name: self.text(name).into(),
                extents: self.spell(name + 1..end),
            });
            (start, name) = (end + 1, end + 1);
        }
        Some(variables)
    }

    fn find_functions(&mut self) {
        let (mut start, mut position) = (0, 0);
        while position < self.tokens.len() {
            let mut next = self.skip(position);
            match self.text(position) {
                "template" if self.text(next) == "<" => {
                    next = self.skip_angles(next);
                    start = next;
                }
                "{" if self.text(start) == "namespace" => (start, next) = (position + 1, position + 1),
                "{" => {
                    if let Some(function) = self.function(start, position) {
                        self.functions.push(function);
                        start = next;
                    }
                }
                ";" | "}" => start = next,
                _ => {}
            }
            position = next;
        }
    }

    /// The function whose head runs from `start` to the brace at `brace`, if that is one.
    fn function(&self, start: usize, brace: usize) -> Option<Function<'a>> {
        let head: Vec<_> = self.outer(start..brace).collect();
        let has = |word| head.iter().any(|&position| self.text(position) == word);
        let is_operator = has("operator");
        if has("=") && !is_operator {
            return None;
        }
        let decorations = ["__attribute__", "alignas", "decltype"];
        let open = *head.iter().find(|&&position| {
            position > start && self.text(position) == "(" && !decorations.contains(&self.text(position - 1))
        })?;
        let attributed = head.iter().any(|&p| self.attribute_at(p).is_some() && self.text(p + 2) == "kernel");
        Some(Function {
            name: if is_operator { "operator" } else { self.text(open - 1) },
            is_kernel: has("kernel") || attributed,
            start,
            parameters: open + 1..self.closers[open],
            body: brace + 1..self.closers[brace],
        })
    }
}

fn match_brackets(tokens: &[Token]) -> Result<Vec<usize>> {
    let mut closers: Vec<_> = (0..tokens.len()).collect();
    let mut open = Vec::new();
    for (position, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == TokenKind::Symbol) {
        match token.text {
            "(" => open.push((position, ")")),
            "[" => open.push((position, "]")),
            "{" => open.push((position, "}")),
            ")" | "]" | "}" => match open.pop() {
                Some((opener, wanted)) if wanted == token.text => closers[opener] = position,
                _ => return Err(error_at(token.line, format!("`{}` closes nothing", token.text))),
            },
            _ => {}
        }
    }
    match open.pop() {
        Some((opener, wanted)) => Err(error_at(tokens[opener].line, format!("`{wanted}` is missing"))),
        None => Ok(closers),
    }
}
