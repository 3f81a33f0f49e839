//! Callbacks into Python, collectives, and Ctrl-C.
//!
//! The interpreter's functions are looked up when the Python package attaches itself, so the same library loads in a
//! process without Python. All of them are in the stable ABI of Python 3.12.

use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{NonNull, null};
use std::sync::OnceLock;

use libloading::os::unix::Library;
use metalx_runtime::Transfer;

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
/// How the targets start of those that the package answers with LAPACK or SciPy.
const LINEAR_ALGEBRA: &str = "metalx.host.linalg.";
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
    pub fn call(&self, transfer: &Transfer) -> Result<(), Failure> {
        let (target, count) = (transfer.call.target.as_str(), transfer.call.operands.len());
        // The operands that each argument of the handler holds.
        let groups: Vec<Range<usize>> = match target {
            _ if target == CALLBACK || target.starts_with(LINEAR_ALGEBRA) => {
                (0..count).map(|operand| operand..operand + 1).collect()
            }
            COLLECTIVE => std::iter::once(0..count).collect(),
            _ => return Err(Failure::Message("the PJRT plugin has no handler for this call to the host".into())),
        };
        // SAFETY: the lock is held.
        self.locked(|| unsafe {
            let names = [target, &transfer.call.config].map(|name| {
                self.bytes(name.len(), |data| {
                    data.copy_from_slice(name.as_bytes());
                    Ok(())
                })
            });
            let operands = groups.into_iter().map(|group| self.operands(transfer, group));
            let arguments: Vec<Owned> = names.into_iter().chain(operands).collect::<Result<_, _>>()?;
            self.call_handler(&arguments, |reply| write_results(transfer, reply))?.map_err(Failure::Message)
        })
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

    /// Takes over a new reference, which is null if Python raised an exception instead.
    ///
    /// # Safety
    /// The lock is held for as long as the result lives.
    unsafe fn own(&self, object: Object) -> Result<Owned<'_>, Failure> {
        // SAFETY: the caller's promise, and null means that an exception is set.
        if object.is_null() { Err(unsafe { self.failure() }) } else { Ok(Owned { object, api: &self.api }) }
    }

    /// # Safety
    /// The lock is held, and an exception is set.
    unsafe fn failure(&self) -> Failure {
        // SAFETY: the caller's promise.
        if unsafe { self.postpone_exception() } {
            Failure::Interrupted
        } else {
            Failure::Message("Python gave up".into())
        }
    }

    /// A new `bytes` of `length`, which `fill` writes.
    ///
    /// # Safety
    /// As for [`Python::own`].
    unsafe fn bytes(
        &self,
        length: usize,
        fill: impl FnOnce(&mut [u8]) -> metalx_runtime::Result<()>,
    ) -> Result<Owned<'_>, Failure> {
        // SAFETY: an object that is made from null has `length` bytes, which its maker may fill.
        unsafe {
            let bytes = self.own((self.api.PyBytes_FromStringAndSize)(null(), length as isize))?;
            let data = std::slice::from_raw_parts_mut((self.api.PyBytes_AsString)(bytes.object).cast(), length);
            fill(data).map_err(|error| Failure::Message(error.to_string()))?;
            Ok(bytes)
        }
    }

    /// Some operands of a call, end to end, straight from the device's memory.
    ///
    /// # Safety
    /// As for [`Python::own`].
    unsafe fn operands(&self, transfer: &Transfer, group: Range<usize>) -> Result<Owned<'_>, Failure> {
        let length_of = |operand: usize| transfer.call.operands[operand].ty.bytes() as usize;
        let fill = |mut rest: &mut [u8]| {
            for operand in group.clone() {
                transfer.read(operand, rest.split_off_mut(..length_of(operand)).expect("the lengths add up"))?;
            }
            Ok(())
        };
        // SAFETY: the caller's promise.
        unsafe { self.bytes(group.clone().map(length_of).sum(), fill) }
    }

    /// Calls the handler, and shows `read` the buffers that it returns.
    ///
    /// # Safety
    /// The lock is held.
    unsafe fn call_handler<T>(&self, arguments: &[Owned], read: impl FnOnce(&[&[u8]]) -> T) -> Result<T, Failure> {
        /// `PyBUF_SIMPLE`: contiguous bytes, with no shape.
        const PLAIN_BYTES: c_int = 0;
        let api = &self.api;
        // SAFETY: the tuple gets a reference of its own to each argument, the handler returns a tuple, and each view
        // is released once.
        unsafe {
            let tuple = self.own((api.PyTuple_New)(arguments.len() as isize))?;
            for (argument, position) in arguments.iter().zip(0..) {
                (api.Py_IncRef)(argument.object);
                (api.PyTuple_SetItem)(tuple.object, position, argument.object);
            }
            let reply = self.own((api.PyObject_CallObject)(self.handler.as_ptr(), tuple.object))?;
            let borrow = |position| {
                let (item, mut view) = ((api.PyTuple_GetItem)(reply.object, position), MaybeUninit::uninit());
                ((api.PyObject_GetBuffer)(item, view.as_mut_ptr(), PLAIN_BYTES) == 0).then(|| view.assume_init())
            };
            let count = (api.PyTuple_Size)(reply.object);
            let mut views: Vec<View> = (0..count).map_while(borrow).collect();
            let buffers: Vec<&[u8]> = views.iter().map(|view| abi::slice(view.start, view.length as usize)).collect();
            let outcome = if buffers.len() as isize == count { Ok(read(&buffers)) } else { Err(self.failure()) };
            views.iter_mut().for_each(|view| (api.PyBuffer_Release)(view));
            outcome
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

/// A reference to an object, which is held while the interpreter's lock is.
struct Owned<'a> {
    object: Object,
    api: &'a Interpreter,
}

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        // SAFETY: `Python::own` was promised the lock.
        unsafe { (self.api.Py_DecRef)(self.object) };
    }
}

/// Copies what the handler returned to the device, or gives its error.
fn write_results(transfer: &Transfer, reply: &[&[u8]]) -> Result<(), String> {
    let expected = &transfer.call.results;
    let results: Vec<&[u8]> = match *reply {
        [error, ..] if !error.is_empty() => return Err(String::from_utf8_lossy(error).into_owned()),
        [_, mut joined] if transfer.call.target == COLLECTIVE => {
            expected.iter().map_while(|result| joined.split_off(..result.ty.bytes() as usize)).collect()
        }
        _ => reply.iter().skip(1).copied().collect(),
    };
    if results.len() != expected.len() {
        return Err(format!("returned {} results instead of {}", results.len(), expected.len()));
    }
    results
        .iter()
        .enumerate()
        .try_for_each(|(position, data)| transfer.write(position, data))
        .map_err(|error| error.to_string())
}
