//! Loads, stores and atomics.

use metalx_dialect::index::{Atom, Expr};
use metalx_dialect::ops::annotations::VOLATILE;
use metalx_dialect::ops::{self, AtomicKind};
use metalx_dialect::{Error, Op, Result, Space, Type, Value};

use super::indices::{product, sum};
use super::printer::Printer;
use super::types::{in_memory, unsigned, unsigned_literal};

/// The lanes of a vector.
const LANES: [char; 4] = ['x', 'y', 'z', 'w'];
/// The only order that Metal has before version 4.1.
const RELAXED: &str = "memory_order_relaxed";

/// The argument or private memory that `memory` is a part of.
pub fn root(memory: Value) -> Value {
    ops::View::defining(memory).map_or(memory, |view| root(view.source()))
}

/// The type of a pointer into `memory` at values of the type `pointee`.
pub fn pointer(p: &Printer, memory: Value, pointee: &str) -> String {
    let space = memory.ty().space();
    let is_constant = space == Space::Device && !p.written.contains(&root(memory));
    format!("{}{} {pointee}*", if is_constant { "const " } else { "" }, space.name())
}

/// The address that an op with a memory operand and an index list names.
pub fn address(p: &mut Printer, op: Op) -> String {
    let position = offset(p, op.operand(0), &op.indices()[0], product);
    format!("{} + {position}", p.name(op.operand(0)))
}

/// A position in `memory`, as `spell` writes it; but signed, if it is in a buffer and has a term that can be negative.
///
/// NVIDIA's compiler takes the constant out of `a + 764 - b` and widens the rest by itself, which as unsigned is then
/// 2^32 too far. Widened as signed, the parts add up in any order.
fn offset(p: &mut Printer, memory: Value, position: &Expr, spell: fn(&mut Printer, &Expr) -> String) -> String {
    let can_be_negative = |(atom, factor): &(Atom, i64)| (Expr::from(atom.clone()) * *factor).range().0 < 0;
    if p.index_bits == 32 && memory.ty().space() == Space::Device && position.terms().iter().any(can_be_negative) {
        return format!("int({})", sum(p, position));
    }
    spell(p, position)
}

fn is_plain_variable(memory: Value) -> bool {
    let is_viewed = || memory.users().any(ops::View::is);
    ops::Private::defining(memory).is_some() && memory.ty().count() == 1 && !is_viewed()
}

/// `metalx.private`.
pub fn private(p: &mut Printer, op: ops::Private) {
    let (memory, name) = (op.result(), p.fresh("m"));
    let length = if is_plain_variable(memory) { String::new() } else { format!("[{}]", memory.ty().count().max(1)) };
    let qualifier = if VOLATILE.is_on(op) { "volatile " } else { "" };
    p.line(format!("{qualifier}{} {name}{length};", in_memory(memory.element())));
    p.bind(memory, name);
}

/// `metalx.view`.
pub fn view(p: &mut Printer, op: ops::View) {
    let (source, memory, name) = (op.source(), op.result(), p.fresh("m"));
    let (ty, offset) = (pointer(p, memory, in_memory(memory.element())), op.offset());
    let cast = if in_memory(source.element()) == "uchar" {
        String::new()
    } else {
        format!("({})", pointer(p, source, "uchar"))
    };
    let plus_offset = if offset == 0 && memory.element().bytes() == 1 { String::new() } else { format!(" + {offset}") };
    p.line(format!("{ty} {name} = ({ty})({cast}{}{plus_offset});", p.name(source)));
    p.bind(memory, name);
}

/// The element that `op` names, or the one that lies `step` further.
fn element(p: &mut Printer, op: Op, step: usize) -> String {
    let memory = op.operand(0);
    if is_plain_variable(memory) {
        return p.name(memory).to_owned();
    }
    let position = offset(p, memory, &(&op.indices()[0] + step as i64), sum);
    format!("{}[{position}]", p.name(memory))
}

/// The vector type that moves `count` elements at once; none for one, or for "thread" memory, which is not aligned.
fn vector(op: Op, count: usize) -> Result<Option<String>> {
    let memory = op.operand(0).ty();
    let element = memory.element();
    if count == 1 || memory.space() == Space::Thread {
        return Ok(None);
    }
    if element.bytes() * count as i64 > 16 {
        return Err(Error::at(op, format!("moves {count} elements of {element}, but at most 16 bytes move at once")));
    }
    Ok(Some(format!("{}{}", in_memory(element.part()), if element.is_complex() { 2 * count } else { count })))
}

fn from_memory(ty: Type, text: String) -> String {
    if ty.is_bool() { format!("{text} != 0") } else { text }
}

fn to_memory(p: &Printer, value: Value) -> String {
    if value.ty().is_bool() { format!("uchar({})", p.name(value)) } else { p.name(value).to_owned() }
}

/// `metalx.load`.
pub fn load(p: &mut Printer, load: ops::Load) -> Result {
    let (op, memory, results) = (load.op(), load.memory(), load.values());
    let ty = memory.element();
    if VOLATILE.is_on(op) && !ty.is_complex() {
        volatile_load(p, load);
        return Ok(());
    }
    let whole = vector(op, results.len())?.map(|vector| {
        let address = address(p, op);
        p.variable(&vector, &format!("*({})({address})", pointer(p, memory, &vector)))
    });
    for (i, &result) in results.iter().enumerate() {
        let text = match &whole {
            None => element(p, op, i),
            // The vector never changes, so a lane of it needs no variable of its own.
            Some(whole) if !ty.is_complex() && !ty.is_bool() => {
                p.bind(result, format!("{whole}.{}", LANES[i]));
                continue;
            }
            Some(whole) if ty.is_complex() => format!("float2({whole}.{}, {whole}.{})", LANES[2 * i], LANES[2 * i + 1]),
            Some(whole) => format!("{whole}.{}", LANES[i]),
        };
        p.define(result, &from_memory(ty, text));
    }
    Ok(())
}

/// A load that is marked `metalx.volatile`. From a private variable it gives a value that is `volatile` in turn. From
/// other memory it reads each element through a `volatile` pointer, as its bits.
fn volatile_load(p: &mut Printer, load: ops::Load) {
    let (memory, ty) = (load.memory(), load.memory().element());
    for (step, result) in load.values().into_iter().enumerate() {
        if memory.ty().space() == Space::Thread {
            let text = element(p, load.op(), step);
            p.define_volatile(result, &from_memory(ty, text));
            continue;
        }
        let bits = unsigned(8 * ty.bytes() as u32);
        let position = offset(p, memory, &(&load.indices()[0] + step as i64), sum);
        let text = format!("((volatile {}){})[{position}]", pointer(p, memory, bits), p.name(memory));
        let text = if in_memory(ty) == bits { text } else { format!("as_type<{0}>({bits}({text}))", in_memory(ty)) };
        p.define(result, &from_memory(ty, text));
    }
}

/// `metalx.store`.
pub fn store(p: &mut Printer, store: ops::Store) -> Result {
    let (op, memory, values) = (store.op(), store.memory(), store.values());
    let mut texts: Vec<String> = values.iter().map(|&value| to_memory(p, value)).collect();
    let Some(vector) = vector(op, values.len())? else {
        for (i, text) in texts.iter().enumerate() {
            let place = element(p, op, i);
            p.line(format!("{place} = {text};"));
        }
        return Ok(());
    };
    if memory.element().is_complex() {
        texts = texts.iter().map(|text| format!("{text}.x, {text}.y")).collect();
    }
    let address = address(p, op);
    p.line(format!("*({})({address}) = {vector}({});", pointer(p, memory, &vector), texts.join(", ")));
    Ok(())
}

/// `metalx.atomic`.
pub fn atomic(p: &mut Printer, op: ops::Atomic) {
    let value = op.values()[0];
    let (name, is_float) = (p.name(value), value.ty().is_f32());
    let function = match op.kind() {
        AtomicKind::Store => "store",
        AtomicKind::Add => "fetch_add",
        AtomicKind::And => "fetch_and",
        AtomicKind::Or => "fetch_or",
        AtomicKind::Xor => "fetch_xor",
        AtomicKind::Smin | AtomicKind::Umin => "fetch_min",
        AtomicKind::Smax | AtomicKind::Umax => "fetch_max",
    };
    let (ty, text) = match op.kind() {
        AtomicKind::Store if is_float => ("uint", format!("as_type<uint>({name})")),
        AtomicKind::Add if is_float => ("float", name.to_owned()),
        AtomicKind::Smin | AtomicKind::Smax => ("int", format!("int({name})")),
        _ => ("uint", name.to_owned()),
    };
    let (pointer, address) = (pointer(p, op.memory(), &format!("atomic_{ty}")), address(p, op.op()));
    p.line(format!("atomic_{function}_explicit(({pointer})({address}), {text}, {RELAXED});"));
}

/// `metalx.atomic_update`. It compares integers, because a float that is NaN would never compare equal.
pub fn atomic_update(p: &mut Printer, op: ops::AtomicUpdate) -> Result {
    let (memory, body) = (op.memory(), op.body());
    let ty = memory.element();
    let (bits, stored) = (8 * ty.bytes() as u32, in_memory(ty));
    let (position, per_word) = (op.indices().remove(0), 4 / ty.bytes());
    let words = pointer(p, memory, "atomic_uint");
    let offset = offset(p, memory, &(&position / per_word), product);
    let word = p.variable(&words, &format!("({words}){} + {offset}", p.name(memory)));
    let shift = (bits < 32).then(|| {
        let shift = sum(p, &(&position % per_word * i64::from(bits)));
        p.variable("uint", &format!("uint({shift})"))
    });
    let seen = p.variable("uint", &format!("atomic_load_explicit({word}, {RELAXED})"));
    p.open("while (true) {");
    let reinterpret = |to: &str, text| if stored == unsigned(bits) { text } else { format!("as_type<{to}>({text})") };
    let old = shift.as_ref().map_or(seen.clone(), |shift| format!("{}({seen} >> {shift})", unsigned(bits)));
    p.define(body.argument(0), &from_memory(ty, reinterpret(stored, old)));
    p.block(body)?;
    let mut new = reinterpret(unsigned(bits), to_memory(p, body.yielded()[0]));
    if let Some(shift) = shift {
        let mask = unsigned_literal((1 << bits) - 1, 32);
        new = format!("({seen} & ~({mask} << {shift})) | (uint({new}) << {shift})");
    }
    p.line(format!("if (atomic_compare_exchange_weak_explicit({word}, &{seen}, {new}, {RELAXED}, {RELAXED})) break;"));
    p.close("}");
    Ok(())
}
