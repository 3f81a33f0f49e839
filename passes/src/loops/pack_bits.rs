//! `metalx-pack-bits`: the function takes and gives its tensors of 4-bit and 2-bit elements *packed*: as bytes, each
//! with two or four elements in row-major order, the first in its lowest bits.
//!
//! ```mlir
//! func.func @main(%weights: tensor<64x64xi4>)
//! // becomes
//! func.func @main(%packed: tensor<2048xi8>) {
//!   %weights = metalx.map tensor<64x64xi4> (%i, %j) { yield %packed[32 * %i + %j / 2] >> 4 * (%j % 2) }
//! ```
//!
//! Such a map is so cheap that fusion puts it into every reader. A packed tensor stays so through the loops that carry
//! it and through small updates, so a quantized cache is still updated in place.

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::ops::{Carry, Loop, Scatter, arith, func};
use metalx_dialect::{Builder, Op, Pass, Result, Type, Value, types};
use rustc_hash::FxHashMap;

use crate::analysis::{main_function, tensor_ops};
use crate::legality::{self, Level};
use crate::rewrite::{Inliner, Update, Verbatim, erase_dead};
use crate::util::ceil_div;

pub const PASS: Pass =
    Pass { name: "metalx-pack-bits", summary: "Pack the 4-bit and 2-bit elements of arguments and results", run };

/// How many times its updates a packed target must have elements. Neighbouring updates take turns at their word, so
/// with more of them it is quicker to unpack the target and pack it again.
const MIN_ELEMENTS_PER_UPDATE: i64 = 8;

fn run(module: Op) -> Result {
    // The stage also takes StableHLO, for its first pass. This one rewrites loop-level ops only.
    if !legality::is_due(module, &(Level::Loops..=Level::Loops))? {
        return Ok(());
    }
    let function = func::Func::cast(main_function(module)?).expect("main is a function");
    let block = function.op().body(0);
    if !block.arguments().into_iter().chain(block.yielded()).any(|value| is_packable(value.ty())) {
        return Ok(());
    }
    let (mut packer, ops) = (Packer::default(), tensor_ops(block));
    for argument in block.arguments().into_iter().filter(|argument| is_packable(argument.ty())) {
        packer.make_packed(argument);
    }
    ops.into_iter().for_each(|op| packer.visit(op));
    function.set_function_type(Type::function(&types(&block.arguments()), &types(&block.yielded())));
    erase_dead(block);
    Ok(())
}

fn is_packable(ty: Type) -> bool {
    matches!(ty.element().bits(), 2 | 4) && ty.count() > 1
}

/// The elements in one byte.
fn per_byte(element: Type) -> i64 {
    8 / i64::from(element.bits())
}

fn packed_type(ty: Type) -> Type {
    Type::tensor(&[ceil_div(ty.count(), per_byte(ty.element()))], Type::int(8))
}

/// The element that lies in `byte` from the bit `shift` up.
fn extract(b: &Builder, byte: Value, shift: Value, element: Type) -> Value {
    let bits = b.cast(arith::TruncI::NAME, b.apply(arith::ShRUI::NAME, &[byte, shift]), Type::int(element.bits()));
    b.cast(arith::Bitcast::NAME, bits, element)
}

/// A byte that has `element` from the bit `shift` up, and zeros elsewhere.
fn deposit(b: &Builder, element: Value, shift: Value) -> Value {
    let bits = b.cast(arith::Bitcast::NAME, element, Type::int(element.ty().bits()));
    b.apply(arith::ShLI::NAME, &[b.cast(arith::ExtUI::NAME, bits, Type::int(8)), shift])
}

/// The byte that has the element of a tensor of type `ty` at `index`, and the first of its bits.
fn locate(b: &Builder, ty: Type, index: &[Expr]) -> (Expr, Value) {
    let (position, count) = (flatten(index, &ty.shape()), per_byte(ty.element()));
    (&position / count, b.integer(&(position % count * (8 / count)), Type::int(8)))
}

#[derive(Default)]
struct Packer {
    /// For each tensor that only unpacks another, that other.
    packed: FxHashMap<Value, Value>,
}

impl Packer {
    fn visit(&mut self, op: Op) {
        if let Some(carrier) = Loop::cast(op) {
            for (position, init) in carrier.inits().into_iter().enumerate() {
                let Some(&packed) = self.packed.get(&init) else { continue };
                op.set_operand(position, packed);
                carrier
                    .views(position)
                    .into_iter()
                    .chain([op.result(position)])
                    .for_each(|view| self.make_packed(view));
            }
        } else if let Some(scatter) = Scatter::cast(op) {
            self.update_packed(scatter);
        } else if Carry::is(op) || func::Return::is(op) {
            for (position, value) in op.operands().into_iter().enumerate() {
                let is_due = Carry::cast(op).is_none_or(|carry| carry.owner().result(position).ty() != value.ty());
                if is_due && is_packable(value.ty()) {
                    op.set_operand(position, self.pack(value, op));
                }
            }
        }
    }

    /// Gives an argument or a result the packed type, and its users a map that unpacks it.
    fn make_packed(&mut self, value: Value) {
        let next = value.op().map_or_else(|| value.block()?.first(), Op::next).expect("a terminator follows");
        let (ty, uses) = (value.ty(), value.uses());
        value.set_type(packed_type(ty));
        let unpacked = self.unpack(&Builder::before(next), value, ty);
        uses.into_iter().for_each(|(user, position)| user.set_operand(position, unpacked));
    }

    fn unpack(&mut self, b: &Builder, packed: Value, ty: Type) -> Value {
        let unpacked = b.map(&ty.shape(), |index| {
            let (byte, shift) = locate(b, ty, index);
            extract(b, b.read(packed, &[byte]), shift, ty.element())
        });
        self.packed.insert(unpacked, packed);
        unpacked
    }

    /// `tensor` packed, before `user`. The bits after its last element are zero.
    fn pack(&self, tensor: Value, user: Op) -> Value {
        let (b, ty, byte) = (&Builder::before(user), tensor.ty(), Type::int(8));
        let count = per_byte(ty.element());
        let anew = || {
            b.map(&packed_type(ty).shape(), |index| {
                (0..count).fold(b.zero(byte), |bits, nth| {
                    let position = &index[0] * count + nth;
                    let element = || b.read(tensor, &unflatten(&position, &ty.shape()));
                    let own = || vec![deposit(b, element(), b.int(byte, nth * (8 / count)))];
                    b.or(bits, b.if_else(b.within(&[(position.clone(), ty.count())]), own, || vec![b.zero(byte)])[0])
                })
            })
        };
        self.packed.get(&tensor).copied().unwrap_or_else(anew)
    }

    /// Makes a small update of a packed tensor in its bytes. The new update is a byte too: it has the old one in its
    /// low half, and in its high half the first bit of the element that it is for.
    fn update_packed(&mut self, scatter: Scatter) {
        let (ty, domain) = (scatter.result(0).ty(), scatter.over());
        let is_small = domain.iter().product::<i64>() * MIN_ELEMENTS_PER_UPDATE <= ty.count();
        let Some(&target) = self.packed.get(&scatter.targets()[0]).filter(|_| is_small && scatter.result_count() == 1)
        else {
            return;
        };
        let (b, byte, element) = (&Builder::before(*scatter), Type::int(8), ty.element());
        let body = b.body(&domain, |point| {
            let Update { happens, index, values } = Update::at(b, scatter, point);
            let (position, shift) = locate(b, ty, &index);
            let tagged =
                b.or(b.apply(arith::ShLI::NAME, &[shift, b.int(byte, 4)]), deposit(b, values[0], b.zero(byte)));
            Update { happens, index: vec![position], values: vec![tagged] }.yielded(b)
        });
        let combiner = b.combiner(&[byte], |bits, tagged| {
            let shift = b.apply(arith::ShRUI::NAME, &[tagged[0], b.int(byte, 4)]);
            let (old, update) = (extract(b, bits[0], shift, element), extract(b, tagged[0], b.zero(byte), element));
            let new = Verbatim(b).combine(scatter.combiner(), &[old], &[update])[0];
            let toggle = |bits: Value, element: Value| b.apply(arith::XOrI::NAME, &[bits, deposit(b, element, shift)]);
            vec![toggle(toggle(bits[0], old), new)]
        });
        // Neighbours along any axis may share a byte.
        let colliding: Vec<usize> = (0..domain.len()).filter(|&axis| domain[axis] > 1).collect();
        let updated = Scatter::build(b, &[target], &domain, &colliding, body, combiner).result(target.ty());
        scatter.replace_with(&[self.unpack(b, updated, ty)]);
    }
}
