//! `PJRT_Client`, and the plugin's own attributes.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use metalx_compiler::{NEWEST_STABLEHLO_VERSION as NEWEST, Target};
use metalx_runtime::Runtime;

use crate::abi::values::NamedIntegers;
use crate::abi::{List, Out};
use crate::error::{Error, Result};
use crate::waiter::Waiter;

/// One open device. There is one of each, so this also serves as the `PJRT_Device`, its description and its memory.
///
/// The API requires a client to outlive all that was made from it, which is why those hold a `&'static Client`.
#[repr(C)]
pub struct Client {
    /// Clients read the first word of a memory as a table of functions. Null sends them to the API's own.
    vtable: usize,
    pub waiter: Waiter,
    pub runtime: Runtime,
    /// The device's own target. It is read once, so that programs agree with the `version` under which they are cached.
    pub target: Target,
    pub description: String,
    version: String,
    /// What the lists of devices and of memories point to.
    itself: OnceLock<[&'static Client; 1]>,
}

impl Client {
    fn open() -> Result<Client> {
        let runtime = Runtime::open_default()?;
        let info = runtime.info();
        let target = Target::for_device(info.kind, &info.name);
        Ok(Client {
            vtable: 0,
            waiter: Waiter::start()?,
            description: format!("MetalxDevice(id=0, {})", info.kind),
            version: platform_version(&target),
            target,
            runtime,
            itself: OnceLock::new(),
        })
    }

    /// The list of the client's devices, or of its memories.
    pub fn as_list(&'static self) -> &'static [&'static Client] {
        self.itself.get_or_init(|| [self])
    }

    fn device(&'static self, id: c_int) -> Result<&'static Client> {
        if id == 0 { Ok(self) } else { Err(Error::invalid(format!("metalx has one device, with id 0, not {id}"))) }
    }
}

/// It keys JAX's compilation cache, beside the device's name, so it has all else that decides what a module compiles
/// to. It leaves out the kind of device, where a "cuda" would pass for XLA's.
fn platform_version(device_target: &Target) -> String {
    let build = concat!("metalx ", env!("CARGO_PKG_VERSION"), " (build ", env!("METALX_BUILD"), ")");
    // If the environment's target is invalid, every compilation says so.
    let target = Target::from_environment().ok().flatten().unwrap_or_else(|| device_target.clone());
    match std::env::var("METALX_TILES") {
        Ok(tiles) if !tiles.is_empty() => format!("{build}, target {target}, tiles {tiles}"),
        _ => format!("{build}, target {target}"),
    }
}

pub fn require_one_device(replicas: i64, partitions: i64) -> Result<()> {
    if (replicas, partitions) != (1, 1) {
        let asked = format!("{replicas} replicas of {partitions} partitions");
        return Err(Error::invalid(format!("metalx runs on one device, and was asked for {asked}")));
    }
    Ok(())
}

/// A client writes its programs in the older of its own StableHLO version and the current one here.
static ATTRIBUTES: [NamedIntegers; 2] = [
    NamedIntegers::new("stablehlo_current_version", &[NEWEST[0] as i64, NEWEST[1] as i64, NEWEST[2] as i64]),
    NamedIntegers::new("stablehlo_minimum_version", &[0, 9, 0]),
];

functions! {
    fn Plugin_Initialize() {}

    fn Plugin_Attributes(attributes: Out<List<NamedIntegers>>) {
        attributes.lend(&ATTRIBUTES);
    }

    fn Client_Create(_options_and_store: [MaybeUninit<usize>; 6], client: Out<Box<Client>>) {
        client.give(Client::open()?);
    }

    fn Client_Destroy(client: Option<Box<Client>>) {
        *client = None;
    }

    fn Client_PlatformName(_client: &'static Client, name: Out<List<u8>>) {
        name.lend("metalx");
    }

    fn Client_PlatformVersion(client: &'static Client, version: Out<List<u8>>) {
        version.lend(&client.version);
    }

    fn Client_ProcessIndex(_client: &'static Client, index: Out<c_int>) {
        index.set(0);
    }

    fn Client_Devices(client: &'static Client, devices: Out<List<&'static Client>>) {
        devices.lend(client.as_list());
    }

    fn Client_AddressableDevices(client: &'static Client, devices: Out<List<&'static Client>>) {
        devices.lend(client.as_list());
    }

    fn Client_AddressableMemories(client: &'static Client, memories: Out<List<&'static Client>>) {
        memories.lend(client.as_list());
    }

    fn Client_LookupDevice(client: &'static Client, id: c_int, device: Out<&'static Client>) {
        device.set(client.device(*id)?);
    }

    fn Client_LookupAddressableDevice(client: &'static Client, id: c_int, device: Out<&'static Client>) {
        device.set(client.device(*id)?);
    }

    fn Client_DefaultDeviceAssignment(
        _client: &'static Client,
        replicas: c_int,
        partitions: c_int,
        room: usize,
        assignment: Option<&'static mut Out<c_int>>,
    ) {
        require_one_device((*replicas).into(), (*partitions).into())?;
        let assignment = assignment.as_mut().filter(|_| *room > 0);
        assignment.ok_or_else(|| Error::invalid("there is no room for the device assignment"))?.set(0);
    }
}
