//! `PJRT_Device` and `PJRT_DeviceDescription`, which are one type here.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use crate::abi::named::NamedValue;
use crate::abi::{List, Out};
use crate::client::Client;
use crate::error::{Error, Result};
use crate::memory::{Kind, Memory};

/// The device of this process or of another.
pub struct Device {
    client: &'static Client,
    /// Also the index of its process.
    id: usize,
    short_name: String,
    long_name: String,
}

impl Device {
    pub fn new(client: &'static Client, id: usize) -> Device {
        let long_name = format!("MetalxDevice(id={id}, {})", client.cluster.members[id].kind);
        Device { client, id, short_name: format!("metalx:{id}"), long_name }
    }

    fn is_local(&self) -> bool {
        self.id == self.client.cluster.own_index
    }

    /// The client that drives this device, unless another process does.
    fn local_client(&self) -> Result<&'static Client> {
        let foreign = || Error::invalid(format!("{} belongs to another process", self.short_name));
        self.is_local().then_some(self.client).ok_or_else(foreign)
    }

    pub fn default_memory(&self) -> Result<&'static Memory> {
        Ok(self.local_client()?.memory(Kind::Device))
    }
}

/// A figure that a device need not report.
#[repr(C)]
struct Figure {
    value: u64,
    is_set: bool,
}

functions! {
    fn Device_GetDescription(device: &'static Device, description: Out<&'static Device>) {
        description.set(device);
    }

    fn Device_IsAddressable(device: &'static Device, is_addressable: Out<bool>) {
        is_addressable.set(device.is_local());
    }

    fn Device_LocalHardwareId(device: &'static Device, id: Out<c_int>) {
        id.set(if device.is_local() { 0 } else { -1 });
    }

    fn Device_AddressableMemories(device: &'static Device, memories: Out<List<Box<Memory>>>) {
        memories.lend(if device.is_local() { device.client.memories() } else { &[] });
    }

    fn Device_DefaultMemory(device: &'static Device, memory: Out<&'static Memory>) {
        memory.set(device.default_memory()?);
    }

    fn Device_GetAttributes(
        _device: &'static Device,
        attributes: Out<List<NamedValue>>,
        owner: Out<*mut c_void>,
        deleter: Out<extern "C" fn(*mut c_void)>,
    ) {
        extern "C" fn nothing(_: *mut c_void) {}
        attributes.lend(&[]);
        owner.set(std::ptr::null_mut());
        deleter.set(nothing);
    }

    fn Device_MemoryStats(
        device: &'static Device,
        bytes_in_use: Out<u64>,
        peak_bytes_in_use: Out<Figure>,
        allocations: Out<Figure>,
        largest_allocation: Out<Figure>,
        bytes_limit: Out<Figure>,
        reservations: Out<[Figure; 4]>,
        pool_bytes: Out<Figure>;
        unreported
    ) {
        let stats = device.local_client()?.runtime.memory_stats();
        let figure = |value| Figure { value, is_set: true };
        bytes_in_use.set(stats.bytes_in_use);
        peak_bytes_in_use.set(figure(stats.peak_bytes_in_use));
        allocations.set(figure(stats.allocations));
        largest_allocation.set(figure(stats.largest_allocation));
        bytes_limit.set(figure(stats.bytes_limit));
        reservations.set([const { Figure { value: 0, is_set: false } }; 4]);
        pool_bytes.set(figure(stats.bytes_in_use + stats.bytes_idle));
        unreported.fill(MaybeUninit::new(0));
    }

    fn DeviceDescription_Id(device: &'static Device, id: Out<c_int>) {
        id.set(device.id as c_int);
    }

    fn DeviceDescription_ProcessIndex(device: &'static Device, index: Out<c_int>) {
        index.set(device.id as c_int);
    }

    fn DeviceDescription_Attributes(_device: &'static Device, count: Out<usize>, attributes: Out<*const c_void>) {
        count.set(0);
        attributes.set(std::ptr::null());
    }

    fn DeviceDescription_Kind(device: &'static Device, kind: Out<List<u8>>) {
        kind.lend(&device.client.cluster.members[device.id].name);
    }

    fn DeviceDescription_DebugString(device: &'static Device, text: Out<List<u8>>) {
        text.lend(&device.short_name);
    }

    fn DeviceDescription_ToString(device: &'static Device, text: Out<List<u8>>) {
        text.lend(&device.long_name);
    }
}
