//! Types.

use mlir_sys::*;

use super::{Attr, glue, session::context, string_ref};

handle! {
    /// An MLIR type.
    Type(MlirType)
}
display!(Type as melior::ir::Type);

/// One of Metal's address spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Buffers.
    Device,
    /// Read-only values from the host.
    Constant,
    /// Shared by one threadgroup.
    Threadgroup,
    /// Private to one thread.
    Thread,
}

impl Space {
    /// Its keyword, in MSL and as a memory space.
    pub fn name(self) -> &'static str {
        match self {
            Space::Device => "device",
            Space::Constant => "constant",
            Space::Threadgroup => "threadgroup",
            Space::Thread => "thread",
        }
    }
}

macro_rules! kinds {
    ($($name:ident $test:ident $what:literal,)*) => {
        $(#[doc = concat!("Whether it is ", $what, ".")]
        pub fn $name(self) -> bool {
            ffi!($test(self.0))
        })*
    };
}

impl Type {
    /// The type that `text` spells.
    pub fn parse(text: &str) -> Option<Type> {
        let raw = ffi!(mlirTypeParseGet(context(), string_ref(text)));
        (!raw.ptr.is_null()).then_some(Type(raw))
    }

    /// `index`.
    pub fn index() -> Type {
        Type(ffi!(mlirIndexTypeGet(context())))
    }

    /// `i1`.
    pub fn bool() -> Type {
        Type::int(1)
    }

    /// A signless integer, which StableHLO reads as signed.
    pub fn int(bits: u32) -> Type {
        Type(ffi!(mlirIntegerTypeGet(context(), bits)))
    }

    /// An unsigned integer.
    pub fn unsigned(bits: u32) -> Type {
        Type(ffi!(mlirIntegerTypeUnsignedGet(context(), bits)))
    }

    /// `f32`.
    pub fn f32() -> Type {
        Type(ffi!(mlirF32TypeGet(context())))
    }

    /// `f64`.
    pub fn f64() -> Type {
        Type(ffi!(mlirF64TypeGet(context())))
    }

    /// A complex number of two `part`s.
    pub fn complex(part: Type) -> Type {
        Type(ffi!(mlirComplexTypeGet(part.0)))
    }

    /// A tensor.
    pub fn tensor(shape: &[i64], element: Type) -> Type {
        Type(ffi!(mlirRankedTensorTypeGet(shape.len() as isize, shape.as_ptr(), element.0, mlirAttributeGetNull())))
    }

    /// A vector, which stands for a SIMD-group matrix.
    pub fn vector(shape: &[i64], element: Type) -> Type {
        Type(ffi!(mlirVectorTypeGet(shape.len() as isize, shape.as_ptr(), element.0)))
    }

    /// Flat memory.
    pub fn memory(length: i64, element: Type, space: Space) -> Type {
        Type(ffi!(mlirMemRefTypeContiguousGet(element.0, 1, &length, Attr::string(space.name()).0)))
    }

    /// A function type.
    pub fn function(inputs: &[Type], results: &[Type]) -> Type {
        let raw = |types: &[Type]| types.iter().map(|ty| ty.0).collect::<Vec<_>>();
        let (inputs, results) = (raw(inputs), raw(results));
        let (m, n) = (inputs.len() as isize, results.len() as isize);
        Type(ffi!(mlirFunctionTypeGet(context(), m, inputs.as_ptr(), n, results.as_ptr())))
    }

    kinds! {
        is_index mlirTypeIsAIndex "`index`",
        is_integer mlirTypeIsAInteger "an integer or a boolean",
        is_float mlirTypeIsAFloat "a real floating-point type",
        is_f16 mlirTypeIsAF16 "`f16`",
        is_bf16 mlirTypeIsABF16 "`bf16`",
        is_f32 mlirTypeIsAF32 "`f32`",
        is_f64 mlirTypeIsAF64 "`f64`",
        is_complex mlirTypeIsAComplex "complex",
        is_tensor mlirTypeIsATensor "a tensor",
        is_vector mlirTypeIsAVector "a vector",
        is_memory mlirTypeIsAMemRef "memory",
        is_function mlirTypeIsAFunction "a function type",
        is_tuple mlirTypeIsATuple "a tuple",
    }

    /// Whether it is `i1`.
    pub fn is_bool(self) -> bool {
        self.is_integer() && self.bits() == 1
    }

    /// Whether it is an unsigned integer.
    pub fn is_unsigned(self) -> bool {
        self.is_integer() && ffi!(mlirIntegerTypeIsUnsigned(self.0))
    }

    fn is_shaped(self) -> bool {
        ffi!(mlirTypeIsAShaped(self.0))
    }

    /// Whether every size is known. True of scalars.
    pub fn is_static(self) -> bool {
        !self.is_shaped() || ffi!(mlirShapedTypeHasStaticShape(self.0))
    }

    /// The sizes of its axes; none for a scalar.
    pub fn shape(self) -> Vec<i64> {
        let ranked = self.is_shaped() && ffi!(mlirShapedTypeHasRank(self.0));
        let rank = if ranked { ffi!(mlirShapedTypeGetRank(self.0)) } else { 0 };
        (0..rank).map(|axis| ffi!(mlirShapedTypeGetDimSize(self.0, axis as isize))).collect()
    }

    /// The number of its elements.
    pub fn count(self) -> i64 {
        self.shape().into_iter().fold(1, i64::saturating_mul)
    }

    /// The type of its elements; a scalar type itself.
    pub fn element(self) -> Type {
        if self.is_shaped() { Type(ffi!(mlirShapedTypeGetElementType(self.0))) } else { self }
    }

    /// The type of a complex number's parts; any other type itself.
    pub fn part(self) -> Type {
        if self.is_complex() { Type(ffi!(mlirComplexTypeGetElementType(self.0))) } else { self }
    }

    /// The bits that carry one element.
    pub fn bits(self) -> u32 {
        match self.element() {
            ty if ty.is_integer() => ffi!(mlirIntegerTypeGetWidth(ty.0)),
            ty if ty.is_float() => ffi!(glue::metalxFloatBits(ty.0)),
            ty if ty.is_complex() => 2 * ty.part().bits(),
            _ => 64,
        }
    }

    /// The bytes that it takes in memory, where each element takes whole bytes.
    pub fn bytes(self) -> i64 {
        self.count().saturating_mul(self.bits().div_ceil(8).into())
    }

    /// The same scalar or tensor type with signless integers.
    pub fn signless(self) -> Type {
        match self.element() {
            element if !element.is_integer() => self,
            element if self.is_tensor() => Type::tensor(&self.shape(), Type::int(element.bits())),
            element => Type::int(element.bits()),
        }
    }

    /// The address space of memory.
    pub fn space(self) -> Space {
        assert!(self.is_memory(), "{self} is not memory");
        let name = Attr::from_raw(ffi!(mlirMemRefTypeGetMemorySpace(self.0))).and_then(Attr::as_str);
        let spaces = [Space::Constant, Space::Threadgroup, Space::Thread];
        spaces.into_iter().find(|space| Some(space.name()) == name.as_deref()).unwrap_or(Space::Device)
    }

    /// The members of a tuple.
    pub fn members(self) -> Vec<Type> {
        assert!(self.is_tuple(), "{self} is not a tuple");
        (0..ffi!(mlirTupleTypeGetNumTypes(self.0))).map(|i| Type(ffi!(mlirTupleTypeGetType(self.0, i)))).collect()
    }

    /// The inputs and results of a function type.
    pub fn signature(self) -> (Vec<Type>, Vec<Type>) {
        assert!(ffi!(mlirTypeIsAFunction(self.0)), "{self} is not a function type");
        let inputs = 0..ffi!(mlirFunctionTypeGetNumInputs(self.0));
        let results = 0..ffi!(mlirFunctionTypeGetNumResults(self.0));
        (
            inputs.map(|i| Type(ffi!(mlirFunctionTypeGetInput(self.0, i)))).collect(),
            results.map(|i| Type(ffi!(mlirFunctionTypeGetResult(self.0, i)))).collect(),
        )
    }
}
