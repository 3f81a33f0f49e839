// The entry has another name than main, calls a function, and lies beside globals.
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
ml_program.global private @bias(dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>) : tensor<4xf32>
!m = tensor<3x4xf32>
!row = tensor<4xf32>

func.func private @row(%x: !m, %i: index) -> !row {
  %0 = tensor.extract_slice %x[%i, 0] [1, 4] [1, 1] : !m to !row
  return %0 : !row
}

func.func @forward(%x: !m, %position: tensor<i64>) -> (!m, !m, !m, tensor<7xf32>, tensor<?xf32>, !m, tensor<4xindex>, tensor<3xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %data = tensor.extract %position[] : tensor<i64>
  %at = arith.index_cast %data : i64 to index
  %inside = arith.cmpi ult, %at, %c3 : index
  cf.assert %inside, "no such row"

  %sums = scf.for %i = %c1 to %c3 step %c1 iter_args(%so_far = %x) -> !m {
    %before = affine.apply affine_map<(i) -> (i - 1)>(%i)
    %a = func.call @row(%so_far, %before) : (!m, index) -> !row
    %b = func.call @row(%so_far, %i) : (!m, index) -> !row
    %sum = arith.addf %a, %b : !row
    %next = tensor.insert_slice %sum into %so_far[%i, 0] [1, 4] [1, 1] : !row into !m
    scf.yield %next : !m
  }

  %softmax = linalg.softmax dimension(1) ins(%x : !m) outs(%x : !m) -> !m

  %minus_one = arith.constant -1.0 : f32
  %marked = scf.if %inside -> !m {
    %new = tensor.insert %minus_one into %x[%at, %c3] : !m
    scf.yield %new : !m
  } else {
    scf.yield %x : !m
  }

  %seven = arith.constant 7.0 : f32
  %first = func.call @row(%x, %c0) : (!m, index) -> !row
  %rest = arith.subi %c3, %at : index
  %shifted = tensor.pad %first low[%at] high[%rest] {
  ^bb0(%i: index):
    tensor.yield %seven : f32
  } : !row to tensor<7xf32>

  %chosen = tensor.extract_slice %x[%at, 0] [1, %c4] [1, 1] : !m to tensor<?xf32>
  %bias = ml_program.global_load_const @bias : !row
  %open_bias = tensor.cast %bias : !row to tensor<?xf32>
  %biased = arith.addf %chosen, %open_bias : tensor<?xf32>

  %doubled = scf.while (%y = %x, %n = %at) : (!m, index) -> !m {
    %corner = tensor.extract %y[%c0, %n] : !m
    %twice = arith.addf %y, %y : !m
    %more = arith.cmpf olt, %corner, %seven : f32
    scf.condition(%more) %twice : !m
  } do {
  ^bb0(%y: !m):
    scf.yield %y, %at : !m, index
  }

  %triangular = tensor.generate {
  ^bb0(%n: index):
    %total = scf.for %k = %c0 to %n step %c1 iter_args(%t = %c0) -> index {
      %u = arith.addi %t, %k : index
      scf.yield %u : index
    }
    tensor.yield %total : index
  } : tensor<4xindex>

  %floor = affine.apply affine_map<(i)[s] -> ((i - s) floordiv 2)>(%at)[%c4]
  %modulo = affine.apply affine_map<(i) -> ((i - 3) mod 5)>(%at)
  %least = affine.min affine_map<(i) -> (i ceildiv 2, 9)>(%at)
  %affine = tensor.from_elements %floor, %modulo, %least : tensor<3xindex>
  return %sums, %softmax, %marked, %shifted, %biased, %doubled, %triangular, %affine
    : !m, !m, !m, tensor<7xf32>, tensor<?xf32>, !m, tensor<4xindex>, tensor<3xindex>
}
