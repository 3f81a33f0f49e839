//! What lasts for one run of a pass: the context, the erased ops, and what is known about index values.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

use mlir_sys::{MlirContext, MlirIdentifier, mlirBlockDestroy, mlirOperationGetContext};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Op, Value, context_name, glue};
use crate::index::Var;

pub(crate) struct Session {
    context: MlirContext,
    /// The module that the pass runs on, which belongs to its caller.
    root: Op,
    erased: FxHashSet<Op>,
    to_free: Erased,
    /// The lasting copy of each op name that has been asked for, by its address in the context.
    op_names: FxHashMap<*const c_void, &'static str>,
    pub variables: FxHashMap<Value, Var>,
}

impl Session {
    /// Notes that `op` is erased, and says whether that is new.
    pub fn erase(&mut self, op: Op) -> bool {
        let is_new = self.erased.insert(op);
        self.to_free.ops.extend(is_new.then_some(op));
        is_new
    }

    /// Takes over a block that holds a removed argument.
    pub fn keep_until_the_end(&mut self, keeper: Block) {
        self.to_free.keepers.push(keeper);
    }

    pub fn is_erased(&self, op: Op) -> bool {
        self.erased.contains(&op)
    }

    pub fn is_root(&self, op: Op) -> bool {
        self.root == op
    }

    /// The text of an op's name, in memory that outlives the context.
    pub fn op_name(&mut self, name: MlirIdentifier) -> &'static str {
        self.op_names.entry(name.ptr).or_insert_with(|| intern(&context_name(name)))
    }
}

/// The one lasting copy of an op's name. Dialects have some hundreds of names, so these are never freed.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let copy: &'static str = String::from(name).leak();
        names.insert(copy);
        copy
    })
}

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

/// What a pass has erased. It stays valid until it is freed.
#[must_use]
#[derive(Default)]
pub(crate) struct Erased {
    /// In the order of their erasure. Freed in any other, they would leave later ops scattered over the heap.
    ops: Vec<Op>,
    /// The blocks that hold removed arguments.
    keepers: Vec<Block>,
}

impl Erased {
    /// Frees them. No handle of their session may be left.
    pub fn free(self) {
        self.ops.into_iter().for_each(|op| ffi!(glue::metalxOperationFree(op.0)));
        self.keepers.into_iter().for_each(|keeper| ffi!(mlirBlockDestroy(keeper.0)));
    }
}

/// Runs `work`, which must not unwind, as a pass on `root`.
pub(crate) fn enter<T>(root: Op, work: impl FnOnce() -> T) -> (T, Erased) {
    let outer = SESSION.replace(Some(Session {
        context: ffi!(mlirOperationGetContext(root.0)),
        root,
        erased: Default::default(),
        to_free: Default::default(),
        op_names: Default::default(),
        variables: Default::default(),
    }));
    let outcome = work();
    (outcome, SESSION.replace(outer).map(|session| session.to_free).unwrap_or_default())
}

pub(crate) fn with<T>(work: impl FnOnce(&mut Session) -> T) -> T {
    SESSION.with_borrow_mut(|session| work(session.as_mut().expect("IR is used only while a pass runs")))
}

pub(crate) fn context() -> MlirContext {
    with(|session| session.context)
}
