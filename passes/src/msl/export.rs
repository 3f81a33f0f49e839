//! Reads a module that has been through every stage into a [`Program`].

use melior::ir::OperationRef;
use metalx_dialect::{Attr, Block, Error, Op, Result, Type, Value, inspect};
use metalx_program::{
    Allocation, Argument, Call, Dispatch, Element, Program, Step, Tensor, TensorType, View, ViewId, Word,
};
use rustc_hash::FxHashMap;

use super::kernel;
use crate::analysis::main_function;

/// The program that a module describes after `--stablehlo-to-metal`; `None`, with diagnostics, if it describes none.
pub fn export(module: OperationRef) -> Option<Program> {
    inspect(module, read_module)
}

fn read_module(module: Op) -> Result<Program> {
    let mut reader = Reader::default();
    reader.program.name = module.string("sym_name").to_owned();
    reader.program.source = source(module)?;
    for op in module.body(0).ops().into_iter().filter(|op| op.is("metalx.kernel")) {
        reader.kernels.insert(op.string("sym_name"), reader.program.kernels.len());
        reader.program.kernels.push(kernel::describe(op));
    }
    reader.main(main_function(module)?)?;
    Ok(reader.program)
}

fn source(module: Op) -> Result<String> {
    let source = module.body(0).ops().into_iter().find(|op| op.is("metalx.source"));
    let lines = source.and_then(|op| op.attr("lines")?.as_array());
    let lines = lines.ok_or_else(|| Error::at(module, "has no MSL source; run --stablehlo-to-metal on it first"))?;
    Ok(lines.into_iter().filter_map(Attr::as_str).flat_map(|line| [line, "\n"]).collect())
}

/// The inputs and results of the function type in the attribute `name`.
fn signature(op: Op, name: &str) -> Result<(Vec<Type>, Vec<Type>)> {
    let ty = op.attr(name).and_then(Attr::as_type).filter(|ty| ty.is_function());
    Ok(ty.ok_or_else(|| Error::at(op, format!("needs a function type as its attribute '{name}'")))?.signature())
}

fn tensor_type(op: Op, ty: Type) -> Result<TensorType> {
    let element = Element::from_name(&ty.element().to_string()).filter(|_| ty.is_tensor() && ty.is_static());
    let element = element.ok_or_else(|| Error::at(op, format!("passes {ty}, which no buffer can hold")))?;
    Ok(TensorType { element, shape: ty.shape().into_iter().map(|size| size as u64).collect() })
}

fn word(op: Op, value: i64, what: &str) -> Result<u32> {
    value.try_into().map_err(|_| Error::at(op, format!("has {value} {what}, which does not fit in 32 bits")))
}

#[derive(Default)]
struct Reader {
    program: Program,
    kernels: FxHashMap<&'static str, usize>,
    views: FxHashMap<Value, ViewId>,
    /// The counters of the enclosing loops, from the outside in.
    counters: Vec<Value>,
}

impl Reader {
    fn main(&mut self, main: Op) -> Result {
        let (body, donated) = (main.body(0), main.axes("metalx.donated"));
        let (inputs, outputs) = signature(main, "metalx.signature")?;
        if inputs.len() != body.arguments().len() || !body.arguments().iter().all(|memory| memory.ty().is_memory()) {
            return Err(Error::at(main, "must take memory for each input in its 'metalx.signature'"));
        }
        for (position, ty) in inputs.into_iter().enumerate() {
            self.program.arguments.push(Argument { ty: tensor_type(main, ty)?, donated: donated.contains(&position) });
            self.allocate(body.argument(position), Allocation::Argument(position));
        }
        self.program.steps = self.steps(body)?;
        self.program.results = self.tensors(body.terminator(), &body.yielded(), &outputs)?;
        Ok(())
    }

    fn allocate(&mut self, memory: Value, allocation: Allocation) {
        self.add_view(memory, self.program.allocations.len(), 0);
        self.program.allocations.push(allocation);
    }

    fn add_view(&mut self, memory: Value, allocation: usize, offset: u64) {
        self.views.insert(memory, self.program.views.len());
        self.program.views.push(View { allocation, offset, bytes: memory.ty().bytes() as u64 });
    }

    fn view(&self, user: Op, memory: Value) -> Result<ViewId> {
        let view = self.views.get(&memory).copied();
        view.ok_or_else(|| Error::at(user, format!("takes a {} that is not memory of the host function", memory.ty())))
    }

    fn tensors(&self, op: Op, memories: &[Value], types: &[Type]) -> Result<Vec<Tensor>> {
        if memories.len() != types.len() {
            return Err(Error::at(op, format!("has {} buffers for {} tensors", memories.len(), types.len())));
        }
        let tensor = |(&memory, &ty)| Ok(Tensor { ty: tensor_type(op, ty)?, view: self.view(op, memory)? });
        memories.iter().zip(types).map(tensor).collect()
    }

    fn steps(&mut self, block: Block) -> Result<Vec<Step>> {
        block.ops().into_iter().filter_map(|op| self.step(op).transpose()).collect()
    }

    fn counted_steps(&mut self, block: Block) -> Result<Vec<Step>> {
        self.counters.push(block.argument(0));
        let steps = self.steps(block);
        self.counters.pop();
        steps
    }

    fn step(&mut self, op: Op) -> Result<Option<Step>> {
        if !op.blocks().is_empty() && !op.results().is_empty() {
            return Err(Error::at(op, "has results, which control flow in a planned host function cannot"));
        }
        Ok(Some(match op.name() {
            "arith.constant" | "metalx.flag" | "scf.yield" | "scf.condition" | "func.return" => return Ok(None),
            "metalx.alloc" | "metalx.data" | "metalx.view" => return self.memory(op).map(|()| None),
            "metalx.dispatch" => Step::Dispatch(self.dispatch(op)?),
            "metalx.swap" => Step::Swap(self.view(op, op.operand(0))?, self.view(op, op.operand(1))?),
            "metalx.host_call" => Step::Call(self.call(op)?),
            "metalx.resume" => {
                Step::Resume { unfinished: self.view(op, op.operand(0))?, body: self.counted_steps(op.body(0))? }
            }
            "scf.for" => match [0, 1, 2].map(|position| op.operand(position).constant_int()) {
                [Some(0), Some(count), Some(1)] => {
                    Step::Repeat { count: word(op, count.max(0), "iterations")?, body: self.counted_steps(op.body(0))? }
                }
                _ => return Err(Error::at(op, "must count from 0 to a constant in steps of 1")),
            },
            "scf.if" => {
                let (flag, _) = self.flag(op)?;
                let otherwise = op.blocks().get(1).map(|&block| self.steps(block)).transpose()?.unwrap_or_default();
                Step::If { flag, then: self.steps(op.body(0))?, otherwise }
            }
            "scf.while" => {
                let test = self.steps(op.body(0))?;
                let (flag, guard) = self.flag(op.body(0).terminator())?;
                Step::While { test, flag, body: self.steps(op.body(1))?, guard }
            }
            _ => return Err(Error::at(op, "is not a step that the host can take; run --stablehlo-to-metal first")),
        }))
    }

    fn memory(&mut self, op: Op) -> Result {
        let memory = op.result(0);
        match op.name() {
            "metalx.alloc" => self.allocate(memory, Allocation::Fresh(memory.ty().bytes() as u64)),
            "metalx.data" => {
                let bytes = op.attr("value").and_then(Attr::all_bytes);
                let bytes = bytes.ok_or_else(|| Error::at(op, "has a constant whose data is not in the file"))?;
                self.allocate(memory, Allocation::Constant(bytes));
            }
            _ => {
                let source = self.program.views[self.view(op, op.operand(0))?];
                self.add_view(memory, source.allocation, source.offset + op.int("offset") as u64);
            }
        }
        Ok(())
    }

    /// The memory and the guard of the `metalx.flag` that `user` tests. A step reads its flag itself, so no other step
    /// may lie between the two.
    fn flag(&self, user: Op) -> Result<(ViewId, Option<ViewId>)> {
        let is_passive =
            |op: &Op| matches!(op.name(), "arith.constant" | "metalx.alloc" | "metalx.data" | "metalx.view");
        let next_step = |flag: &Op| std::iter::successors(flag.next(), |op| op.next()).find(|op| !is_passive(op));
        let flag = user.operand(0).defined_by("metalx.flag").filter(|flag| next_step(flag) == Some(user));
        let flag = flag.ok_or_else(|| Error::at(user, "must test a 'metalx.flag' that comes just before it"))?;
        let guard = flag.operands().get(1).map(|&guard| self.view(flag, guard)).transpose()?;
        Ok((self.view(flag, flag.operand(0))?, guard))
    }

    fn dispatch(&self, op: Op) -> Result<Dispatch> {
        let kernel = self.kernels.get(op.string("kernel")).ok_or_else(|| Error::at(op, "names no kernel"))?;
        let (counters, buffers): (Vec<Value>, _) = op.operands().into_iter().partition(|value| value.ty().is_index());
        let iteration = |value: &Value| {
            let depth = self.counters.iter().position(|counter| counter == value);
            depth.map(Word::Iteration).ok_or_else(|| Error::at(op, "has a word that is not the counter of a loop"))
        };
        Ok(Dispatch {
            kernel: *kernel,
            groups: word(op, op.int("groups"), "threadgroups")?,
            buffers: buffers.into_iter().map(|buffer| self.view(op, buffer)).collect::<Result<_>>()?,
            words: counters
                .iter()
                .map(iteration)
                .chain(op.flag("seeded").then_some(Ok(Word::Seed)))
                .collect::<Result<_>>()?,
        })
    }

    fn call(&self, op: Op) -> Result<Call> {
        let (inputs, outputs) = signature(op, "signature")?;
        let operands = op.operands();
        let (read, written) = operands.split_at(inputs.len().min(operands.len()));
        let location = op.location();
        Ok(Call {
            target: op.string("target").to_owned(),
            config: op.string("config").to_owned(),
            location: location.line().map_or_else(|| location.to_string(), |(file, line)| format!("{file}:{line}")),
            operands: self.tensors(op, read, &inputs)?,
            results: self.tensors(op, written, &outputs)?,
        })
    }
}
