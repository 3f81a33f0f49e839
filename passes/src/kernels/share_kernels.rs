//! `metalx-share-kernels`: large kernels that are equal, as those of a network's layers are, become one, so that the
//! device compiles it once.

use std::collections::hash_map::Entry;

use metalx_dialect::{Attr, Block, Op, Pass, Result, Type, Value};
use rustc_hash::FxHashMap;

use crate::analysis::kernels;

pub const PASS: Pass = Pass { name: "metalx-share-kernels", summary: "Keep one of each set of equal kernels", run };

/// The ops below which a kernel is cheap to compile, and keeps its own name and origin.
const MIN_OPS: usize = 200;

/// Ops in a form that is equal if they are.
#[derive(PartialEq, Eq, Hash)]
enum Word {
    Op(&'static str, Attr),
    Block,
    End,
    Defines(Type),
    Uses(usize),
}

fn run(module: Op) -> Result {
    let (mut kept, mut renamed) = (FxHashMap::default(), FxHashMap::default());
    for kernel in kernels(module).filter(|kernel| kernel.walk().len() >= MIN_OPS) {
        let mut words = Vec::new();
        spell(kernel.body(0), &mut FxHashMap::default(), &mut words);
        let settings = ["threads", "wide", "traffic", "micros"].map(|name| kernel.attr(name));
        match kept.entry((settings, words)) {
            Entry::Vacant(entry) => _ = entry.insert(kernel.string("sym_name")),
            Entry::Occupied(first) => {
                renamed.insert(Attr::symbol(kernel.string("sym_name")), Attr::symbol(first.get()));
                kernel.erase();
            }
        }
    }
    for dispatch in module.walk().into_iter().filter(|op| op.is("metalx.dispatch")) {
        if let Some(&name) = dispatch.attr("kernel").and_then(|old| renamed.get(&old)) {
            dispatch.set_attr("kernel", name);
        }
    }
    Ok(())
}

fn spell(block: Block, numbers: &mut FxHashMap<Value, usize>, words: &mut Vec<Word>) {
    words.push(Word::Block);
    define(block.arguments(), numbers, words);
    for op in block.ops() {
        words.push(Word::Op(op.name(), op.attrs()));
        words.extend(op.operands().iter().map(|operand| Word::Uses(numbers[operand])));
        op.blocks().into_iter().for_each(|inner| spell(inner, numbers, words));
        define(op.results(), numbers, words);
    }
    words.push(Word::End);
}

fn define(values: Vec<Value>, numbers: &mut FxHashMap<Value, usize>, words: &mut Vec<Word>) {
    for value in values {
        numbers.insert(value, numbers.len());
        words.push(Word::Defines(value.ty()));
    }
}
