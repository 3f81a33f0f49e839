//! An account of a compiled program, for the person who wrote its source.

use std::fmt::Write;

use metalx_dialect::ops::{self, Team, annotations, scf};
use metalx_dialect::{Block, Op, Result, Space, Value};
use metalx_program::{Allocation, Program, Step};
use rustc_hash::FxHashMap;

use crate::analysis::{expected_trips, is_control, is_loop_op, main_block, origin, suspends};
use crate::target::Target;

/// What the passes decided, read from a module after the plan stage, while their reasons are still on it.
#[derive(Default)]
pub struct Explanation {
    /// Each with its indentation.
    lines: Vec<(usize, Line)>,
    kernels: usize,
    /// The parts of the scratch buffer.
    scratch: Vec<String>,
}

enum Line {
    Text(String),
    /// The heading of a kernel, whose launch shape is known only later.
    Kernel(usize),
}

impl Explanation {
    /// Reads a module that has been through the plan stage and no further.
    pub fn of(module: Op) -> Result<Explanation> {
        let (mut this, block) = (Explanation::default(), main_block(module)?);
        let target = crate::target::of(module)?;
        this.say(0, format!("target: {target}"));
        let mut users: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
        this.host_block(&target, block, 0, &mut users);
        for view in block.ops().into_iter().filter(|op| op.is("metalx.view")) {
            let mut kernels = users.remove(&view.result(0)).unwrap_or_default();
            kernels.dedup();
            let kernels: Vec<String> = kernels.iter().map(|kernel| format!("k{kernel}")).collect();
            let (offset, size) = (view.int("offset"), bytes(view.result(0).ty().bytes() as u64));
            this.scratch.push(format!("at {offset}: {size}, used by {}", kernels.join(" ")));
        }
        Ok(this)
    }

    fn say(&mut self, depth: usize, text: String) {
        self.lines.push((depth, Line::Text(text)));
    }

    fn host_block(&mut self, target: &Target, block: Block, depth: usize, users: &mut FxHashMap<Value, Vec<usize>>) {
        for op in block.ops() {
            if let Some(team) = Team::cast(op) {
                if !op.flag("beside") {
                    self.lines.push((depth, Line::Kernel(self.kernels)));
                    self.kernels += 1;
                }
                for memory in op.walk().into_iter().flat_map(Op::operands).filter(|operand| operand.ty().is_memory()) {
                    users.entry(memory).or_default().push(self.kernels - 1);
                }
                self.team(target, team, depth + 1);
            } else if matches!(op.name(), scf::For::NAME | scf::While::NAME | scf::If::NAME) {
                self.say(depth, format!("{}, run by the host{}", control(op), because(op)));
                op.blocks().into_iter().for_each(|inner| self.host_block(target, inner, depth + 1, users));
            } else if op.is("metalx.host_call") {
                self.say(depth, format!("a call to the host's {:?}{}", op.string("target"), place(op)));
            }
        }
    }

    fn team(&mut self, target: &Target, team: Team, depth: usize) {
        let who = match (team.size(), team.instance_count()) {
            (None, _) => "the whole grid".to_owned(),
            (Some(1), count) => format!("{count} x one thread"),
            (Some(size), count) => format!("{count} x a team of {size} threads"),
        };
        let suspends = if suspends(target, team) { ", suspending its loops to stay within the watchdog" } else { "" };
        self.say(depth, format!("{who}{suspends}"));
        if let Some(reason) = team.attr("apart").and_then(|reason| reason.as_str()) {
            self.say(depth + 1, format!("starts a kernel because {reason}"));
        }
        self.team_block(team.body(), depth + 1);
        origin(&[team]).into_iter().for_each(|line| self.say(depth + 1, format!("from {line}")));
    }

    fn team_block(&mut self, block: Block, depth: usize) {
        for op in block.ops() {
            if is_control(op) {
                self.say(depth, control(op));
                op.blocks().into_iter().for_each(|inner| self.team_block(inner, depth + 1));
            } else if is_loop_op(op) {
                let types: Vec<String> = op.result_types().iter().map(ToString::to_string).collect();
                let over = op.attr("over").map(|_| format!(" over {:?}", op.ints("over"))).unwrap_or_default();
                let memory = op.result(0).users().find(|user| user.is("metalx.keep")).map(|keep| keep.operand(1));
                let memory = match memory.map_or(Space::Thread, |memory| memory.ty().space()) {
                    Space::Thread => "registers",
                    Space::Threadgroup => "threadgroup memory",
                    _ => "device memory",
                };
                let each = if op.flag("prologue") { "in each threadgroup, " } else { "" };
                let kind = each.to_owned() + op.name().trim_start_matches("metalx.");
                let unfused = op.attr("apart").map(|_| format!("; not fused{}", because(op))).unwrap_or_default();
                self.say(depth, format!("{kind} {}{over} in {memory}{unfused}", types.join(", ")));
            }
        }
    }

    /// The text, given what the module was compiled to.
    pub fn render(&self, program: &Program) -> String {
        let mut groups = vec![0; program.kernels.len()];
        find_groups(&program.steps, &mut groups);
        let heading = |number: usize| {
            let kernel = &program.kernels[number];
            let (shared, moved) = (bytes(kernel.threadgroup_bytes.into()), bytes(kernel.traffic_bytes));
            let shape = format!("{} groups of {} threads", groups[number], kernel.threads);
            format!("kernel {}: {shape}, {shared} of threadgroup memory, moves {moved}", kernel.name)
        };
        let mut text = String::new();
        let mut line = |depth: usize, line: &str| _ = writeln!(text, "{:1$}{line}", "", 2 * depth);
        for (depth, item) in &self.lines {
            match item {
                Line::Text(text) => line(*depth, text),
                Line::Kernel(number) => line(*depth, &heading(*number)),
            }
        }
        for (number, kernel) in program.kernels.iter().enumerate().skip(self.kernels) {
            line(0, &heading(number));
            kernel.origin.iter().for_each(|origin| line(1, &format!("from {origin}")));
        }

        let is_result = |allocation: usize| {
            program.results.iter().any(|result| program.views[result.view].allocation == allocation)
        };
        let (mut constants, mut results, mut scratch, mut reused) = (0, 0, 0, 0);
        for (number, allocation) in program.allocations.iter().enumerate() {
            match allocation {
                Allocation::Constant(data) => constants += data.len() as u64,
                Allocation::Fresh(size) if is_result(number) => results += size,
                Allocation::Fresh(size) => scratch += size,
                Allocation::Argument(_) => reused += usize::from(is_result(number)),
            }
        }
        let (constants, results, scratch) = (bytes(constants), bytes(results), bytes(scratch));
        line(0, &format!("memory: {results} of results, {scratch} of scratch, {constants} of constants"));
        if reused > 0 {
            line(1, &format!("{reused} more results lie in donated arguments"));
        }
        self.scratch.iter().for_each(|part| line(1, &format!("scratch {part}")));
        text
    }
}

fn find_groups(steps: &[Step], groups: &mut [u32]) {
    for step in steps {
        match step {
            Step::Dispatch(dispatch) => groups[dispatch.kernel] = dispatch.groups,
            Step::Repeat { body, .. } | Step::Resume { body, .. } => find_groups(body, groups),
            Step::While { test: first, body: second, .. } | Step::If { then: first, otherwise: second, .. } => {
                find_groups(first, groups);
                find_groups(second, groups);
            }
            _ => {}
        }
    }
}

fn control(op: Op) -> String {
    let what = match op.name() {
        ops::For::NAME | scf::For::NAME => format!("a loop of {} trips", expected_trips(op)),
        ops::While::NAME | scf::While::NAME => "a loop with a test".to_owned(),
        _ => "a branch".to_owned(),
    };
    what + &place(op)
}

fn place(op: Op) -> String {
    op.location().line().map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default()
}

fn because(op: Op) -> String {
    let reason = ops::TensorOp::cast(op).map_or_else(|| annotations::APART.get(op), ops::TensorOp::apart);
    reason.map(|reason| format!(" because {reason}")).unwrap_or_default()
}

fn bytes(count: u64) -> String {
    match count {
        ..10_000 => format!("{count} B"),
        10_000..10_000_000 => format!("{:.1} kB", count as f64 / 1e3),
        _ => format!("{:.1} MB", count as f64 / 1e6),
    }
}
