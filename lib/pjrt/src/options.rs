//! The options of a compilation, of which only the devices matter. The others are XLA's own.

use prost::Message;

use crate::cluster::Cluster;
use crate::error::{Error, Result};

/// The fields that we read of XLA's `CompileOptionsProto`.
#[derive(Message)]
struct CompileOptions {
    #[prost(message, required, tag = 3)]
    build: BuildOptions,
}

/// `ExecutableBuildOptionsProto`. A count that is left out means 1.
#[derive(Message)]
struct BuildOptions {
    #[prost(int64, tag = 4)]
    replicas: i64,
    #[prost(int64, tag = 5)]
    partitions: i64,
    #[prost(message, optional, tag = 9)]
    assignment: Option<DeviceAssignment>,
}

/// `DeviceAssignmentProto`.
#[derive(Message)]
struct DeviceAssignment {
    #[prost(int32, tag = 1)]
    replica_count: i32,
    #[prost(int32, tag = 2)]
    partition_count: i32,
    #[prost(message, repeated, tag = 3)]
    partitions: Vec<Partition>,
}

#[derive(Message)]
struct Partition {
    /// One for each replica.
    #[prost(int64, repeated, tag = 1)]
    devices: Vec<i64>,
}

/// The devices that run a program. Each runs the same one, on its own part of the data.
pub struct Assignment {
    /// The device of each partition.
    pub devices: Vec<usize>,
}

impl Assignment {
    /// What a serialized `CompileOptionsProto` asks for.
    pub fn from_options(cluster: &Cluster, options: &[u8]) -> Result<Assignment> {
        let options = CompileOptions::decode(options);
        let build = options.map_err(|_| Error::invalid("the compile options are not a protobuf"))?.build;
        let by_default = Assignment::by_default(cluster, build.replicas.max(1), build.partitions.max(1))?;
        let Some(chosen) = build.assignment else { return Ok(by_default) };
        let ids: Vec<i64> = chosen.partitions.into_iter().flat_map(|partition| partition.devices).collect();
        if ids.len() != by_default.devices.len() {
            let (given, wanted) = (ids.len(), by_default.devices.len());
            return Err(Error::invalid(format!("the compile options assign {given} devices to {wanted} partitions")));
        }
        Assignment::of(cluster, &ids)
    }

    pub fn of(cluster: &Cluster, ids: &[i64]) -> Result<Assignment> {
        Ok(Assignment { devices: ids.iter().map(|&id| cluster.check_device(id)).collect::<Result<_>>()? })
    }

    /// This process's device for one partition, and otherwise the first devices in order.
    pub fn by_default(cluster: &Cluster, replicas: i64, partitions: i64) -> Result<Assignment> {
        if replicas != 1 || !(1..=cluster.size() as i64).contains(&partitions) {
            let (has, asked) = (cluster.describe_size(), format!("{replicas} replicas of {partitions} partitions"));
            return Err(Error::invalid(format!("metalx runs one replica on {has}, and was asked for {asked}")));
        }
        let devices = if partitions == 1 { vec![cluster.own_index] } else { (0..partitions as usize).collect() };
        Ok(Assignment { devices })
    }

    /// The partition that this process runs, if any.
    pub fn own_partition(&self, cluster: &Cluster) -> Option<usize> {
        self.devices.iter().position(|&device| device == cluster.own_index)
    }

    /// A serialized `DeviceAssignmentProto`.
    pub fn to_proto(&self) -> Vec<u8> {
        let partitions = self.devices.iter().map(|&device| Partition { devices: vec![device as i64] }).collect();
        DeviceAssignment { replica_count: 1, partition_count: self.devices.len() as i32, partitions }.encode_to_vec()
    }
}
