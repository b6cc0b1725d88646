#include "language/Essence.h"

#include "ir/Location.h"
#include "ir/Tile.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Path.h"

namespace tw::language {

Essence essenceOf(const ir::Program &tileProgram) {
  Essence essence;
  ir::Program bare = tileProgram.clone();
  tile::FuncOp func = *bare.module().getOps<tile::FuncOp>().begin();
  func.setName("kernel");
  mlir::NamedAttrList config(func.getConfigAttr());
  if (auto words = mlir::dyn_cast_if_present<mlir::ArrayAttr>(config.erase("tl.device_compile_flags")))
    for (llvm::StringRef word : words.getAsValueRange<mlir::StringAttr>())
      essence.flags.push_back(word.str());
  func.setConfigAttr(config.getDictionary(func.getContext()));
  func.walk([&](tile::LaunchOp launch) {
    if (essence.folder.empty())
      essence.folder = llvm::sys::path::parent_path(ir::originOf(launch.getLoc()).range.file).str();
    essence.pasted += launch.getPrelude().value_or("").str() + "\n";
  });
  llvm::raw_string_ostream out(essence.text);
  // The generic form can leave nothing out.
  func->print(out, mlir::OpPrintingFlags().printGenericOpForm().useLocalScope());
  return essence;
}

} // namespace tw::language
