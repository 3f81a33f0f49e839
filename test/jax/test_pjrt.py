"""The plugin without JAX, through pypjrt, whose structs are generated from the C header and so check our own."""

import ctypes
import os

import numpy as np
import pypjrt
import pytest
from numpy.testing import assert_array_equal
from pypjrt._abi import pjrt_0_114 as abi
from pypjrt.errors import PjrtError

F32 = 11
PROGRAM = """
func.func @main(%x: tensor<3xf32> {tf.aliasing_output = 0 : i32}, %y: tensor<3xf32>) -> tensor<3xf32> {
  %z = stablehlo.multiply %x, %y : tensor<3xf32>
  return %z : tensor<3xf32>
}
"""


@pytest.fixture
def client():
    with pypjrt.Client.create(os.environ["METALX_PJRT_LIBRARY"]) as client:
        yield client


def upload(client, *values):
    with client.device() as device:
        return client.buffer_from_host(np.float32(values), F32, [len(values)], device)


def download(buffer):
    with buffer:
        return np.frombuffer(buffer.to_host(), np.float32)


def test_the_client_describes_itself(client):
    assert (client.platform_name, client.process_index, client.device_count) == ("metalx", 0, 1)
    with client.device() as device:
        assert (device.id, device.local_hardware_id, device.default_memory().kind) == (0, 0, "device")
        with upload(client, *range(64)):
            assert device.memory_stats()["bytes_in_use"] == 256


def test_text_compiles_and_runs(client):
    with client.compile(PROGRAM) as program, upload(client, 1, 2, 3) as x, upload(client, 4, 5, 6) as y:
        assert (program.num_outputs, program.output_types(), program.output_memory_kinds()) == (1, [F32], ["device"])
        assert_array_equal(download(*program(x, y, non_donatable=[0])), [4, 10, 18])
        assert not x.is_deleted
        with client.deserialize_executable(program.serialize()) as copy:
            assert_array_equal(download(*copy(x, y)), [4, 10, 18])
        assert (x.is_deleted, y.is_deleted) == (True, False)


def test_a_refused_call_donates_nothing(client):
    with client.compile(PROGRAM) as program, upload(client, 1, 2, 3) as x, upload(client, 4) as short:
        with pytest.raises(PjrtError, match="argument 1 must be tensor<3xf32>"):
            program(x, short)
        with pytest.raises(PjrtError, match="takes 2 arguments"):
            program()
        assert not x.is_deleted


def test_bad_programs_are_refused(client):
    with pytest.raises(PjrtError, match="program:3:.*undeclared"):
        client.compile(PROGRAM.replace("%x, %y", "%x, %w"))
    with pytest.raises(PjrtError, match="one device"):
        client.compile(PROGRAM, options=pypjrt.CompileOptions(num_replicas=2))
    with pytest.raises(PjrtError, match="not a compiled metalx program"):
        client.deserialize_executable(b"something else")


# XLA's client aborts the process if one of these refuses. It does the same for the functions of topologies, transfer
# managers, streams and contexts, but reaches those only through an object that the plugin has agreed to make.
MUST_ANSWER = """
AsyncTrackingEvent_Destroy Buffer_DecreaseExternalReferenceCount Buffer_Delete Buffer_Destroy Buffer_Device
Buffer_Dimensions Buffer_ElementType Buffer_IsDeleted Buffer_IsOnCpu Buffer_ReadyEvent Client_AddressableDevices
Client_Destroy Client_Devices Client_PlatformName Client_PlatformVersion Client_ProcessIndex
Client_UpdateGlobalProcessInfo DeviceDescription_Attributes DeviceDescription_DebugString DeviceDescription_Id
DeviceDescription_Kind DeviceDescription_ProcessIndex DeviceDescription_ToString Device_CreateAsyncTrackingEvent
Device_GetAttributes Device_GetDescription Device_IsAddressable Device_LocalHardwareId Event_Destroy Executable_Destroy
Executable_Name Executable_NumPartitions Executable_NumReplicas Executable_SizeOfGeneratedCodeInBytes
LoadedExecutable_AddressableDeviceLogicalIds LoadedExecutable_AddressableDevices LoadedExecutable_Delete
LoadedExecutable_Destroy LoadedExecutable_GetDeviceAssignment LoadedExecutable_GetExecutable LoadedExecutable_IsDeleted
Memory_AddressableByDevices Memory_DebugString Memory_Id Memory_Kind Memory_Kind_Id Memory_ToString Plugin_Attributes
"""


def test_no_function_refuses_whose_refusal_would_abort():
    library = ctypes.CDLL(os.environ["METALX_PJRT_LIBRARY"])
    library.GetPjrtApi.restype = ctypes.c_void_p

    def call(name, arguments):
        slot = library.GetPjrtApi() + abi.VTABLE_OFFSET + 8 * abi.SLOT[f"PJRT_{name}"]
        return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(ctypes.c_void_p.from_address(slot).value)(arguments)

    def code_without_arguments(name):
        """A function that exists answers that its arguments are missing."""
        arguments = abi.PJRT_Error_GetCode_Args(abi.PJRT_Error_GetCode_Args_STRUCT_SIZE, None, call(name, None))
        call("Error_GetCode", ctypes.addressof(arguments))
        return arguments.code

    assert code_without_arguments("Client_DmaMap") == abi.PJRT_Error_Code_UNIMPLEMENTED
    assert [
        name for name in MUST_ANSWER.split() if code_without_arguments(name) != abi.PJRT_Error_Code_INVALID_ARGUMENT
    ] == []
