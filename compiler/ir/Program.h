// A shared handle to a module of tile IR or thread IR, for callers that never include MLIR.
//
// Tile IR is one `tile.func`. Thread IR is a `thread.kernel` for each launch of each variant.
// Invariant: programs that share a context (a program and its clones) are used from one thread at a time.
#pragma once

#include "launch/LaunchPlan.h"

#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace mlir {
class MLIRContext;
class ModuleOp;
class Operation;
} // namespace mlir

namespace tw::ir {

class Program {
public:
  /// Holds nothing.
  Program() = default;
  /// An empty module in a new context that has every dialect we use.
  static Program create();
  /// Reads and verifies IR text; `name` is the file that errors mention.
  static llvm::Expected<Program> parse(llvm::StringRef text, llvm::StringRef name);

  explicit operator bool() const { return module_ != nullptr; }
  Program clone() const;
  /// An empty module in this program's context.
  Program createSibling() const;

  mlir::MLIRContext *context() const { return context_.get(); }
  mlir::ModuleOp module() const;

  llvm::Error verify() const;
  std::string print(bool withLocations = false) const;
  /// The parameters of tile IR as the front end built it. Fails on a size that the host cannot evaluate.
  llvm::Expected<launch::Signature> signature() const;

private:
  Program(std::shared_ptr<mlir::MLIRContext> context, mlir::Operation *module);

  std::shared_ptr<mlir::MLIRContext> context_;
  std::shared_ptr<mlir::Operation> module_;
};

} // namespace tw::ir
