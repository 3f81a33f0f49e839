//! Damaged text and bytecode get an error or a program, and never a crash or an internal error.
//!
//! `METALX_MUTATIONS` is the number of trials of each kind, and `METALX_SEED` that of the first.

use std::{env, fs, thread};

use fastrand::Rng;
use metalx_compiler::Compiler;

const SYNTAX: &str = include_str!("../../../test/dialect/stablehlo.mlir");
const NUMBERS: &[&str] = &["0", "1", "2", "3", "5", "-1", "65", "4294967296", "9223372036854775807", "?", ""];

/// Each function of the syntax test.
fn programs() -> Vec<&'static str> {
    SYNTAX.split("\n\n").filter_map(|part| part.find("func.func").map(|start| &part[start..])).collect()
}

/// Runs `trial` on each seed. It gives an input, and what the compiler said about it.
fn fuzz(default_trials: u64, trial: impl Fn(&mut Rng) -> (Vec<u8>, metalx_compiler::Result<()>)) {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, trials) = (setting("METALX_SEED", 0), setting("METALX_MUTATIONS", default_trials));
    let (mut accepted, mut faults) = (0, Vec::new());
    for seed in first..first + trials {
        match trial(&mut Rng::with_seed(seed)) {
            (_, Ok(())) => accepted += 1,
            (input, Err(error)) if error.to_string().contains("a bug") => {
                let file = format!("{}/{}-{seed}", env!("CARGO_TARGET_TMPDIR"), thread::current().name().unwrap());
                fs::write(&file, input).unwrap();
                faults.push(format!("{file}: {error}"));
            }
            (_, Err(_)) => {}
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(trials < 100 || (1..trials).contains(&accepted), "{accepted} of {trials} were accepted");
}

fn mutate_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..bytes.len());
    match random.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, random.u8(..)),
        2 => bytes[at] = random.u8(..),
        3 => bytes[at] = bytes[random.usize(..bytes.len())],
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
}

/// One of `programs`, with a number changed, or a word replaced by one from another.
fn mutate_words(programs: &[impl AsRef<str>], random: &mut Rng) -> Vec<u8> {
    let class = |c: u8| if c.is_ascii_digit() { 0 } else { 1 + u8::from(c.is_ascii_alphabetic() || c == b'_') };
    let [mut words, donor] = [(); 2].map(|()| {
        let text = random.choice(programs).unwrap().as_ref().as_bytes();
        text.chunk_by(|&a, &b| class(a) == class(b) && class(a) != 1).collect::<Vec<_>>()
    });
    let numeric = random.u8(..4) > 0;
    let mut choose = |words: &[&[u8]]| {
        let alike = (0..words.len()).filter(|&at| class(words[at][0]) == if numeric { 0 } else { 2 });
        random.choice(alike.collect::<Vec<_>>()).unwrap()
    };
    let (at, word) = (choose(&words), donor[choose(&donor)]);
    let new = if numeric { random.choice(NUMBERS).unwrap().as_bytes() } else { word };
    // Changing a word everywhere often keeps the types consistent, which gets past the parser.
    let (old, everywhere) = (words[at], random.bool());
    for (position, word) in words.iter_mut().enumerate() {
        if position == at || everywhere && *word == old {
            *word = new;
        }
    }
    words.concat()
}

fn compile(source: Vec<u8>) -> (Vec<u8>, metalx_compiler::Result<()>) {
    let outcome = Compiler { verify_each: true, ..Compiler::default() }.compile(&source).map(drop);
    (source, outcome)
}

#[test]
fn words() {
    let programs = programs();
    fuzz(1500, |random| compile(mutate_words(&programs, random)));
}

#[test]
fn lowered_modules() {
    let lower = |source| Compiler::default().lower(source, None, false).unwrap();
    let modules: Vec<_> = programs().into_iter().map(lower).collect();
    fuzz(500, |random| compile(mutate_words(&modules, random)));
}

#[test]
fn characters() {
    let programs = programs();
    fuzz(1000, |random| {
        let mut text = random.choice(&programs).unwrap().as_bytes().to_vec();
        mutate_bytes(&mut text, random);
        compile(text)
    });
}

#[test]
fn bytecode() {
    let artifacts = ["0.9.0", "1.27.4"].map(|version| {
        fs::read(format!("{}/../../test/command/Inputs/syntax-{version}.mlirbc", env!("CARGO_MANIFEST_DIR"))).unwrap()
    });
    fuzz(1000, |random| {
        let mut artifact = random.choice(&artifacts).unwrap().clone();
        mutate_bytes(&mut artifact, random);
        let compiler = Compiler { entry: Some("layout"), ..Compiler::default() };
        let outcome = compiler.lower(&artifact, Some("metalx-verify-input"), true).map(drop);
        (artifact, outcome)
    });
}
