// The blackwell dialect: tensor memory, the tensor cores of sm_100 and sm_120, and cluster launch control.
//
// BlackwellTile.td has the ops of tile IR, BlackwellThread.td those of thread IR, and this file those of both.
//
// The two blocks of a cluster of two are a pair, and the one of rank 0 is its leader. Every `pair` flag in a kernel
// has the same value, since the instructions' `.cta_group` must.

include "Base.td"

def Blackwell_Dialect : Dialect {
  let name = "blackwell";
  let cppNamespace = "::tw::blackwell";
  let dependentDialects = ["::tw::tile::TileDialect", "::tw::thread::ThreadDialect"];
}

class Blackwell_Op<string mnemonic, list<Trait> traits = []> : Op<Blackwell_Dialect, mnemonic, traits> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

class Blackwell_Type<string name> : Type<CPred<"::llvm::isa<::tw::" # name # ">($_self)">, name, "::tw::" # name>;
def Blackwell_Buffer : Blackwell_Type<"tile::BufferType">;
def Blackwell_Array : Blackwell_Type<"thread::ArrayType">;
def Blackwell_Region : Blackwell_Type<"tile::RegionType">, BuildableType<"$_builder.getType<::tw::tile::RegionType>()">;

def Blackwell_FenceOp : Blackwell_Op<"fence"> {
  let summary = "`tcgen05.fence::before_thread_sync`, or with `after`, `tcgen05.fence::after_thread_sync`";
  let arguments = (ins UnitAttr:$after);
  let assemblyFormat = "attr-dict";
}

def Blackwell_OutlineOp : Blackwell_Op<"outline"> {
  let summary = "`T.device_func`: what follows in its block is printed as a function that is not inlined. It does nothing";
  let assemblyFormat = "attr-dict";
}

include "BlackwellTile.td"
include "BlackwellThread.td"
