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
use crate::msl::{self, Library};
use crate::{Error, Result};

type Gpu = ProtocolObject<dyn MTLDevice>;

/// The system caches what it compiles, by source.
pub fn compile(device: &Gpu, source: &str, kernels: &[Kernel]) -> Result<Vec<Pipeline>> {
    let build = |parts: Vec<Library>| in_parallel(&parts, |part| Ok((library(device, part)?, part.kernels.clone())));
    // If a part fails, the whole text is tried: an error in that has the line numbers of a dump.
    let whole = || vec![Library { source: source.into(), kernels: (0..kernels.len()).collect() }];
    let libraries = msl::libraries(source, kernels).and_then(build).or_else(|_| build(whole()))?;

    let homes = libraries.iter().flat_map(|(library, positions)| positions.iter().map(move |&at| (at, library)));
    let mut jobs: Vec<_> = homes.collect();
    jobs.sort_by_key(|(position, _)| *position);
    in_parallel(&jobs, |(position, library)| autoreleasepool(|_| pipeline(device, library, &kernels[*position])))
}

fn library(device: &Gpu, part: &Library) -> Result<Object<dyn MTLLibrary>> {
    // The language is pinned, because later ones reject what earlier ones accept.
    let language = match part.has_tensor_ops() {
        false => MTLLanguageVersion::Version3_1,
        true if available!(macos = 26.0) => MTLLanguageVersion::Version4_0,
        true => return Err(Error::Compile("tensor ops need macOS 26; compile the program for this Mac".into())),
    };
    autoreleasepool(|_| {
        let source = NSString::from_str(&part.source);
        let library = device.newLibraryWithSource_options_error(&source, Some(&options(language)));
        library.map(Object::from).map_err(|error| Error::Compile(error.localizedDescription().to_string()))
    })
}

/// IEEE arithmetic.
fn options(language: MTLLanguageVersion) -> Retained<MTLCompileOptions> {
    let options = MTLCompileOptions::new();
    options.setLanguageVersion(language);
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
