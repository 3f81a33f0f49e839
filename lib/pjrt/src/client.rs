//! `PJRT_Client`, and the plugin's own attributes.

use std::ffi::c_int;
use std::sync::OnceLock;

use metalx_compiler::{NEWEST_STABLEHLO_VERSION as NEWEST, Target};
use metalx_runtime::Runtime;

use crate::abi::named::NamedValue;
use crate::abi::{List, Out};
use crate::cluster::{Cluster, Store};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{Kind, Memory};
use crate::options::Assignment;
use crate::waiter::Waiter;

/// One open device, and what this process knows of the devices of other processes.
///
/// The API requires a client to outlive all that was made from it, which is why those hold a `&'static Client`.
pub struct Client {
    pub waiter: Waiter,
    pub runtime: Runtime,
    /// The device's own target. It is read once, so that programs agree with the `version` under which they are cached.
    pub target: Target,
    pub cluster: Cluster,
    version: String,
    // These refer to the client, so they are made once it has its address. The API wants arrays of pointers.
    devices: OnceLock<Box<[Box<Device>]>>,
    memories: OnceLock<[Box<Memory>; Kind::ALL.len()]>,
}

impl Client {
    fn open(options: &[NamedValue], store: &Store) -> Result<Client> {
        let runtime = Runtime::open_default()?;
        let info = runtime.info();
        let target = Target::for_device(info.kind, &info.name);
        *crate::inspect::TARGET.lock() = Some(target.clone());
        Ok(Client {
            waiter: Waiter::start()?,
            version: platform_version(&target),
            target,
            cluster: Cluster::join(options, store, info)?,
            runtime,
            devices: OnceLock::new(),
            memories: OnceLock::new(),
        })
    }

    /// The device of each process, by its id, which is also the index of its process.
    pub fn devices(&'static self) -> &'static [Box<Device>] {
        self.devices.get_or_init(|| (0..self.cluster.size()).map(|id| Box::new(Device::new(self, id))).collect())
    }

    /// This process's device, as a list of one.
    pub fn local_devices(&'static self) -> &'static [Box<Device>] {
        std::slice::from_ref(&self.devices()[self.cluster.own_index])
    }

    /// The memories of this process's device.
    pub fn memories(&'static self) -> &'static [Box<Memory>] {
        self.memories.get_or_init(|| Kind::ALL.map(|kind| Box::new(Memory::new(self, kind))))
    }

    pub fn memory(&'static self, kind: Kind) -> &'static Memory {
        &self.memories()[kind as usize]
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

/// A client writes its programs in the older of its own StableHLO version and the current one here.
static ATTRIBUTES: [NamedValue; 2] = [
    NamedValue::integers("stablehlo_current_version", &[NEWEST[0] as i64, NEWEST[1] as i64, NEWEST[2] as i64]),
    NamedValue::integers("stablehlo_minimum_version", &[0, 9, 0]),
];

functions! {
    fn Plugin_Initialize() {}

    fn Plugin_Attributes(attributes: Out<List<NamedValue>>) {
        attributes.lend(&ATTRIBUTES);
    }

    fn Client_Create(options: List<NamedValue>, store: Store, client: Out<Box<Client>>) {
        client.give(Client::open(options.get(), store)?);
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

    fn Client_ProcessIndex(client: &'static Client, index: Out<c_int>) {
        index.set(client.cluster.own_index as c_int);
    }

    fn Client_Devices(client: &'static Client, devices: Out<List<Box<Device>>>) {
        devices.lend(client.devices());
    }

    fn Client_AddressableDevices(client: &'static Client, devices: Out<List<Box<Device>>>) {
        devices.lend(client.local_devices());
    }

    fn Client_AddressableMemories(client: &'static Client, memories: Out<List<Box<Memory>>>) {
        memories.lend(client.memories());
    }

    fn Client_LookupDevice(client: &'static Client, id: c_int, device: Out<&'static Device>) {
        device.set(&client.devices()[client.cluster.check_device((*id).into())?]);
    }

    fn Client_LookupAddressableDevice(client: &'static Client, hardware_id: c_int, device: Out<&'static Device>) {
        if *hardware_id != 0 {
            return Err(Error::invalid(format!("a process has one device, with hardware id 0, not {hardware_id}")));
        }
        device.set(&client.local_devices()[0]);
    }

    fn Client_DefaultDeviceAssignment(
        client: &'static Client,
        replicas: c_int,
        partitions: c_int,
        room: usize,
        ids: *mut c_int,
    ) {
        let assignment = Assignment::by_default(&client.cluster, (*replicas).into(), (*partitions).into())?;
        if *room < assignment.devices.len() {
            return Err(Error::invalid("there is no room for the device assignment"));
        }
        for (position, &device) in assignment.devices.iter().enumerate() {
            // SAFETY: the caller's array has `room` elements.
            unsafe { ids.add(position).write(device as c_int) };
        }
    }
}
