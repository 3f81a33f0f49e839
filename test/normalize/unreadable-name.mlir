// RUN: %metalx-opt %s --metalx-normalize --verify-diagnostics
// RUN: not %metalx compile %s --emit msl 2>&1 | FileCheck %s

// MLIR lets a name be any bytes.
// CHECK: unreadable-name.mlir:[[@LINE+2]]:1: error: 'func.func' has an attribute 'sym_name' that cannot be read
// expected-error @+1 {{it is not a string of UTF-8}}
func.func private @"\FF"() {
  return
}
func.func @main() {
  return
}
