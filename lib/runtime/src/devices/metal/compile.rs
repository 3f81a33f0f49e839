//! From MSL to pipelines.

use std::sync::Arc;

use metalx_program::Kernel;
use objc2::available;
use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::ProtocolObject;
use objc2_foundation::NSString;
use objc2_metal::{
    MTLCompileOptions, MTLComputePipelineState, MTLDevice, MTLLanguageVersion, MTLLibrary,
    MTLMathFloatingPointFunctions, MTLMathMode,
};

use super::Object;
use crate::device::{Pipeline, SIMD_WIDTH};
use crate::devices::in_parallel;
use crate::{Error, Result, msl};

type Gpu = ProtocolObject<dyn MTLDevice>;

/// The system caches what it compiles, by source.
pub fn compile(device: &Gpu, source: &str, kernels: &[Kernel]) -> Result<Vec<Pipeline>> {
    let in_parts = msl::libraries(source, kernels).and_then(|parts| {
        let libraries = in_parallel(&parts, |part| library(device, &part.source))?;
        let sizes = parts.iter().map(|part| part.kernels.len());
        Ok(libraries.into_iter().zip(sizes).collect::<Vec<_>>())
    });
    // If a part fails, the whole text is tried: an error in that has the line numbers of a dump.
    let libraries = in_parts.or_else(|_| library(device, source).map(|whole| vec![(whole, kernels.len())]))?;
    let homes = libraries.iter().flat_map(|(library, size)| std::iter::repeat_n(library, *size));
    let jobs: Vec<_> = homes.zip(kernels).collect();
    in_parallel(&jobs, |(library, kernel)| autoreleasepool(|_| pipeline(device, library, kernel)))
}

fn library(device: &Gpu, source: &str) -> Result<Object<dyn MTLLibrary>> {
    autoreleasepool(|_| {
        let library = device.newLibraryWithSource_options_error(&NSString::from_str(source), Some(&options()));
        library.map(Object::from).map_err(|error| Error::Compile(error.localizedDescription().to_string()))
    })
}

/// A pinned language, because later ones reject what earlier ones accept; and IEEE arithmetic.
fn options() -> Retained<MTLCompileOptions> {
    let options = MTLCompileOptions::new();
    options.setLanguageVersion(MTLLanguageVersion::Version3_1);
    if available!(macos = 15.0) {
        // The second stays fast unless it is set too.
        options.setMathMode(MTLMathMode::Safe);
        options.setMathFloatingPointFunctions(MTLMathFloatingPointFunctions::Precise);
    } else {
        #[expect(deprecated, reason = "macOS 14 has only this")]
        options.setFastMathEnabled(false);
    }
    options
}

fn pipeline(device: &Gpu, library: &ProtocolObject<dyn MTLLibrary>, kernel: &Kernel) -> Result<Pipeline> {
    let failure = |cause: &str| Error::Compile(format!("`{}`: {cause}", kernel.name));
    let function = library.newFunctionWithName(&NSString::from_str(&kernel.name));
    let function = function.ok_or_else(|| failure("the source has no such kernel"))?;
    let state = device.newComputePipelineStateWithFunction_error(&function);
    let state = state.map_err(|error| failure(&error.localizedDescription().to_string()))?;

    let width = state.threadExecutionWidth();
    if width != SIMD_WIDTH as usize {
        return Err(failure(&format!("this GPU runs it in SIMD groups of {width}, and it needs {SIMD_WIDTH}")));
    }
    let memory = state.staticThreadgroupMemoryLength() + kernel.threadgroup_bytes as usize;
    if memory > device.maxThreadgroupMemoryLength() {
        return Err(failure(&format!("this GPU does not have {memory} bytes of threadgroup memory")));
    }
    Ok(Pipeline { max_threads: state.maxTotalThreadsPerThreadgroup() as u32, handle: Arc::new(Object::from(state)) })
}
