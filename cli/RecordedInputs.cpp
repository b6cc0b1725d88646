#include "cli/RecordedInputs.h"

#include "cli/Command.h"
#include "launch/Npy.h"
#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"

#include <numeric>

namespace tw::cli {
namespace {

using language::RecordedTensor;
using launch::Expr;
using launch::Parameter;

/// In the parameter's elements, two of which may share a byte.
RecordedTensor unpacked(RecordedTensor tensor, const Parameter &parameter) {
  if (isSubByte(parameter.dtype) && !tensor.shape.empty()) {
    tensor.shape.back() *= 2;
    for (int64_t &stride : llvm::drop_end(tensor.strides))
      stride *= 2;
  }
  return tensor;
}

/// With -1 for a size that cannot be worked out.
std::vector<int64_t> shapeOf(const Parameter &parameter, const launch::Signature &signature,
                             const launch::Scalars &scalars) {
  std::vector<int64_t> values(signature.parameters.size());
  for (auto [each, value] : llvm::zip(signature.parameters, values))
    if (auto given = scalars.find(each.name); given != scalars.end())
      llvm::to_integer(given->second, value);
  std::vector<int64_t> shape;
  shape.reserve(parameter.shape.size());
  for (const Expr &size : parameter.shape)
    shape.push_back(size.evaluate(values, /*smCount=*/0).value_or(-1));
  return shape;
}

void bindSymbols(llvm::ArrayRef<Expr> declared, llvm::ArrayRef<int64_t> actual, const launch::Signature &signature,
                 launch::Scalars &scalars) {
  for (auto [size, number] : llvm::zip(declared, actual))
    if (size.kind == Expr::Kind::Parameter)
      scalars.try_emplace(signature.parameters[size.value].name, std::to_string(number));
}

} // namespace

llvm::Expected<std::shared_ptr<RecordedInputs>> RecordedInputs::load(const SourceRange &place) {
  llvm::Expected<language::RecordFile> file =
      language::parseRecords(place.file, language::readFromDisk(place.file).value_or(""));
  if (!file)
    return file.takeError();
  auto found =
      llvm::find_if(file->records, [&](const language::Record &each) { return each.line == place.begin.line; });
  if (found == file->records.end())
    return fail(ExitCode::BadUsage, place.file + " changed while it was read; try again");
  auto inputs = std::make_shared<RecordedInputs>();
  inputs->place_ = place;
  inputs->record_ = std::move(*found);
  return inputs;
}

std::string RecordedInputs::describe() const {
  return "the recorded call " + record_.id + (record_.origin.empty() ? "" : " of " + record_.origin);
}

std::optional<RecordedTensor> RecordedInputs::tensorFor(const Parameter &parameter) const {
  const llvm::json::Value *value = record_.launch() ? record_.launch()->get(parameter.name) : nullptr;
  return value && parameter.isTensor() ? language::recordedTensorOf(*value) : std::nullopt;
}

bool RecordedInputs::isAbsent(const Parameter &parameter) const {
  const llvm::json::Value *value = record_.launch() ? record_.launch()->get(parameter.name) : nullptr;
  return value && value->getAsNull() && parameter.isTensor();
}

void RecordedInputs::addSymbols(const launch::Signature &signature, launch::Scalars &scalars) const {
  std::vector<std::pair<const Parameter *, RecordedTensor>> tensors;
  for (const Parameter &parameter : signature.parameters)
    if (std::optional<RecordedTensor> tensor = tensorFor(parameter);
        tensor && tensor->shape.size() == parameter.shape.size())
      tensors.emplace_back(&parameter, unpacked(std::move(*tensor), parameter));
  for (const auto &[parameter, tensor] : tensors)
    bindSymbols(parameter->shape, tensor.shape, signature, scalars);
  // Under other sizes, the recorded strides could make rows overlap.
  for (const auto &[parameter, tensor] : tensors)
    if (llvm::all_of(llvm::zip(shapeOf(*parameter, signature, scalars), tensor.shape),
                     [](const auto &sizes) { return std::get<0>(sizes) <= std::get<1>(sizes); }))
      bindSymbols(parameter->strideElements, tensor.strides, signature, scalars);
  for (const Parameter &parameter : signature.parameters)
    if (std::vector<int64_t> ones(parameter.shape.size(), 1); isAbsent(parameter)) {
      bindSymbols(parameter.shape, ones, signature, scalars);
      bindSymbols(parameter.strideElements, ones, signature, scalars);
    }
}

llvm::Expected<const GivenInputs::Entry *> RecordedInputs::contentsOf(const launch::Signature &signature,
                                                                      const Parameter &parameter,
                                                                      const launch::Scalars &scalars) {
  std::optional<RecordedTensor> tensor = tensorFor(parameter);
  std::vector<int64_t> shape = shapeOf(parameter, signature, scalars);
  auto countOf = [](llvm::ArrayRef<int64_t> sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), uint64_t{1}, std::multiplies());
  };
  // The kernel gives a bare pointer a shape of its own.
  bool isReshaped =
      tensor && parameter.isPointer && !isSubByte(parameter.dtype) && countOf(tensor->shape) == countOf(shape);
  std::string problem;
  if (!tensor)
    problem = record_.launch() ? "has no tensor of that name" : "was compiled but never launched";
  else if (!isReshaped && unpacked(*tensor, parameter).shape != shape)
    problem = "has it with shape " + formatShape(tensor->shape) + ", where the kernel now takes " + formatShape(shape);
  else if (tensor->contents.empty())
    problem = "lacks its contents, which were over --max-tensor or --max-total, or passed in a CUDA graph";
  if (!problem.empty() && isFloat(parameter.dtype))
    return nullptr;
  if (!problem.empty())
    return fail(ExitCode::BadUsage, "'" + parameter.name + "' is a tensor of " + nameOf(parameter.dtype) +
                                        ", and only floats are made up, but " + describe() + " " + problem +
                                        "; record again, or pass --in or --inputs");
  GivenInputs::Entry &entry = contents_[parameter.name];
  if (!entry.tensor) {
    entry = {.name = parameter.name, .label = "the recorded '" + parameter.name + "'"};
    std::string file = language::tensorFolderOf(place_.file) + "/" + tensor->contents + ".npy";
    if (llvm::Error error = launch::readNpy(file).moveInto(entry.tensor))
      return fail(ExitCode::BadUsage, "cannot read " + entry.label + ": " + llvm::toString(std::move(error)) +
                                          "; that folder must travel with the records");
    if (isReshaped && countOf(entry.tensor->shape) == countOf(shape)) {
      entry.tensor->shape = shape;
      entry.tensor->strideElements = launch::denseStrides(shape);
    }
  }
  return &entry;
}

} // namespace tw::cli
