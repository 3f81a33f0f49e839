//! A serialized executable.
//!
//! Most are a compiled program's own file, which the command also runs. One that spans devices or uses host memory has
//! more to keep, and is [`MAGIC`] followed by an [`Envelope`].

use metalx_program::Program;
use prost::Message;

use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::memory::Kind;
use crate::options::Assignment;
use crate::placement::Placement;

const MAGIC: &[u8] = b"metalx executable\0";

#[derive(Message)]
struct Envelope {
    #[prost(bytes, tag = 1)]
    program: Vec<u8>,
    /// Empty for a program of one device, which runs in whichever process loads it.
    #[prost(int64, repeated, tag = 2)]
    devices: Vec<i64>,
    #[prost(string, repeated, tag = 3)]
    argument_memories: Vec<String>,
    #[prost(string, repeated, tag = 4)]
    result_memories: Vec<String>,
}

pub fn write(program: &Program, assignment: &Assignment, placement: &Placement) -> Vec<u8> {
    let devices = if assignment.devices.len() == 1 { &[] } else { &assignment.devices[..] };
    if devices.is_empty() && *placement == Placement::on_device(program) {
        return program.to_bytes();
    }
    let names = |kinds: &[Kind]| kinds.iter().map(|kind| kind.name().to_owned()).collect();
    let envelope = Envelope {
        program: program.to_bytes(),
        devices: devices.iter().map(|&device| device as i64).collect(),
        argument_memories: names(&placement.arguments),
        result_memories: names(&placement.results),
    };
    [MAGIC, &envelope.encode_to_vec()].concat()
}

pub fn read(cluster: &Cluster, bytes: &[u8]) -> Result<(Program, Assignment, Placement)> {
    let own_device = Assignment::by_default(cluster, 1, 1)?;
    let Some(envelope) = bytes.strip_prefix(MAGIC) else {
        let program = Program::from_bytes(bytes).map_err(Error::invalid)?;
        let placement = Placement::on_device(&program);
        return Ok((program, own_device, placement));
    };
    let damaged = || Error::invalid("the serialized executable is damaged or truncated");
    let envelope = Envelope::decode(envelope).map_err(|_| damaged())?;
    let program = Program::from_bytes(&envelope.program).map_err(Error::invalid)?;
    let kinds = |names: &[String], count| {
        let kinds: Option<Vec<Kind>> = names.iter().map(|name| Kind::named(name)).collect();
        kinds.filter(|kinds| kinds.len() == count).ok_or_else(damaged)
    };
    let placement = Placement {
        arguments: kinds(&envelope.argument_memories, program.arguments.len())?,
        results: kinds(&envelope.result_memories, program.results.len())?,
    };
    let assignment = if envelope.devices.is_empty() { own_device } else { Assignment::of(cluster, &envelope.devices)? };
    Ok((program, assignment, placement))
}
