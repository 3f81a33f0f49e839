//! `metalx-share-kernels`: kernels that are equal, as those of a network's layers are, become one, so that the device
//! compiles it once.
//!
//! ```mlir
//! metalx.dispatch @k0 groups 1024(%x, %w0, %h)
//! metalx.dispatch @k1 groups 1024(%h, %w1, %y)
//! // becomes, if the body of @k1 is that of @k0,
//! metalx.dispatch @k0 groups 1024(%x, %w0, %h)
//! metalx.dispatch @k0 groups 1024(%h, %w1, %y)
//! ```

use std::collections::hash_map::Entry;

use metalx_dialect::{Attr, Block, Op, Pass, Result, Type, Value, ops};
use rustc_hash::FxHashMap;

use crate::analysis::kernels;

pub const PASS: Pass = Pass { name: "metalx-share-kernels", summary: "Keep one of each set of equal kernels", run };

/// A shared kernel names the source lines of all that it stands for, as long as they are no more than this.
const MAX_ORIGIN_LINES: usize = 16;

/// A piece of a kernel's body. Two bodies are equal if their lists of these are.
#[derive(PartialEq, Eq, Hash)]
enum Token {
    /// An op's name and attributes.
    Op(&'static str, Attr),
    StartOfBlock,
    EndOfBlock,
    /// The next value, with its type.
    Definition(Type),
    /// A value, by the number of those that were defined before it.
    Use(usize),
}

fn run(module: Op) -> Result {
    let mut kept: FxHashMap<_, ops::Kernel> = FxHashMap::default();
    let mut new_names: FxHashMap<String, String> = FxHashMap::default();
    for kernel in kernels(module) {
        let mut spelling = Spelling::default();
        spelling.block(kernel.body());
        match kept.entry((kernel.threads(), kernel.wide(), spelling.tokens)) {
            Entry::Vacant(entry) => _ = entry.insert(kernel),
            Entry::Occupied(first) => {
                absorb(*first.get(), kernel);
                new_names.insert(kernel.sym_name(), first.get().sym_name());
                kernel.erase();
            }
        }
    }
    let dispatches = module.body(0).find(|op| !ops::Kernel::is(op), ops::Dispatch::is);
    for dispatch in dispatches.into_iter().filter_map(ops::Dispatch::cast) {
        if let Some(name) = new_names.get(&dispatch.kernel()) {
            dispatch.set_kernel(name);
        }
    }
    Ok(())
}

/// Lets `kept` stand for `other` too. Equal code can have different estimates, if it is dispatched on different grids.
/// The runtime sizes its batches by them, so the greater is the safe one.
fn absorb(kept: ops::Kernel, other: ops::Kernel) {
    kept.set_micros(kept.micros().max(other.micros()));
    kept.set_traffic(kept.traffic().max(other.traffic()));
    let mut origin = kept.origin();
    let new_lines: Vec<String> = other.origin().into_iter().filter(|line| !origin.contains(line)).collect();
    if !new_lines.is_empty() && origin.len() + new_lines.len() <= MAX_ORIGIN_LINES {
        origin.extend(new_lines);
        kept.set_origin(&origin);
    }
}

/// The tokens so far, and the number of each value that they define.
#[derive(Default)]
struct Spelling {
    tokens: Vec<Token>,
    numbers: FxHashMap<Value, usize>,
}

impl Spelling {
    fn block(&mut self, block: Block) {
        self.tokens.push(Token::StartOfBlock);
        self.define(block.arguments());
        for op in block.ops() {
            self.tokens.push(Token::Op(op.name(), op.attrs()));
            self.tokens.extend(op.operands().iter().map(|operand| Token::Use(self.numbers[operand])));
            op.blocks().into_iter().for_each(|inner| self.block(inner));
            self.define(op.results());
        }
        self.tokens.push(Token::EndOfBlock);
    }

    fn define(&mut self, values: Vec<Value>) {
        for value in values {
            self.numbers.insert(value, self.numbers.len());
            self.tokens.push(Token::Definition(value.ty()));
        }
    }
}
