#include "ir/Program.h"

#include "ir/Blackwell.h"
#include "ir/HostExpr.h"
#include "ir/Probe.h"
#include "ir/Thread.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tw::ir {
namespace {

std::shared_ptr<MLIRContext> createContext() {
  auto context = std::make_shared<MLIRContext>(MLIRContext::Threading::DISABLED);
  context->loadDialect<arith::ArithDialect, math::MathDialect, scf::SCFDialect, tile::TileDialect,
                       thread::ThreadDialect, probe::ProbeDialect, blackwell::BlackwellDialect>();
  return context;
}

/// Runs `action`, and turns what MLIR reports meanwhile into an error if it fails.
llvm::Error captureErrors(MLIRContext *context, function_ref<LogicalResult()> action) {
  std::string text;
  llvm::raw_string_ostream out(text);
  ScopedDiagnosticHandler handler(
      context, [&](mlir::Diagnostic &diagnostic) { out << diagnostic.getLocation() << ": " << diagnostic << '\n'; });
  if (succeeded(action()))
    return llvm::Error::success();
  return llvm::createStringError(StringRef(text).rtrim());
}

/// Whether anything may write through a pointer, a buffer or a region.
bool isWritten(Value value) {
  return llvm::any_of(value.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<tile::TensorOp, tile::RegionOp>(user))
      return isWritten(user->getResult(0));
    if (isa<tile::CopyOp, tile::TmaLoadOp, tile::CpAsyncOp>(user))
      return use.getOperandNumber() != 0;
    if (auto call = dyn_cast<tile::CallOp>(user))
      return (call.getAccesses()[use.getOperandNumber()] & 2) != 0;
    if (auto atomic = dyn_cast<tile::AtomicOp>(user))
      return atomic.getCombiner() != tile::Combiner::Keep;
    return !isa<tile::LoadOp>(user);
  });
}

bool appendExprs(ValueRange values, std::vector<launch::Expr> &exprs) {
  for (Value value : values) {
    std::optional<launch::Expr> expr = toHostExpr(value);
    if (!expr)
      return false;
    exprs.push_back(std::move(*expr));
  }
  return true;
}

} // namespace

// The module's deleter keeps the context alive, whatever the order in which handles are assigned.
Program::Program(std::shared_ptr<MLIRContext> context, Operation *module)
    : context_(std::move(context)), module_(module, [context = context_](Operation *op) { op->erase(); }) {}

Program Program::create() {
  std::shared_ptr<MLIRContext> context = createContext();
  return {context, ModuleOp::create(UnknownLoc::get(context.get()))};
}

llvm::Expected<Program> Program::parse(StringRef text, StringRef name) {
  std::shared_ptr<MLIRContext> context = createContext();
  OwningOpRef<ModuleOp> module;
  if (llvm::Error error = captureErrors(context.get(), [&] {
        module = parseSourceString<ModuleOp>(text, ParserConfig(context.get()), name);
        return success(static_cast<bool>(module));
      }))
    return error;
  return Program(context, module.release());
}

Program Program::clone() const { return {context_, module_->clone()}; }

Program Program::createSibling() const { return {context_, ModuleOp::create(UnknownLoc::get(context()))}; }

ModuleOp Program::module() const { return cast<ModuleOp>(module_.get()); }

llvm::Error Program::verify() const {
  return captureErrors(context(), [&] { return mlir::verify(module_.get()); });
}

std::string Program::print(bool withLocations) const {
  std::string text;
  llvm::raw_string_ostream out(text);
  // Only the generic form has the locations of a loop's counters, which hold their names.
  module_->print(out,
                 OpPrintingFlags().enableDebugInfo(withLocations).printGenericOpForm(withLocations).useLocalScope());
  return text + '\n';
}

llvm::Expected<launch::Signature> Program::signature() const {
  using Kind = launch::Parameter::Kind;
  tile::FuncOp func = *module().getOps<tile::FuncOp>().begin();
  launch::Signature signature{func.getName().str(), {}, func.getReturns().vec()};
  for (auto [argument, entry] :
       llvm::zip_equal(func.getBody()->getArguments(), func.getParameters().getAsRange<DictionaryAttr>())) {
    launch::Parameter &parameter = signature.parameters.emplace_back();
    parameter.name = entry.getAs<StringAttr>("name").str();
    parameter.dtype = parseDType(entry.getAs<StringAttr>("dtype")).value_or(DType::UInt8);
    parameter.kind = llvm::StringSwitch<Kind>(entry.getAs<StringAttr>("kind"))
                         .Case("output", Kind::Output)
                         .Case("scratch", Kind::Scratch)
                         .Case("scalar", Kind::Scalar)
                         .Case("symbol", Kind::Symbol)
                         .Default(Kind::Input);
    if (!parameter.isTensor())
      continue;
    parameter.isWritten = isWritten(argument);
    auto tensors = func.getOps<tile::TensorOp>();
    auto declared = llvm::find_if(tensors, [&](tile::TensorOp tensor) { return tensor.getPointer() == argument; });
    if (declared == tensors.end() || !appendExprs((*declared).getSizes(), parameter.shape) ||
        !appendExprs((*declared).getStrides(), parameter.strideElements))
      return llvm::createStringError("the shape of `" + parameter.name + "` cannot be worked out before the launch");
    parameter.isPointer = (*declared)->hasAttr("over_pointer");
  }
  return signature;
}

} // namespace tw::ir
