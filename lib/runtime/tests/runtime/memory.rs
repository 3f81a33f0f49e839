//! Buffers: donation, pooling, tables and limits.

use metalx_runtime::program::*;
use metalx_runtime::{Error, RunOptions};

use crate::support::*;

pub fn increment(count: usize) -> Program {
    let mut b = Builder::new();
    let value = b.argument(count, true);
    let step = b.scalar(&[value], &[], &format!("for (uint n = 0; n < {count}u; ++n) out0[n] += 1u;"));
    b.finish(vec![step], &[value])
}

#[test]
fn a_donated_buffer_is_written_in_place_unless_it_is_kept() {
    let runtime = runtime();
    let executable = runtime.load(increment(1500)).unwrap();
    let values: Vec<u32> = (0..1500).collect();
    let kept = upload(&runtime, &values);
    let first = executable.run(vec![kept.clone()]).unwrap().results.remove(0);
    let memory = first.memory_id();
    let second = executable.run(vec![first]).unwrap().results.remove(0);
    assert_eq!(download(&kept), values);
    assert_eq!(download(&second), (2..1502).collect::<Vec<_>>());
    assert!(second.memory_id() == memory && kept.memory_id() != memory && second.is_ready());
    assert_eq!(download(&runtime.copy(&second).unwrap()), download(&second));
}

#[test]
fn an_upload_does_not_overwrite_what_queued_work_reads() {
    let mut b = Builder::new();
    let (input, out) = (b.argument(1, false), b.fresh(1));
    let slow = b.scalar(&[out], &[input], "for (volatile uint n = 0; n < 100000u; n = n + 1u) {} out0[0] = in0[0];");
    let runtime = runtime();
    let executable = runtime.load(b.finish(vec![slow], &[out])).unwrap();
    let outputs: Vec<_> = (0..100).map(|n| executable.run(vec![upload(&runtime, &[n])]).unwrap()).collect();
    assert!(outputs.iter().map(|output| download(&output.results[0])[0]).eq(0..100));
}

#[test]
fn the_spare_bits_of_narrow_elements_never_reach_the_device() {
    const GIVEN: [u8; 4] = [0, 2, 0xf1, 0xff];
    let runtime = runtime();
    for (element, expected) in [(Element::Bool, [0, 1, 1, 1]), (Element::I4, [0, 2, 1, 15]), (Element::I8, GIVEN)] {
        let ty = TensorType { element, shape: vec![4] };
        assert_eq!(runtime.upload(ty.clone(), &GIVEN).unwrap().to_vec().unwrap(), expected);

        let mut b = Builder::new();
        let view = b.fresh(1);
        let (target, config, location, operands) = Default::default();
        let call = Call { target, config, location, operands, results: vec![Tensor { ty, view }] };
        let executable = runtime.load(b.finish(vec![Step::Call(call)], &[view])).unwrap();
        let options = RunOptions { host: Some(&mut |_, _| Ok(vec![GIVEN.into()])), ..RunOptions::default() };
        assert_eq!(executable.run_with(vec![], options).unwrap().results[0].to_vec().unwrap(), expected);
    }
}

#[test]
fn narrow_elements_are_packed_unless_a_program_takes_a_byte_for_each() {
    let runtime = runtime();
    let ty = TensorType { element: Element::U4, shape: vec![8] };
    // A program that returns its argument, and the first word of it as the kernel sees that.
    let with_words = |words: usize| {
        let mut b = Builder::new();
        let (value, seen) = (b.argument(words, true), b.fresh(1));
        let step = b.scalar(&[seen], &[value], "out0[0] = in0[0];");
        let mut program = b.finish(vec![step], &[value, seen]);
        (program.arguments[0].ty, program.results[0].ty) = (ty.clone(), ty.clone());
        program
    };
    let elements = [1, 2, 3, 4, 5, 6, 7, 8];
    let mut buffer = runtime.upload(ty.clone(), &elements).unwrap();
    assert_eq!(buffer.device_bytes(), 4);
    for (words, version, first_word) in [(2, 1, 0x0403_0201), (1, 2, 0x8765_4321), (1, 2, 0x8765_4321)] {
        assert_eq!(with_words(words).to_bytes()[MAGIC.len()], version);
        let results = runtime.load(with_words(words)).unwrap().run(vec![buffer]).unwrap().results;
        assert_eq!((results[0].to_vec().unwrap(), download(&results[1])), (elements.into(), vec![first_word]));
        buffer = results[0].clone();
    }
    let bytes = buffer.bitcast(TensorType { element: Element::U8, ..ty }).unwrap();
    assert_eq!(bytes.to_vec().unwrap(), elements);
}

#[test]
fn repeated_runs_reuse_memory() {
    let runtime = runtime();
    let executable = runtime.load(increment(64)).unwrap();
    let input = upload(&runtime, &[0; 64]);
    (0..1000).for_each(|_| drop(executable.run(vec![input.clone()]).unwrap()));
    let stats = runtime.memory_stats();
    assert_eq!((stats.bytes_in_use, stats.bytes_idle, stats.peak_bytes_in_use), (256, 256, 512));
    runtime.trim().unwrap();
    assert_eq!(runtime.memory_stats().bytes_idle, 0);
}

#[test]
fn empty_tensors_and_programs_without_kernels_run() {
    let mut b = Builder::new();
    let (empty, passed, fresh) = (b.argument(0, true), b.argument(2, false), b.fresh(0));
    let runtime = runtime();
    let executable = runtime.load(b.finish(vec![], &[empty, passed, fresh])).unwrap();
    let kept = upload(&runtime, &[]);
    let output = executable.run(vec![kept.clone(), upload(&runtime, &[4, 5])]).unwrap();
    assert_eq!(output.results.iter().map(download).collect::<Vec<_>>(), [vec![], vec![4, 5], vec![]]);
}

#[test]
fn a_table_carries_hundreds_of_buffers() {
    let mut b = Builder::new();
    let out = b.fresh(1);
    let inputs: Vec<_> = (1..MAX_TABLE_BUFFERS as u32).map(|n| b.constant(&[n])).collect();
    let fields: String = inputs.iter().map(|n| format!("const device uint* in{n}; ")).collect();
    let sum: String = inputs.iter().map(|n| format!("sum += t.in{n}[0]; ")).collect();
    b.0.source += &format!(
        "struct Table {{ device uint* out; {fields} }};\n\
         kernel void k(constant Table& t [[buffer(0)]], constant uint* words [[buffer(1)]]) {{\n\
         uint sum = words[0]; {sum} t.out[0] = sum; }}"
    );
    let writes = (0..MAX_TABLE_BUFFERS).map(|n| n == 0).collect();
    b.0.kernels.push(Kernel { name: "k".into(), threads: 1, writes, ..Kernel::default() });
    let buffers = [vec![out], inputs].concat();
    let body = vec![Step::Dispatch(Dispatch { kernel: 0, groups: 1, buffers, words: vec![Word::Iteration(0)] })];
    let output = runtime().load(b.finish(vec![Step::Repeat { count: 2, body }], &[out])).unwrap().run(vec![]).unwrap();
    assert_eq!(download(&output.results[0]), [479 * 480 / 2 + 1]);
}

#[test]
fn views_bind_at_their_offsets_and_count_as_scratch() {
    let mut b = Builder::new();
    let (whole, out) = (b.fresh(128), b.fresh(1));
    b.0.views.push(View { allocation: 0, offset: 256, bytes: 4 });
    let steps = vec![b.scalar(&[2], &[], "out0[0] = 5u;"), b.scalar(&[out], &[whole], "out0[0] = in0[64];")];
    let output = runtime().load(b.finish(steps, &[out])).unwrap().run(vec![]).unwrap();
    assert_eq!((download(&output.results[0]), output.stats.scratch_bytes), (vec![5], 512));
}

#[test]
fn wrong_arguments_and_huge_tensors_are_refused() {
    let (runtime, other) = (runtime(), runtime());
    let executable = runtime.load(increment(2)).unwrap();
    let message = |arguments| executable.run(arguments).err().unwrap().to_string();
    assert_eq!(message(vec![]), "the program takes 1 arguments, but was given 0");
    assert_eq!(message(vec![upload(&runtime, &[1])]), "argument 0 must be tensor<2xui32>, but is tensor<1xui32>");
    assert_eq!(message(vec![upload(&other, &[1, 2])]), "argument 0 belongs to another runtime");
    assert!(matches!(runtime.upload(words(2), &[0; 7]), Err(Error::InvalidArgument(_))));
    assert!(matches!(runtime.load(increment(1 << 50)), Err(Error::OutOfMemory(_))));
}

#[test]
fn a_kernel_over_its_pipelines_thread_limit_is_refused() {
    let mut program = increment(1);
    program.kernels[0].threads = 64;
    assert!(runtime().load(program).err().unwrap().to_string().contains("needs 64 threads"));
}
