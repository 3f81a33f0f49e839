//! Callbacks into Python, collectives, and Ctrl-C.
//!
//! The interpreter's functions are looked up when the Python package attaches itself, so the same library loads in a
//! process without Python. All of them are in the stable ABI of Python 3.12.

use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null, null_mut};
use std::sync::OnceLock;

use libloading::os::unix::Library;
use metalx_program::Call;

use crate::abi;

/// A `PyObject*`.
type Object = *mut c_void;

/// A `Py_buffer`: the bytes of an object, on loan.
#[repr(C)]
struct View {
    start: *const u8,
    owner: Object,
    length: isize,
    layout: [usize; 7],
}

/// The target of the custom calls to a user's function.
const CALLBACK: &str = "metalx.host.python";
/// The target of the custom calls that the package hands to the collectives of JAX's CPU back end.
const COLLECTIVE: &str = "metalx.host.collective";

macro_rules! interpreter {
    ($($name:ident: fn $parameters:tt $(-> $result:ty)?,)*) => {
        #[allow(non_snake_case)]
        struct Interpreter {
            $($name: unsafe extern "C" fn $parameters $(-> $result)?,)*
        }

        impl Interpreter {
            fn find() -> Option<Interpreter> {
                let process = Library::this();
                // SAFETY: the signatures are those of Python's stable ABI, and the process keeps its interpreter.
                unsafe { Some(Interpreter { $($name: *process.get(stringify!($name)).ok()?,)* }) }
            }
        }
    };
}

interpreter! {
    PyGILState_Ensure: fn() -> c_int,
    PyGILState_Release: fn(c_int),
    PyThread_get_thread_ident: fn() -> c_ulong,
    PyErr_CheckSignals: fn() -> c_int,
    PyErr_GetRaisedException: fn() -> Object,
    PyErr_SetRaisedException: fn(Object),
    Py_AddPendingCall: fn(extern "C" fn(Object) -> c_int, Object) -> c_int,
    Py_IncRef: fn(Object),
    Py_DecRef: fn(Object),
    PyTuple_New: fn(isize) -> Object,
    PyTuple_SetItem: fn(Object, isize, Object) -> c_int,
    PyTuple_Size: fn(Object) -> isize,
    PyTuple_GetItem: fn(Object, isize) -> Object,
    PyBytes_FromStringAndSize: fn(*const c_char, isize) -> Object,
    PyBytes_AsString: fn(Object) -> *mut c_char,
    PyObject_GetBuffer: fn(Object, *mut View, c_int) -> c_int,
    PyBuffer_Release: fn(*mut View),
    PyObject_CallObject: fn(Object, Object) -> Object,
}

pub struct Python {
    api: Interpreter,
    handler: NonNull<c_void>,
    main_thread: c_ulong,
}

// SAFETY: the handler is only used with the interpreter's lock held.
unsafe impl Send for Python {}
// SAFETY: as above.
unsafe impl Sync for Python {}

static PYTHON: OnceLock<Python> = OnceLock::new();

/// Why a callback gave no results.
pub enum Failure {
    Message(String),
    /// An exception such as `KeyboardInterrupt` is waiting to be raised.
    Interrupted,
}

pub fn attached() -> Option<&'static Python> {
    PYTHON.get()
}

/// Lets programs call into the Python that runs this process, and returns whether that worked.
///
/// `handler(target, config, *operands)` returns `(error, *results)`. The arguments are `bytes`, what it returns are
/// contiguous buffers, and `error` is empty on success. A collective has one operand and one result, which hold the
/// call's own end to end.
///
/// # Safety
/// `handler` is such a Python function, and the caller holds the interpreter's lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn metalx_attach_python(handler: *mut c_void, main_thread: c_ulong) -> bool {
    let Some((api, handler)) = Interpreter::find().zip(NonNull::new(handler)) else { return false };
    // SAFETY: the caller's promise.
    unsafe { (api.Py_IncRef)(handler.as_ptr()) };
    PYTHON.set(Python { api, handler, main_thread }).is_ok()
}

impl Python {
    /// Runs Python's signal handlers, and returns whether one raised an exception.
    pub fn is_interrupted(&self) -> bool {
        // SAFETY: the first call needs no lock, and the others have it.
        unsafe {
            (self.api.PyThread_get_thread_ident)() == self.main_thread
                && self.locked(|| (self.api.PyErr_CheckSignals)() != 0 && self.postpone_exception())
        }
    }

    /// Answers a program's call to the host.
    pub fn call(&self, call: &Call, operands: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Failure> {
        let operands: Vec<&[u8]> = operands.iter().map(Vec::as_slice).collect();
        let names = [[call.target.as_bytes()], [call.config.as_bytes()]];
        // Each argument is given as the pieces to join, so that a bucket of sums is copied only once.
        let mut arguments: Vec<&[&[u8]]> = names.iter().map(|name| &name[..]).collect();
        match call.target.as_str() {
            CALLBACK => arguments.extend(operands.chunks(1)),
            COLLECTIVE => arguments.push(&operands),
            _ => return Err(Failure::Message("the PJRT plugin has no handler for this call to the host".into())),
        }
        let read = |reply: &[&[u8]]| match *reply {
            [error, ..] if !error.is_empty() => Err(Failure::Message(String::from_utf8_lossy(error).into_owned())),
            [_, mut joined] if call.target == COLLECTIVE => {
                let lengths = call.results.iter().map(|result| result.ty.bytes() as usize);
                Ok(lengths.map_while(|length| joined.split_off(..length)).map(<[u8]>::to_vec).collect())
            }
            _ => Ok(reply.iter().skip(1).map(|result| result.to_vec()).collect()),
        };
        // SAFETY: the lock is held.
        self.locked(|| unsafe { self.call_handler(&arguments, read) })?
    }

    fn locked<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: any thread may take the lock, and gives it back with the state that it got.
        unsafe {
            let state = (self.api.PyGILState_Ensure)();
            let result = work();
            (self.api.PyGILState_Release)(state);
            result
        }
    }

    /// Calls the handler, and shows `read` the buffers that it returns.
    ///
    /// # Safety
    /// The lock is held.
    unsafe fn call_handler<T>(&self, arguments: &[&[&[u8]]], read: impl FnOnce(&[&[u8]]) -> T) -> Result<T, Failure> {
        /// `PyBUF_SIMPLE`: contiguous bytes, with no shape.
        const PLAIN_BYTES: c_int = 0;
        let api = &self.api;
        // SAFETY: each object is checked for null and released once, as is each view. The handler returns a tuple.
        unsafe {
            let tuple = (api.PyTuple_New)(arguments.len() as isize);
            let filled = !tuple.is_null()
                && arguments.iter().zip(0..).all(|(pieces, position)| {
                    let bytes = self.join(pieces);
                    !bytes.is_null() && (api.PyTuple_SetItem)(tuple, position, bytes) == 0
                });
            let reply = if filled { (api.PyObject_CallObject)(self.handler.as_ptr(), tuple) } else { null_mut() };
            (api.Py_DecRef)(tuple);
            let count = if reply.is_null() { 0 } else { (api.PyTuple_Size)(reply) };
            let borrow = |position| {
                let mut view = MaybeUninit::uninit();
                let status =
                    (api.PyObject_GetBuffer)((api.PyTuple_GetItem)(reply, position), view.as_mut_ptr(), PLAIN_BYTES);
                (status == 0).then(|| view.assume_init())
            };
            let mut views: Vec<View> = (0..count).map_while(borrow).collect();
            let outcome = if !reply.is_null() && views.len() as isize == count {
                Ok(read(&views.iter().map(|view| abi::slice(view.start, view.length as usize)).collect::<Vec<_>>()))
            } else if self.postpone_exception() {
                Err(Failure::Interrupted)
            } else {
                Err(Failure::Message("Python gave up".into()))
            };
            views.iter_mut().for_each(|view| (api.PyBuffer_Release)(view));
            (api.Py_DecRef)(reply);
            outcome
        }
    }

    /// A new `bytes` that holds `pieces` end to end, or null with an exception set.
    ///
    /// # Safety
    /// The lock is held.
    unsafe fn join(&self, pieces: &[&[u8]]) -> Object {
        let length: usize = pieces.iter().map(|piece| piece.len()).sum();
        // SAFETY: an object that is made from null has `length` bytes, which its maker may fill.
        unsafe {
            let bytes = (self.api.PyBytes_FromStringAndSize)(null(), length as isize);
            if !bytes.is_null() {
                let mut next = (self.api.PyBytes_AsString)(bytes).cast::<u8>();
                for piece in pieces {
                    next.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                    next = next.add(piece.len());
                }
            }
            bytes
        }
    }

    /// Takes the exception that is set, to raise it once the client has returned to Python: PJRT cannot carry it.
    /// Only the main thread can do that; on another the exception is dropped, and this returns false.
    ///
    /// # Safety
    /// The lock is held, and an exception is set.
    unsafe fn postpone_exception(&self) -> bool {
        extern "C" fn raise(exception: Object) -> c_int {
            let Some(python) = attached() else { return 0 };
            // SAFETY: Python makes pending calls with its lock held, and this one owns the exception.
            unsafe { (python.api.PyErr_SetRaisedException)(exception) };
            -1
        }
        // SAFETY: the caller's promise. The exception goes to `raise` or is released.
        unsafe {
            let exception = (self.api.PyErr_GetRaisedException)();
            let postponed = (self.api.PyThread_get_thread_ident)() == self.main_thread
                && (self.api.Py_AddPendingCall)(raise, exception) == 0;
            if !postponed {
                (self.api.Py_DecRef)(exception);
            }
            postponed
        }
    }
}
