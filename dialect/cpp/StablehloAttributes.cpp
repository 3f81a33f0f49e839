// StableHLO's attributes and types, and the short forms that attributes take inside ops.
#include "Stablehlo.h"
#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Stablehlo.enum.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Stablehlo.attrdef.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Stablehlo.typedef.cpp.inc"

namespace metalx::stablehlo {

void HloDialect::registerAttributesAndTypes() {
#define GET_ATTRDEF_LIST
  addAttributes<
#include "Stablehlo.attrdef.cpp.inc"
      >();
#define GET_TYPEDEF_LIST
  addTypes<
#include "Stablehlo.typedef.cpp.inc"
      >();
}

Attribute HloDialect::parseAttribute(DialectAsmParser &parser, Type type) const {
  // StableHLO's own parser takes a comma after the last field of a struct, and the generated one does not.
  StringRef fields = parser.getFullSymbolSpec().rtrim();
  if (fields.consume_back(">") && (fields = fields.rtrim()).consume_back(",") && !fields.rtrim().ends_with(",")) {
    if (Attribute attribute = mlir::parseAttribute(("#stablehlo." + fields + ">").str(), getContext()))
      return attribute;
    return parser.emitError(parser.getNameLoc(), "cannot read the fields of this attribute"), Attribute();
  }
  StringRef mnemonic;
  Attribute attribute;
  if (generatedAttributeParser(parser, &mnemonic, type, attribute).has_value())
    return attribute;
  // The rest are hints and annotations, such as result_accuracy and output_operand_alias.
  return verbatimAttribute(parser, getNamespace());
}

void HloDialect::printAttribute(Attribute attribute, DialectAsmPrinter &printer) const {
  (void)generatedAttributePrinter(attribute, printer);
}

SmallVector<int64_t> listValues(Attribute list) {
  if (auto array = dyn_cast<DenseI64ArrayAttr>(list))
    return SmallVector<int64_t>(array.asArrayRef());
  if (auto flags = dyn_cast<DenseBoolArrayAttr>(list))
    return SmallVector<int64_t>(flags.asArrayRef());
  // A splat can claim any length in a few characters. No valid list is longer than a rank.
  constexpr size_t longest = 1 << 16;
  SmallVector<int64_t> values;
  for (const APInt &value : cast<DenseIntElementsAttr>(list)) {
    if (values.size() == longest)
      break;
    values.push_back(value.getZExtValue());
  }
  return values;
}

ParseResult parseList(OpAsmParser &parser, Attribute &list) {
  if (parser.parseAttribute(list))
    return failure();
  if (auto array = dyn_cast<ArrayAttr>(list)) {
    SmallVector<int64_t> values;
    for (Attribute element : array) {
      auto integer = dyn_cast<IntegerAttr>(element);
      if (!integer || !integer.getType().isSignlessInteger(64))
        return parser.emitError(parser.getCurrentLocation(), "expected a list of integers");
      values.push_back(integer.getInt());
    }
    list = parser.getBuilder().getDenseI64ArrayAttr(values);
  }
  return success();
}

void printList(OpAsmPrinter &printer, Operation *, Attribute list) { printAxes(printer, listValues(list)); }

ParseResult parseRanges(OpAsmParser &parser, Attribute &starts, Attribute &limits, Attribute &strides) {
  SmallVector<int64_t> start, limit, stride;
  auto parseRange = [&]() -> ParseResult {
    if (parser.parseInteger(start.emplace_back()) || parser.parseColon() || parser.parseInteger(limit.emplace_back()))
      return failure();
    stride.push_back(1);
    return parser.parseOptionalColon() ? ParseResult(success()) : parser.parseInteger(stride.back());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseRange))
    return failure();
  starts = parser.getBuilder().getDenseI64ArrayAttr(start);
  limits = parser.getBuilder().getDenseI64ArrayAttr(limit);
  strides = parser.getBuilder().getDenseI64ArrayAttr(stride);
  return success();
}

void printRanges(OpAsmPrinter &printer, Operation *, Attribute starts, Attribute limits, Attribute strides) {
  printer << '[';
  llvm::interleaveComma(llvm::zip(listValues(starts), listValues(limits), listValues(strides)), printer,
                        [&](auto axis) {
                          auto [start, limit, stride] = axis;
                          printer << start << ':' << limit;
                          if (stride != 1)
                            printer << ':' << stride;
                        });
  printer << ']';
}

ParseResult parseFloatFormat(OpAsmParser &parser, IntegerAttr &exponent, IntegerAttr &mantissa) {
  SMLoc location = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  int32_t exponentBits, mantissaBits;
  if (!word.consume_front("e") || word.consumeInteger(10, exponentBits) || !word.consume_front("m") ||
      word.getAsInteger(10, mantissaBits))
    return parser.emitError(location, "expected a format such as e5m10");
  exponent = parser.getBuilder().getI32IntegerAttr(exponentBits);
  mantissa = parser.getBuilder().getI32IntegerAttr(mantissaBits);
  return success();
}

void printFloatFormat(OpAsmPrinter &printer, Operation *, IntegerAttr exponent, IntegerAttr mantissa) {
  printer << 'e' << exponent.getInt() << 'm' << mantissa.getInt();
}

ParseResult parseTarget(OpAsmParser &parser, StringAttr &name) { return parser.parseSymbolName(name); }

void printTarget(OpAsmPrinter &printer, Operation *, StringAttr name) { printer.printSymbolName(name); }

/// `= [0] x [1]`.
static ParseResult parseAxisPair(OpAsmParser &parser, SmallVector<int64_t> &lhs, SmallVector<int64_t> &rhs) {
  auto parseInto = [&](SmallVector<int64_t> &axes) {
    auto parsed = parseAxes(parser);
    axes = parsed.value_or(axes);
    return failed(parsed);
  };
  return failure(parser.parseEqual() || parseInto(lhs) || parser.parseKeyword("x") || parseInto(rhs));
}

ParseResult parseDotAxes(OpAsmParser &parser, DotAxesAttr &axes) {
  SmallVector<int64_t> lhsBatch, rhsBatch, lhsSum, rhsSum;
  if (succeeded(parser.parseOptionalKeyword("batching_dims")) &&
      (parseAxisPair(parser, lhsBatch, rhsBatch) || parser.parseComma()))
    return failure();
  if (parser.parseKeyword("contracting_dims") || parseAxisPair(parser, lhsSum, rhsSum))
    return failure();
  axes = DotAxesAttr::get(parser.getContext(), lhsBatch, rhsBatch, lhsSum, rhsSum);
  return success();
}

void printDotAxes(OpAsmPrinter &printer, Operation *, DotAxesAttr axes) {
  auto printPair = [&](StringRef name, ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
    printer << name << " = ";
    printAxes(printer, lhs);
    printer << " x ";
    printAxes(printer, rhs);
  };
  if (!axes.getLhsBatchingDimensions().empty() || !axes.getRhsBatchingDimensions().empty()) {
    printPair("batching_dims", axes.getLhsBatchingDimensions(), axes.getRhsBatchingDimensions());
    printer << ", ";
  }
  printPair("contracting_dims", axes.getLhsContractingDimensions(), axes.getRhsContractingDimensions());
}

ParseResult parsePrecisions(OpAsmParser &parser, ArrayAttr &precisions, DotAlgorithmAttr &algorithm) {
  while (succeeded(parser.parseOptionalComma())) {
    if (succeeded(parser.parseOptionalKeyword("algorithm")))
      return failure(parser.parseEqual() || parser.parseCustomAttributeWithFallback(algorithm));
    SmallVector<Attribute> list;
    auto parsePrecision = [&] { return success(list.emplace_back(PrecisionAttr::parse(parser, {})) != nullptr); };
    if (parser.parseKeyword("precision") || parser.parseEqual() ||
        parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parsePrecision))
      return failure();
    precisions = parser.getBuilder().getArrayAttr(list);
  }
  return success();
}

ParseResult parsePrecisions(OpAsmParser &parser, ArrayAttr &precisions) {
  DotAlgorithmAttr algorithm;
  if (parsePrecisions(parser, precisions, algorithm))
    return failure();
  if (algorithm)
    return parser.emitError(parser.getNameLoc(), "only dot_general takes an algorithm");
  return success();
}

void printPrecisions(OpAsmPrinter &printer, Operation *, ArrayAttr precisions, DotAlgorithmAttr algorithm) {
  if (precisions) {
    printer << ", precision = [";
    llvm::interleaveComma(precisions.getAsRange<PrecisionAttr>(), printer,
                          [&](PrecisionAttr precision) { printer << stringifyEnum(precision.getValue()); });
    printer << ']';
  }
  if (algorithm) {
    printer << ", algorithm = ";
    printer.printStrippedAttrOrType(algorithm);
  }
}

} // namespace metalx::stablehlo
