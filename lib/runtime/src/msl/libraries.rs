//! Cuts a program's source into the texts that Metal compiles.
//!
//! Metal compiles a library as one job, and caches it by its text. So a large program gets several, and none has
//! comments: those name the user's source lines, and moving a line of Python must not cost a compilation.

use std::collections::HashMap;

use metalx_program::Kernel;

use super::Unit;
use super::lexer::without_comments;
use crate::Result;

/// The kernels' text at which a library is closed: about 2,500 lines. Each library costs a parse of Metal's headers.
/// It does not depend on the number of cores, so that a program has the same libraries on every run.
const LIBRARY_BYTES: usize = 100_000;

/// A source with some of a program's kernels, and all else that the program declares.
pub struct Library<'a> {
    pub source: String,
    pub kernels: &'a [Kernel],
}

/// Libraries that hold `kernels` between them, in order.
pub fn libraries<'a>(source: &str, kernels: &'a [Kernel]) -> Result<Vec<Library<'a>>> {
    let source = without_comments(source);
    let lines = source.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let source: String = lines.flat_map(|line| [line, "\n"]).collect();

    // Nothing can call a kernel, so it may move after everything else.
    let unit = Unit::parse(&source)?;
    let (mut shared, mut texts, mut copied) = (String::new(), HashMap::new(), 0);
    for function in unit.functions.iter().filter(|function| function.is_kernel) {
        let (start, end) = (unit.tokens[function.start].start, unit.tokens[function.body.end].end());
        shared += source[copied..start].trim_start_matches('\n');
        texts.insert(function.name, &source[start..end]);
        copied = end;
    }
    shared += &source[copied..];

    // Repeating what is shared must not more than double the text.
    let full = shared.len() + LIBRARY_BYTES.max(shared.len());
    let (mut libraries, mut text, mut first) = (Vec::new(), shared.clone(), 0);
    for (index, kernel) in kernels.iter().enumerate() {
        // If it is missing, or an earlier entry has taken it, Metal says so.
        text.extend(texts.remove(&*kernel.name).into_iter().chain(["\n"]));
        if text.len() >= full || index + 1 == kernels.len() {
            let source = std::mem::replace(&mut text, shared.clone());
            libraries.push(Library { source, kernels: &kernels[first..=index] });
            first = index + 1;
        }
    }
    Ok(libraries)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;
    use crate::devices::cpu::{Cpu, Mode};

    /// Five kernels of 60 KB each, with `comment` before and within each.
    fn program(comment: &str) -> (String, Vec<Kernel>) {
        let mut source = "#include <metal_stdlib>\nuint twice(uint x) { return 2u * x; }\n".to_string();
        let kernels: Vec<_> = (0..5)
            .map(|n| Kernel { name: format!("k{n}"), threads: 1, writes: vec![true], ..Kernel::default() })
            .collect();
        for Kernel { name, .. } in &kernels {
            let padding = " ".repeat(60_000);
            source += &format!(
                "struct {name}_pair {{ uint a, b; }};\n{comment}\n[[max_total_threads_per_threadgroup(1)]]\n\
                 kernel void {name}(device uint* out [[buffer(0)]]) {{ {comment}\n#pragma unroll\n\
                 for (uint i = 0u; i < 2u; ++i) {padding} out[i] = twice(sizeof({name}_pair));\n}}\n"
            );
        }
        (source, kernels)
    }

    #[test]
    fn each_library_compiles_alone_and_has_only_its_own_kernels() {
        let ((source, kernels), cpu) = (program("// model.py:12"), Cpu::open(Mode::Plain).unwrap());
        let libraries = libraries(&source, &kernels).unwrap();
        assert_eq!(libraries.iter().map(|library| library.kernels.len()).collect::<Vec<_>>(), [2, 2, 1]);
        for Library { source, kernels } in libraries {
            assert_eq!(source.matches("kernel void").count(), kernels.len());
            assert_eq!(source.matches("#pragma unroll").count(), kernels.len());
            assert_eq!(cpu.compile(&source, kernels).unwrap().len(), kernels.len());
        }
    }

    #[test]
    fn comments_do_not_change_the_texts() {
        let texts = |comment| {
            let (source, kernels) = program(comment);
            libraries(&source, &kernels).unwrap().into_iter().map(|library| library.source).collect::<Vec<_>>()
        };
        assert!(texts("// model.py:12") == texts("// model.py:13\n  // other.py:1"));
    }
}
