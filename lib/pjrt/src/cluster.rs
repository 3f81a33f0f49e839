//! The processes that run one job together, each with one device.
//!
//! The client's own runtime starts them and watches them. The plugin only learns how many there are, which one this is,
//! and what the others' devices are called. No data moves between processes here: see [`crate::python`].

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;

use metalx_runtime::DeviceInfo;

use crate::abi::named::NamedValue;
use crate::abi::{self, Header, List};
use crate::error::{Code, Error, Result};

/// How long to wait for another process to open its device: as long as JAX's CPU back end waits for its own devices.
const JOIN_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// The most processes. It is far above any real job, and keeps a wrong option from exhausting memory.
const MAX_PROCESSES: i64 = 1 << 16;

pub struct Cluster {
    pub own_index: usize,
    /// The device of each process.
    pub members: Vec<Member>,
}

#[derive(Clone)]
pub struct Member {
    /// `metal`, `cuda` or `cpu`.
    pub kind: String,
    /// The hardware's own name.
    pub name: String,
}

impl Cluster {
    /// Reads the options of `PJRT_Client_Create`, and with several processes waits until all have named their devices.
    pub fn join(options: &[NamedValue], store: &Store, own: &DeviceInfo) -> Result<Cluster> {
        let option = |name| options.iter().find_map(|option| option.as_integer_named(name));
        let (index, size) = (option("node_id").unwrap_or(0), option("num_nodes").unwrap_or(1));
        if size > MAX_PROCESSES || !(0..size).contains(&index) {
            let message = format!("node_id is {index} and num_nodes is {size}, which must be above it");
            return Err(Error::invalid(format!("{message} and at most {MAX_PROCESSES}")));
        }
        if size == 1 {
            return Ok(Cluster {
                own_index: 0,
                members: vec![Member { kind: own.kind.into(), name: own.name.clone() }],
            });
        }
        let key = |process| format!("metalx/device/{process}");
        store.put(&key(index), &format!("{} {}", own.kind, own.name))?;
        let member = |process| {
            let entry = store.get(&key(process))?;
            let (kind, name) = entry.split_once(' ').unwrap_or_default();
            Ok(Member { kind: kind.into(), name: name.into() })
        };
        Ok(Cluster { own_index: index as usize, members: (0..size).map(member).collect::<Result<_>>()? })
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// Refuses an id that no device has.
    pub fn check_device(&self, id: i64) -> Result<usize> {
        let missing = || Error::invalid(format!("metalx has {}, and none has id {id}", self.describe_size()));
        usize::try_from(id).ok().filter(|&id| id < self.size()).ok_or_else(missing)
    }

    pub fn describe_size(&self) -> String {
        if self.size() == 1 { "one device".into() } else { format!("{} devices", self.size()) }
    }
}

/// The key-value store that the client shares between its processes: four fields of `PJRT_Client_Create_Args`.
#[repr(C)]
pub struct Store {
    get: Option<extern "C" fn(&mut Get) -> Option<Box<Error>>>,
    get_context: *mut c_void,
    put: Option<extern "C" fn(&mut Put) -> Option<Box<Error>>>,
    put_context: *mut c_void,
}

/// `PJRT_CallbackError`: how a function of the client's makes one of our errors.
type MakeError = unsafe extern "C" fn(c_int, *const u8, usize) -> Box<Error>;

unsafe extern "C" fn make_error(_code: c_int, message: *const u8, length: usize) -> Box<Error> {
    // SAFETY: the API's contract.
    let cause = String::from_utf8_lossy(unsafe { abi::slice(message, length) });
    Box::new(Error::new(Code::Unavailable, format!("metalx cannot reach the other processes: {cause}")))
}

/// `PJRT_KeyValueGetCallback_Args`.
#[repr(C)]
struct Get {
    header: Header,
    key: List<u8>,
    timeout_ms: c_int,
    make_error: &'static MakeError,
    context: *mut c_void,
    value: *mut c_char,
    value_length: usize,
    delete_value: MaybeUninit<extern "C" fn(*mut c_char)>,
}

/// `PJRT_KeyValuePutCallback_Args`.
#[repr(C)]
struct Put {
    header: Header,
    key: List<u8>,
    value: List<u8>,
    make_error: &'static MakeError,
    context: *mut c_void,
}

impl Store {
    fn missing() -> Error {
        Error::invalid("several processes need a key-value store, and the client gave none")
    }

    fn put(&self, key: &str, value: &str) -> Result<()> {
        let mut arguments = Put {
            header: Header::of::<Put>(),
            key: List::of(key),
            value: List::of(value),
            make_error: &(make_error as MakeError),
            context: self.put_context,
        };
        self.put.ok_or_else(Store::missing)?(&mut arguments).map_or(Ok(()), |error| Err(*error))
    }

    /// Waits until some process has put `key`.
    fn get(&self, key: &str) -> Result<String> {
        let mut arguments = Get {
            header: Header::of::<Get>(),
            key: List::of(key),
            timeout_ms: JOIN_TIMEOUT.as_millis() as c_int,
            make_error: &(make_error as MakeError),
            context: self.get_context,
            value: std::ptr::null_mut(),
            value_length: 0,
            delete_value: MaybeUninit::uninit(),
        };
        if let Some(error) = self.get.ok_or_else(Store::missing)?(&mut arguments) {
            return Err(*error);
        }
        // SAFETY: a call that succeeds fills in the value, its length and its deleter.
        unsafe {
            let value =
                String::from_utf8_lossy(abi::slice(arguments.value.cast(), arguments.value_length)).into_owned();
            arguments.delete_value.assume_init()(arguments.value);
            Ok(value)
        }
    }
}

functions! {
    // The states of the other processes. A collective finds out by itself that one has died, when its connection closes.
    // Like the next two, this must not refuse: XLA's client would abort the process.
    fn Client_UpdateGlobalProcessInfo() {}

    // Such an event shows a profiler what a launch waits for. Null says that we keep none.
    fn Device_CreateAsyncTrackingEvent(_device: *const c_void, _description: List<u8>, event: *const c_void) {
        *event = std::ptr::null();
    }

    fn AsyncTrackingEvent_Destroy() {}
}
