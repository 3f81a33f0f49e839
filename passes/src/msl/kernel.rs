//! A kernel's signature, which is the one that `metalx_program::Kernel` documents.

use metalx_dialect::{Error, Result, Space, Value, ops};
use metalx_program::{Kernel, MAX_DIRECT_BUFFERS};
use rustc_hash::FxHashSet;

use super::memory::{pointer, root};
use super::printer::{Printer, is_identifier};
use super::types::{in_memory, is_printable};
use crate::analysis::accesses::{needs_wide_indices, written_memory};

fn arguments_in(kernel: ops::Kernel, space: Space) -> Vec<Value> {
    kernel.body().arguments().into_iter().filter(|argument| argument.ty().space() == space).collect()
}

/// The arguments and private memory that a kernel writes.
fn written(kernel: ops::Kernel) -> FxHashSet<Value> {
    written_memory(kernel.op()).map(root).collect()
}

/// What the runtime needs to know about a `metalx.kernel`.
pub fn describe(kernel: ops::Kernel) -> Kernel {
    let written = written(kernel);
    let shared: i64 = arguments_in(kernel, Space::Threadgroup).iter().map(|memory| memory.ty().bytes()).sum();
    Kernel {
        name: kernel.sym_name(),
        threads: kernel.threads().try_into().unwrap_or(u32::MAX),
        threadgroup_bytes: (shared as u64).next_multiple_of(16).try_into().unwrap_or(u32::MAX),
        writes: arguments_in(kernel, Space::Device).iter().map(|buffer| written.contains(buffer)).collect(),
        traffic_bytes: kernel.traffic().max(0) as u64,
        estimated_micros: kernel.micros().max(0) as u64,
        origin: kernel.origin(),
    }
}

/// Any text as one line of comment: without line ends, backslashes, or the trigraph that spells a backslash.
fn comment(text: &str) -> String {
    let harmless = |c: char| match c {
        '\\' => '/',
        ' '..='~' if c != '?' => c,
        _ => '_',
    };
    format!("// {}", text.chars().map(harmless).collect::<String>())
}

/// Prints a `metalx.kernel`.
pub fn print(p: &mut Printer, kernel: ops::Kernel) -> Result {
    let (name, body) = (kernel.sym_name(), kernel.body());
    if !is_identifier(&name) {
        return Err(Error::at(kernel.op(), format!("is named {name:?}, which is not an identifier in MSL")));
    }
    if let Some(argument) = body.arguments().into_iter().find(|argument| !is_printable(argument.element())) {
        return Err(Error::at(kernel.op(), format!("takes {}, for which MSL has no type", argument.ty())));
    }
    p.start_kernel(if kernel.wide() { 64 } else { 32 }, written(kernel));
    p.line("");
    kernel.origin().iter().for_each(|line| p.line(comment(line)));
    let parameters = parameters(p, kernel);
    p.line(format!("[[max_total_threads_per_threadgroup({})]]", kernel.threads()));
    let list: Vec<String> = parameters.iter().map(|parameter| format!("\n    {parameter}")).collect();
    p.open(format!("kernel void {name}({}) {{", list.join(",")));
    p.block(body)?;
    p.close("}");
    // This comes last because terms are printed in the order in which their variables were first met.
    let too_wide = if kernel.wide() { Vec::new() } else { kernel.find(needs_wide_indices) };
    match too_wide.first() {
        Some(&op) => Err(Error::at(op, "has an index that needs 64 bits; run --metalx-size-indices first")),
        None => Ok(()),
    }
}

/// Names the arguments of a kernel and returns its parameters. If its buffers need a table, this prints the struct.
fn parameters(p: &mut Printer, kernel: ops::Kernel) -> Vec<String> {
    let buffers = arguments_in(kernel, Space::Device);
    let in_table = buffers.len() > MAX_DIRECT_BUFFERS;
    let mut bound = Vec::new();
    for (i, &buffer) in buffers.iter().enumerate() {
        bound.push(format!("{} b{i}", pointer(p, buffer, in_memory(buffer.element()))));
        p.bind(buffer, format!("{}b{i}", if in_table { "table." } else { "" }));
    }
    if in_table {
        let table = format!("{}_table", kernel.sym_name());
        p.open(format!("struct {table} {{"));
        bound.drain(..).for_each(|member| p.line(member + ";"));
        p.close("};");
        bound.push(format!("constant {table}& table"));
    }
    for words in arguments_in(kernel, Space::Constant) {
        p.bind(words, "words");
        bound.push("constant uint* words".to_owned());
    }
    let mut parameters: Vec<_> = bound.iter().enumerate().map(|(i, text)| format!("{text} [[buffer({i})]]")).collect();
    for memory in arguments_in(kernel, Space::Threadgroup) {
        p.bind(memory, "group_memory");
        parameters.push("threadgroup uchar* group_memory [[threadgroup(0)]]".to_owned());
    }
    let all = kernel.walk();
    if all.iter().any(|&op| ops::Group::is(op)) {
        parameters.push("uint3 group_id [[threadgroup_position_in_grid]]".to_owned());
    }
    if all.iter().any(|&op| ops::Thread::is(op)) {
        parameters.push("uint local_id [[thread_index_in_threadgroup]]".to_owned());
    }
    parameters
}
