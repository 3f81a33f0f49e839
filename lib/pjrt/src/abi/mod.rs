//! The PJRT C API, version 0.114, in types that make the functions safe to write.
//!
//! Every function takes one pointer to a struct of its inputs and outputs. [`functions!`] declares that struct as a
//! parameter list, in the header's order. A non-null pointer is a reference, a pointer with a length is a [`List`], an
//! output is an [`Out`], and an object that changes hands is an `Option<Box<_>>`. That the caller's struct meets these
//! types is the API's contract, and is assumed in one place, [`enter`].

pub mod named;
pub mod table;
pub mod values;

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Code, Error, Result};

/// A function of the API. The two that return nothing in C always return null here.
pub type Function = unsafe extern "C" fn(*mut c_void) -> Option<Box<Error>>;

/// The start of every struct.
#[repr(C)]
pub struct Header {
    struct_size: usize,
    /// The address of a chain of extensions, of which we read none.
    extension_start: usize,
}

impl Header {
    /// The header of a `T` that we hand out.
    pub const fn of<T>() -> Header {
        Header { struct_size: size_of::<T>(), extension_start: 0 }
    }
}

/// A field that the function fills in.
#[repr(transparent)]
pub struct Out<T>(MaybeUninit<T>);

impl<T> Out<T> {
    pub fn set(&mut self, value: T) {
        self.0.write(value);
    }
}

impl<T> Out<Box<T>> {
    /// Hands an object to the caller, who destroys it through the API.
    pub fn give(&mut self, object: T) {
        self.set(Box::new(object));
    }
}

impl<T> Out<List<T>> {
    /// Lends `items`, which must live as long as the object that was asked for them.
    pub fn lend(&mut self, items: &(impl AsRef<[T]> + ?Sized)) {
        self.set(List { start: items.as_ref().as_ptr(), length: items.as_ref().len() });
    }
}

/// A pointer followed by a count. Only those that the caller made, and static ones, are ever read.
#[repr(C)]
pub struct List<T> {
    start: *const T,
    length: usize,
}

impl List<u8> {
    /// Text to show to the caller, who must be done with it before it goes away.
    pub const fn of(text: &str) -> List<u8> {
        List { start: text.as_ptr(), length: text.len() }
    }
}

impl<T> List<T> {
    pub fn get(&self) -> &[T] {
        // SAFETY: a list that can be named, outside an `Out`, is the caller's and is valid during the call.
        unsafe { slice(self.start, self.length) }
    }
}

/// A C array, which may be null if it is empty.
///
/// # Safety
/// Unless `length` is zero, `start` points to that many values that live for `'a`.
pub unsafe fn slice<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}

/// Bytes that the caller keeps until it calls the deleter.
#[repr(C)]
pub struct OwnedBytes {
    bytes: List<u8>,
    #[expect(clippy::box_collection, reason = "C holds it as one pointer")]
    owner: Box<Vec<u8>>,
    deleter: extern "C" fn(Box<Vec<u8>>),
}

impl From<Vec<u8>> for OwnedBytes {
    fn from(bytes: Vec<u8>) -> OwnedBytes {
        extern "C" fn delete<T>(_: Box<T>) {}
        OwnedBytes {
            bytes: List { start: bytes.as_ptr(), length: bytes.len() },
            owner: Box::new(bytes),
            deleter: delete,
        }
    }
}

/// Runs `body` on the caller's struct, of which it knows the first `known` bytes, and on the bytes past those.
///
/// # Safety
/// `pointer` is a struct that starts with a [`Header`], and whose input fields are valid values of those in `A`.
pub unsafe fn enter<A>(
    name: &str,
    pointer: *mut c_void,
    known: usize,
    body: impl FnOnce(&mut A, &mut [MaybeUninit<u8>]) -> Result<()>,
) -> Option<Box<Error>> {
    let call = || {
        // SAFETY: the caller's promise.
        let size = unsafe { pointer.cast::<Header>().as_ref() }.map_or(0, |header| header.struct_size);
        if size < known {
            return Err(Error::invalid(format!("PJRT_{name} needs {known} bytes of arguments, and was given {size}")));
        }
        // SAFETY: the struct has `size` bytes and is padded to its alignment, as `A` is; the parts do not overlap.
        let (arguments, rest) = unsafe {
            let rest = pointer.cast::<MaybeUninit<u8>>().add(size_of::<A>());
            (&mut *pointer.cast(), std::slice::from_raw_parts_mut(rest, size.saturating_sub(size_of::<A>())))
        };
        body(arguments, rest)
    };
    let panicked =
        |_| Err(Error::new(Code::Internal, format!("PJRT_{name} failed, which is a bug in metalx to report")));
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(panicked).err().map(Box::new)
}

/// Defines `FUNCTIONS`, a module's part of the table. Each body gets its fields by `&mut` and may use `?`. Fields that a
/// function ignores may be left off the end; a name after `;` is bound to their bytes.
macro_rules! functions {
    ($(fn $name:ident($($field:ident: $ty:ty),* $(,)? $(; $rest:ident)?) $body:block)*) => {
        pub const FUNCTIONS: &[(&str, $crate::abi::Function)] = &[$((stringify!($name), {
            #[repr(C)]
            struct Arguments {
                header: $crate::abi::Header,
                $($field: $ty,)*
            }

            #[allow(unreachable_code, reason = "a body may always fail")]
            fn body(arguments: &mut Arguments, _rest: &mut [std::mem::MaybeUninit<u8>]) -> $crate::error::Result<()> {
                let Arguments { $($field,)* .. } = arguments;
                $(let $rest = _rest;)?
                $body
                Ok(())
            }

            unsafe extern "C" fn entry(pointer: *mut std::ffi::c_void) -> Option<Box<$crate::error::Error>> {
                let known = size_of::<$crate::abi::Header>()
                    $(.max(std::mem::offset_of!(Arguments, $field) + size_of::<$ty>()))*;
                // SAFETY: the API's contract.
                unsafe { $crate::abi::enter(stringify!($name), pointer, known, body) }
            }
            entry
        })),*];
    };
}
