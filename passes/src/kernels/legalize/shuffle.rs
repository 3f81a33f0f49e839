//! MSL shuffles neither booleans nor 64-bit values, so every type goes as 32-bit words.

use metalx_dialect::ops::{self, arith};
use metalx_dialect::{Builder, Type, Value};

/// The replacement of `shuffle`, unless it moves one word already. The new shuffles may need another round.
pub fn rewrite(b: &Builder, shuffle: ops::Shuffle) -> Option<Value> {
    let (value, word) = (shuffle.value(), Type::int(32));
    let ty = value.ty();
    let shuffled = |part: Value| ops::Shuffle::build(b, shuffle.kind(), part, shuffle.lane()).result(part.ty());
    let shuffled_as = |cast: &str, other: Type, back: &str| b.cast(back, shuffled(b.cast(cast, value, other)), ty);
    Some(match ty {
        _ if ty.is_f32() || ty == word => return None,
        _ if ty.is_complex() => b.complex(b.parts(value).map(shuffled)),
        _ if ty.is_index() => shuffled_as(arith::IndexCast::NAME, Type::int(64), arith::IndexCast::NAME),
        _ if ty.is_float() => shuffled_as(arith::Bitcast::NAME, Type::int(ty.bits()), arith::Bitcast::NAME),
        _ if ty.bits() < 32 => shuffled_as(arith::ExtUI::NAME, word, arith::TruncI::NAME),
        _ => {
            let half = b.int(ty, 32);
            let low_word =
                |part: Value| b.cast(arith::ExtUI::NAME, shuffled(b.cast(arith::TruncI::NAME, part, word)), ty);
            let [low, high] = [value, b.apply(arith::ShRUI::NAME, &[value, half])].map(low_word);
            b.or(low, b.apply(arith::ShLI::NAME, &[high, half]))
        }
    })
}
