//! The cpu device rejects what Apple's compiler rejects.

use metalx_runtime::devices::cpu::{Cpu, Mode};

use crate::support::PRELUDE;

fn source(text: &str) -> String {
    if text.contains("kernel void") || text.contains("kernel int") {
        return format!("{PRELUDE}{}", text.replace("\\n", "\n"));
    }
    format!(
        "{PRELUDE}kernel void k(device float* p [[buffer(0)]], threadgroup float* t [[threadgroup(0)]], \
         uint i [[thread_index_in_threadgroup]]) {{ {text} }}"
    )
}

#[test]
fn bad_msl_is_rejected_with_its_line() {
    let cpu = Cpu::open(Mode::Plain).unwrap();
    cpu.check_source(&source("p[i] = t[i];")).unwrap();
    let cases =
        include_str!("../kernels/rejected.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut missed = Vec::new();
    for (expected, text) in cases.map(|line| line.split_once(" | ").unwrap()) {
        let message = cpu.check_source(&source(text)).err().map_or("accepted".into(), |error| error.to_string());
        if !message.contains(expected) || !message.contains("program.metal:4") {
            missed.push(format!("{text}\n  {message}"));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn brackets_nest_at_most_256_deep() {
    let cpu = Cpu::open(Mode::Plain).unwrap();
    // The kernel's own braces are the first level.
    let nested = |depth: usize| source(&format!("{} *p = 1.0f; {}", "{".repeat(depth - 1), "}".repeat(depth - 1)));
    cpu.check_source(&nested(256)).unwrap();
    assert!(cpu.check_source(&nested(257)).unwrap_err().to_string().contains("nest more than 256 deep"));
}

#[test]
fn the_library_must_be_included() {
    let message = Cpu::open(Mode::Plain).unwrap().check_source("using namespace metal;").unwrap_err().to_string();
    assert!(message.contains("needs #include <metal_stdlib>"), "{message}");
}

#[test]
fn an_include_needs_no_space() {
    Cpu::open(Mode::Plain).unwrap().check_source(&source("").replace("#include <", "#include<")).unwrap();
}

#[test]
fn unbalanced_and_foreign_text_gets_an_error() {
    let cpu = Cpu::open(Mode::Plain).unwrap();
    for text in [
        "kernel void k( {",
        "}",
        "kernel void k(,) {}",
        "kernel (",
        "kernel x() {} \"\\é",
        "é /* ",
        "kernel void k([[]]) {}",
    ] {
        assert!(cpu.check_source(text).is_err(), "{text}");
    }
}

#[test]
fn comments_and_line_ends_do_not_hide_a_kernel() {
    let text = source("// double } \\\n goto\n /* kernel j( */ p[0] = 1.0f;").replace('\n', "\r\n");
    Cpu::open(Mode::Plain).unwrap().check_source(&text).unwrap();
}
