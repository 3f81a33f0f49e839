// RUN: %opt %s --split-input-file --verify-diagnostics --metalx-loops --metalx-split-reductions | FileCheck %s
