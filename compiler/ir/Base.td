// The tile dialect's definition and the enums and types that both dialects use.
#ifndef TILEWRIGHT_BASE
#define TILEWRIGHT_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tile_Enum<string name, list<list<string>> cases> : I32EnumAttr<name, name,
    !foreach(index, !range(cases), I32EnumAttrCase<cases[index][0], index, cases[index][1]>)> {
  let cppNamespace = "::tw::tile";
}

def Tile_Scope : Tile_Enum<"Scope",
    [["Global", "global"], ["Shared", "shared"], ["Fragment", "fragment"], ["Local", "local"], ["Tmem", "tmem"]]>;
def Tile_Policy : Tile_Enum<"Policy", [["Square", "square"], ["FullRow", "full_row"], ["FullCol", "full_col"]]>;
// Max and min drop a NaN operand. The abs forms take the absolute value of each element first. The last two are for
// memory that threads share: they give the new value and the old one.
def Tile_Combiner : Tile_Enum<"Combiner", [["Sum", "sum"], ["Max", "max"], ["Min", "min"], ["AbsSum", "abssum"],
    ["AbsMax", "absmax"], ["BitAnd", "bitand"], ["BitOr", "bitor"], ["BitXor", "bitxor"], ["Replace", "replace"],
    ["Keep", "keep"]]>;
def Tile_Order : Tile_Enum<"Order", [["Relaxed", "relaxed"], ["Acquire", "acquire"], ["Release", "release"],
    ["AcquireRelease", "acq_rel"], ["Sequential", "seq_cst"]]>;
// What a thread tells an mbarrier: that it arrives, that bytes are to come, both, or that it arrives once its earlier
// cp.async copies have landed (`cp.async.mbarrier.arrive.noinc`).
def Tile_Signal : Tile_Enum<"Signal", [["Arrive", "arrive"], ["Expect", "expect"], ["ArriveExpect", "arrive_expect"],
    ["ArriveAfterCopies", "arrive_after_copies"]]>;
def Tile_VoteKind : Tile_Enum<"VoteKind", [["Any", "any"], ["All", "all"], ["Ballot", "ballot"], ["Count", "count"],
    ["MatchAny", "match_any"], ["MatchAll", "match_all"], ["Active", "active"]]>;
def Tile_ShuffleKind : Tile_Enum<"ShuffleKind", [["Index", "idx"], ["Xor", "bfly"], ["Up", "up"], ["Down", "down"]]>;
// How tensor cores read bytes that each hold two integers, the first in the low bits.
def Tile_Nibbles : Tile_Enum<"Nibbles", [["Signed", "signed"], ["Unsigned", "unsigned"]]>;
// The three kinds of asynchronous work that a thread commits in groups: cp.async, TMA stores and wgmma.
def Tile_Queue : Tile_Enum<"Queue", [["Copies", "copies"], ["Stores", "stores"], ["Gemms", "gemms"]]>;

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tw::tile";
  let summary = "What the author wrote: buffers, and operations that a block's threads carry out together";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
}

def Tile_Pointer : TypeDef<Tile_Dialect, "Pointer"> {
  let mnemonic = "pointer";
  let summary = "The start of a tensor in global memory, or an address that foreign code is given";
}

def Tile_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat]>;
def Tile_Index : AnyTypeOf<[I32, I64]>;

#endif
