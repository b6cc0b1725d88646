#include "profiler/tuning/Judge.h"

#include "launch/PlanJson.h"
#include "profiler/Protocol.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::profiler::tuning {
namespace {

using launch::Parameter;

bool isResult(const Parameter &parameter) {
  return parameter.kind == Parameter::Kind::Output || (parameter.kind == Parameter::Kind::Input && parameter.isWritten);
}

bool isInput(const Parameter &parameter) { return parameter.kind == Parameter::Kind::Input; }

std::string hashOf(BoundCall bound, bool (*counts)(const Parameter &)) {
  std::string text;
  for (auto [parameter, tensor] : llvm::zip_equal(bound.signature.parameters, bound.arguments.tensors)) {
    if (!counts(parameter))
      continue;
    text += llvm::formatv("{0} ({1}) ({2}) {3};", tw::nameOf(tensor.dtype), llvm::iterator_range(tensor.shape),
                          llvm::iterator_range(tensor.strideElements), digestOf(llvm::toStringRef(tensor.bytes)));
  }
  return text;
}

llvm::json::Value jsonOf(const launch::Signature &signature) {
  return launch::toJSON(launch::LaunchPlan{.signature = signature});
}

} // namespace

Judge::Judge(launch::Signature signature, std::shared_ptr<const launch::Arguments> inputs, launch::Scalars scalars,
             AgreementOptions options)
    : signature_(std::move(signature)), inputs_(std::move(inputs)), scalars_(std::move(scalars)),
      options_(std::move(options)), inputsKey_(hashOf({signature_, *inputs_}, isInput)) {
  for (auto [parameter, value] : llvm::zip_equal(signature_.parameters, inputs_->values)) {
    if (parameter.kind == Parameter::Kind::Symbol)
      scalars_[parameter.name] = std::to_string(value);
    if (!parameter.isTensor())
      inputsKey_ += parameter.name + "=" + std::to_string(value) + ";";
  }
}

llvm::Expected<std::shared_ptr<const launch::Arguments>> Judge::inputsFor(const launch::Signature &signature) const {
  if (jsonOf(signature) == jsonOf(signature_))
    return inputs_;
  llvm::Expected<launch::Arguments> arguments = launch::allocateArguments(signature, scalars_);
  if (!arguments)
    return arguments.takeError();
  // A workspace whose size is tuned gets no contents from the first signature.
  for (auto [parameter, tensor] : llvm::zip_equal(signature.parameters, arguments->tensors))
    if (isInput(parameter))
      std::ranges::fill(tensor.bytes, 0);
  if (llvm::Error error = shareInputs({signature_, *inputs_}, signature, *arguments))
    return error;
  return std::make_shared<const launch::Arguments>(std::move(*arguments));
}

launch::Signature Judge::withReturned(launch::Signature signature) const {
  for (auto [index, parameter] : llvm::enumerate(signature.parameters)) {
    if (isInput(parameter) && llvm::is_contained(returnedInputs_, parameter.name)) {
      parameter.kind = Parameter::Kind::Output;
      signature.results.push_back(static_cast<int>(index));
    }
  }
  return signature;
}

void Judge::setVerdictKey(llvm::StringRef identity) {
  verdictKey_ = llvm::formatv("{0} {1} {2} {3} {4}", identity, encode(options_.tolerance.relative),
                              encode(options_.tolerance.absolute), options_.roundsToTf32, encode(options_.ignored));
}

void Judge::expect(std::map<int, launch::Tensor> results) {
  hasReference_ = true;
  wantedName_ = "the reference";
  wanted_.values = inputs_->values;
  for (auto [index, parameter, tensor] : llvm::enumerate(signature_.parameters, inputs_->tensors)) {
    auto given = results.find(static_cast<int>(index));
    if (given != results.end() && isInput(parameter))
      returnedInputs_.push_back(parameter.name);
    if (given == results.end() && isResult(parameter) && !llvm::is_contained(options_.ignored, parameter.name))
      options_.ignored.push_back(parameter.name);
    if (given != results.end())
      wanted_.tensors.push_back(std::move(given->second));
    else
      wanted_.tensors.push_back(tensor);
  }
  wantedSignature_ = withReturned(signature_);
  setVerdictKey(hashOf({wantedSignature_, wanted_}, isResult));
}

void Judge::expect(BoundCall results, int64_t holes, int row, llvm::StringRef identity) {
  wantedSignature_ = results.signature;
  wanted_ = results.arguments;
  wantedName_ = "row " + std::to_string(row);
  hasHoles_ = holes > 0;
  isVacuous_ = results.signature.results.empty() && results.arguments.tensors == inputs_->tensors;
  setVerdictKey(wantedName_ + " " + identity.str());
}

Trial Judge::compare(BoundCall got) const {
  llvm::Expected<Agreement> agreement =
      checkAgreement({withReturned(got.signature), got.arguments}, {wantedSignature_, wanted_}, options_);
  if (!agreement)
    return {Status::Unchecked, llvm::toString(agreement.takeError())};
  if (agreement->agrees())
    return {Status::Ok};
  if (agreement->outcome == Agreement::Outcome::Unchecked)
    return {Status::Unchecked, agreement->describe()};
  bool givesNans = !hasHoles_ && llvm::any_of(agreement->tensors, [](const auto &tensor) { return tensor.nans > 0; });
  return {Status::Wrong, "against " + wantedName_ + ", " + agreement->describe(), !hasReference_ && !givesNans};
}

Trial Judge::judge(BoundCall got) {
  std::string hash = hashOf(got, isResult);
  {
    std::scoped_lock lock(mutex_);
    if (auto known = verdicts_.find(hash); known != verdicts_.end())
      return known->second;
  }
  Trial verdict = compare(got);
  std::scoped_lock lock(mutex_);
  return verdicts_[hash] = verdict;
}

std::optional<int64_t> Judge::countHoles(BoundCall results) const {
  std::optional<Agreement> agreement = llvm::expectedToOptional(checkAgreement(results, results, options_));
  if (!agreement || !agreement->agrees())
    return std::nullopt;
  int64_t holes = 0;
  for (const TensorAgreement &tensor : agreement->tensors)
    holes += tensor.sharedNans + tensor.unwritten;
  return holes;
}

} // namespace tw::profiler::tuning
