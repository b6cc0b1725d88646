// The list of passes, for the compile driver and for tl-opt.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

struct Pass {
  llvm::StringRef name;
  llvm::StringRef summary;
  void (*run)(mlir::ModuleOp, PassContext &);
};

llvm::ArrayRef<Pass> pipeline();

} // namespace tw::passes
