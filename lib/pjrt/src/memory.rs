//! `PJRT_Memory`.

use std::ffi::c_int;

use crate::abi::{List, Out};
use crate::client::Client;
use crate::device::Device;

/// The places where JAX can ask for an array to be. With unified memory they are one place, so a kind is only a label
/// that a buffer carries: programs that offload to the host run unchanged, and their moves cost nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Device,
    PinnedHost,
    UnpinnedHost,
}

impl Kind {
    pub const ALL: [Kind; 3] = [Kind::Device, Kind::PinnedHost, Kind::UnpinnedHost];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Device => "device",
            Kind::PinnedHost => "pinned_host",
            Kind::UnpinnedHost => "unpinned_host",
        }
    }

    pub fn named(name: &str) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

#[repr(C)]
pub struct Memory {
    /// Clients read the first word of a memory as a table of functions. Null sends them to the API's own.
    vtable: usize,
    pub client: &'static Client,
    kind: Kind,
    /// Unique among the memories of all processes.
    id: usize,
    short_name: String,
    long_name: String,
}

impl Memory {
    pub fn new(client: &'static Client, kind: Kind) -> Memory {
        let device = client.cluster.own_index;
        let id = device * Kind::ALL.len() + kind as usize;
        let (short_name, long_name) = (format!("metalx:{device}:{}", kind.name()), format!("MetalxMemory(id={id})"));
        Memory { vtable: 0, client, kind, id, short_name, long_name }
    }
}

functions! {
    fn Memory_Id(memory: &'static Memory, id: Out<c_int>) {
        id.set(memory.id as c_int);
    }

    fn Memory_Kind(memory: &'static Memory, kind: Out<List<u8>>) {
        kind.lend(memory.kind.name());
    }

    fn Memory_Kind_Id(memory: &'static Memory, id: Out<c_int>) {
        id.set(memory.kind as c_int);
    }

    fn Memory_DebugString(memory: &'static Memory, text: Out<List<u8>>) {
        text.lend(&memory.short_name);
    }

    fn Memory_ToString(memory: &'static Memory, text: Out<List<u8>>) {
        text.lend(&memory.long_name);
    }

    fn Memory_AddressableByDevices(memory: &'static Memory, devices: Out<List<Box<Device>>>) {
        devices.lend(memory.client.local_devices());
    }
}
