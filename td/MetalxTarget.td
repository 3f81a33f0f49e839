#ifndef METALX_TARGET_TD
#define METALX_TARGET_TD

include "MetalxBase.td"

// The figures are a dictionary, so that their names, types and ranges are defined once: in `lib/target`, which has no
// MLIR in it, and from which the command and the record of `metalx tune` read them too.
def Metalx_Target : AttrDef<Metalx_Dialect, "Target"> {
  let mnemonic = "target";
  let summary = "The GPU that a module is compiled for";
  let description = [{
    It is the module's attribute `metalx.target`, which the option `target` sets with all figures written out. A figure
    that is left out has its value in the profile, as in `#metalx.target<"m1-max", {cores = 24}>`. Each pass that
    decides by the target refuses an unknown profile, an unknown figure and an impossible value.
    [The page on targets](targets.md) has the profiles.
  }];
  let parameters = (ins Field<"::mlir::StringAttr", "The built-in profile that it starts from">:$profile,
                        Field<"::mlir::DictionaryAttr", "Its figures, by their names">:$figures);
  let assemblyFormat = "`<` $profile `,` $figures `>`";
}

def Target : Annotation<"metalx.target", Metalx_Target, "The GPU that the module is compiled for">;

#endif
