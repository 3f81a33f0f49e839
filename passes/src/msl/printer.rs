//! The text so far, and what each value is called in it.

use std::collections::BTreeSet;

use metalx_dialect::ops::{self, scf};
use metalx_dialect::{Block, Error, Op, Result, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{control, indices, library, matrix, memory, scalars, tensor_ops, types};

/// Prints the ops of one kernel after another.
#[derive(Default)]
pub struct Printer {
    /// The kernels so far.
    pub text: String,
    /// The functions of the support library that they call.
    pub helpers: BTreeSet<&'static str>,
    /// The width of an `index` in the current kernel.
    pub index_bits: u32,
    /// The buffers that the current kernel writes.
    pub written: FxHashSet<Value>,
    /// Whether to hide from Apple's compiler a quotient that it is reported to get wrong.
    pub opaque_quotients: bool,
    /// The values whose every use reads a `volatile` variable.
    pub volatile: FxHashSet<Value>,
    names: FxHashMap<Value, String>,
    next_name: usize,
    depth: usize,
}

impl Printer {
    /// Forgets the values of the last kernel.
    pub fn start_kernel(&mut self, index_bits: u32, written: FxHashSet<Value>) {
        (self.index_bits, self.written, self.next_name, self.depth) = (index_bits, written, 0, 0);
        self.names = FxHashMap::default();
    }

    /// Appends one line.
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("  ", self.depth));
        self.text.push_str(text.as_ref());
        self.text.push('\n');
    }

    /// Appends a line that opens a brace, and indents those after it.
    pub fn open(&mut self, text: impl AsRef<str>) {
        self.line(text);
        self.depth += 1;
    }

    /// Appends a line that closes a brace.
    pub fn close(&mut self, text: &str) {
        self.depth -= 1;
        self.line(text);
    }

    /// Appends a line that closes a brace and opens the next.
    pub fn reopen(&mut self, text: &str) {
        self.close(text);
        self.depth += 1;
    }

    /// An identifier that is new in this kernel.
    pub fn fresh(&mut self, prefix: &str) -> String {
        self.next_name += 1;
        format!("{prefix}{}", self.next_name - 1)
    }

    /// What stands for `value`: a name or a literal, which needs no parentheses.
    pub fn name(&self, value: Value) -> &str {
        self.names.get(&value).expect("a value is printed before its uses")
    }

    /// Lets `text` stand for `value`.
    pub fn bind(&mut self, value: Value, text: impl Into<String>) {
        self.names.insert(value, text.into());
    }

    /// The MSL type of a value in a register.
    pub fn ty(&self, ty: Type) -> &'static str {
        types::in_register(ty, self.index_bits)
    }

    /// The width of a scalar in this kernel.
    pub fn bits(&self, ty: Type) -> u32 {
        if ty.is_index() { self.index_bits } else { ty.bits() }
    }

    /// Declares a variable of type `ty` that starts as `expression`, and returns its name.
    pub fn variable(&mut self, ty: &str, expression: &str) -> String {
        let name = self.fresh("v");
        self.line(format!("{ty} {name} = {expression};"));
        name
    }

    /// Declares the variable for `value`, which starts as `expression`.
    pub fn define(&mut self, value: Value, expression: &str) {
        let name = self.variable(self.ty(value.ty()), expression);
        self.bind(value, name);
    }

    /// Declares a `volatile` variable for `value`, which starts as `expression`.
    pub fn define_volatile(&mut self, value: Value, expression: &str) {
        let ty = self.ty(value.ty());
        let name = self.variable(&format!("volatile {ty}"), expression);
        // An index is only ever an operand of arithmetic. Any other value may be passed by reference.
        self.bind(value, if value.ty().is_index() { name } else { format!("{ty}({name})") });
        self.volatile.insert(value);
    }

    /// Declares the variable for `value`, which is assigned later.
    pub fn declare(&mut self, value: Value) {
        let name = self.fresh("v");
        self.line(format!("{} {name};", self.ty(value.ty())));
        self.bind(value, name);
    }

    /// Includes a function of the support library, and says whether there is one of that name.
    pub fn include(&mut self, name: &str) -> bool {
        library::find(name).map(|name| self.helpers.insert(name)).is_some()
    }

    /// Prints the ops of `block` other than its terminator.
    pub fn block(&mut self, block: Block) -> Result {
        block.ops().into_iter().try_for_each(|op| self.op(op))
    }

    fn op(&mut self, op: Op) -> Result {
        if let Some(ty) = op.result_types().into_iter().find(|ty| !types::is_printable(ty.element())) {
            return Err(Error::at(op, format!("gives {ty}, for which MSL has no type")));
        }
        match (ops::AnyOp::cast(op), scf::AnyOp::cast(op)) {
            (Some(ops::AnyOp::Yield(_)), _) | (_, Some(scf::AnyOp::Yield(_) | scf::AnyOp::Condition(_))) => {}
            (_, Some(scf::AnyOp::If(op))) => control::branch(self, op)?,
            (_, Some(scf::AnyOp::For(op))) => control::counted_loop(self, op)?,
            (_, Some(scf::AnyOp::While(op))) => control::open_loop(self, op)?,
            (Some(ops::AnyOp::Barrier(op)), _) => control::barrier(self, op)?,
            (Some(ops::AnyOp::Index(op)), _) => indices::index(self, op),
            (Some(ops::AnyOp::Within(op)), _) => indices::within(self, op),
            (Some(ops::AnyOp::Clamp(op)), _) => indices::clamp(self, op),
            (Some(ops::AnyOp::Thread(op)), _) => indices::position(self, op.result(), "local_id"),
            (Some(ops::AnyOp::Group(op)), _) => indices::position(self, op.result(), "group_id.x"),
            (Some(ops::AnyOp::Private(op)), _) => memory::private(self, op),
            (Some(ops::AnyOp::View(op)), _) => memory::view(self, op),
            (Some(ops::AnyOp::Load(op)), _) => memory::load(self, op)?,
            (Some(ops::AnyOp::Store(op)), _) => memory::store(self, op)?,
            (Some(ops::AnyOp::Atomic(op)), _) => memory::atomic(self, op),
            (Some(ops::AnyOp::AtomicUpdate(op)), _) => memory::atomic_update(self, op)?,
            (Some(ops::AnyOp::MatrixZero(op)), _) => matrix::zero(self, op),
            (Some(ops::AnyOp::MatrixLoad(op)), _) => matrix::load(self, op),
            (Some(ops::AnyOp::MatrixStore(op)), _) => matrix::store(self, op),
            (Some(ops::AnyOp::MatrixMultiply(op)), _) => matrix::multiply(self, op),
            (Some(ops::AnyOp::TileSums(op)), _) => tensor_ops::sums(self, op),
            (Some(ops::AnyOp::TileMultiply(op)), _) => tensor_ops::multiply(self, op),
            (Some(ops::AnyOp::TileStore(op)), _) => tensor_ops::store(self, op),
            _ => scalars::print(self, op)?,
        }
        Ok(())
    }
}

/// Whether `text` is an identifier of C.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
