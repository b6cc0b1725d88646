// The C file: each launch plan as straight-line calls of `runtime/calls.c`.
#include "export/Interface.h"
#include "launch/MapTypes.h"
#include "support/Gpu.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

namespace tw::exports {
namespace {

constexpr size_t bytesOnALine = 28;

class Printer {
public:
  Printer(llvm::ArrayRef<TargetBuild> builds, llvm::raw_ostream &out)
      : builds_(builds), interface_(builds.front().plan.signature), names_(interface_.names.parameters), out_(out) {}

  void print(int cudaMajor) {
    llvm::StringRef once = "#pragma once\n";
    std::string header = printHeader(interface_.signature);
    out_ << header.erase(header.find(once), once.size()) << "\nenum { TW_CUDA_MAJOR = " << cudaMajor << " };\n\n"
         << runtimeFile("calls");
    for (const TargetBuild &build : builds_)
      printCubin(build);
    line(0, "\nstatic tw_target tw_targets[] = {{");
    for (const TargetBuild &build : builds_)
      line(2, "{{\"{0}\", {1}, {2}, tw_cubin_{0}, NULL},", build.plan.target, findTarget(build.plan.target)->capability,
           llvm::StringRef(build.plan.target).ends_with("a"));
    line(0, "};");
    printLaunchFunction();
    if (interface_.hasOutputs())
      printOutputsFunction();
  }

private:
  template <typename... Values>
  void line(int depth, const char *pattern, Values &&...values) {
    out_.indent(2 * depth) << llvm::formatv(pattern, std::forward<Values>(values)...) << "\n";
  }

  std::string label(size_t index) const { return quoted(interface_.parameters[index].name); }
  void returnOnFailure() { line(1, "if (!tw_ok(call))\n    return call->status;"); }

  void printCubin(const TargetBuild &build) {
    out_ << "\nstatic _Alignas(64) const unsigned char tw_cubin_" << build.plan.target << "[] = {";
    for (auto [index, byte] : llvm::enumerate(build.cubin.bytes()))
      out_ << (index % bytesOnALine == 0 ? "\n    " : "") << unsigned{byte} << ",";
    out_ << "\n};\n";
  }

  /// Checks dtypes and ranks, and gives the symbols their values.
  void printOpening(const std::string &declaration, bool takesOutputs) {
    line(0, "\n{0} {{", declaration);
    line(1, "tw_call *call = &(tw_call){{.kernel = {0}{1}};", quoted(interface_.signature.name),
         takesOutputs ? ", .stream = stream" : "");
    for (auto [index, parameter] : llvm::enumerate(interface_.parameters)) {
      if (parameter.isTensor() && !interface_.isUnchecked(index) && (takesOutputs || !interface_.isAllocated(index)))
        line(1, "tw_expect(call, {0}, {1}, \"{2}\", {3});", label(index), names_[index], nameOf(parameter.dtype),
             parameter.shape.size());
      else if (!interface_.sources.contains(index))
        line(1, "(void){0};", names_[index]);
    }
    returnOnFailure();
    for (const auto &[symbol, source] : interface_.sources) {
      DType dtype = interface_.parameters[symbol].dtype;
      int64_t most = llvm::maxIntN(std::min(bitsOf(dtype) + isUnsigned(dtype), 64));
      line(1, "__attribute__((unused)) int64_t {0} = tw_bind(call, {1}, {2}, {3}->{4}[{5}], {6});", names_[symbol],
           label(symbol), label(source.input), names_[source.input], source.field, source.axis, most);
    }
  }

  void printLaunchFunction() {
    printOpening(interface_.declareLaunch(), /*takesOutputs=*/true);
    auto targets = llvm::map_range(builds_, [](const TargetBuild &build) { return build.plan.target; });
    line(1, "const int target = tw_choose(call, tw_targets, {0}, \"{1}\");", builds_.size(),
         llvm::join(llvm::to_vector(targets), ", "));
    returnOnFailure();
    for (auto [index, parameter] : llvm::enumerate(interface_.parameters)) {
      if (parameter.isTensor() && !interface_.isUnchecked(index))
        line(1, "tw_expect_layout(call, {0}, {1}, {2}, {3});", label(index), names_[index],
             interface_.evaluate(parameter.shape), interface_.evaluate(parameter.strideElements));
      else if (parameter.isTensor() && parameter.isUsed)
        line(1, "if ({1} && {1}->data)\n    tw_expect_address(call, {0}, {1}->data);", label(index), names_[index]);
    }
    returnOnFailure();
    for (auto [target, build] : llvm::enumerate(builds_))
      for (const launch::Variant &variant : build.plan.variants)
        printVariant(target, variant);
    line(1, "tw_fail(call, TW_BAD_ARGUMENT, \"its TMA copies need tensors that are not empty, with rows that are "
            "multiples of 16 B\");");
    line(1, "return call->status;\n}");
  }

  void printVariant(size_t target, const launch::Variant &variant) {
    std::string conditions;
    for (const launch::Precondition &precondition : variant.preconditions)
      conditions +=
          llvm::formatv(" && tw_is_multiple({0}, {1})", interface_.evaluate(precondition.value), precondition.multiple);
    line(0, "\n  if (target == {0}{1}) {{", target, conditions);
    for (const launch::Launch &launch : variant.launches)
      printLaunch(launch);
    line(2, "return call->status;");
    line(1, "}");
  }

  std::string addressOf(size_t index) const {
    const std::string &name = names_[index];
    return interface_.isUnchecked(index) ? name + " ? " + name + "->data : NULL" : name + "->data";
  }

  void printLaunch(const launch::Launch &launch) {
    line(2, "{{");
    line(3, "static tw_function tw_kernel = {{{0}, {1}, {2}, {{{3}}, {4}, {{NULL}};", quoted(launch.kernel),
         launch.threads, launch.sharedBytes, llvm::iterator_range(launch.cluster), launch.cooperative);
    line(3, "const int64_t *grid = {0};", interface_.evaluate(launch.grid));
    line(3, "if (tw_has_blocks(call, &tw_kernel, grid)) {{");
    // The driver reads as many bytes as a parameter has, and a narrow symbol is the low bytes of its variable.
    std::string arguments;
    for (int index : launch.parameters)
      arguments += interface_.parameters[index].isTensor() ? "&(void *){" + addressOf(index) + "}, "
                                                           : "&" + names_[index] + ", ";
    if (!launch.tensorMaps.empty())
      line(4, "CUtensorMap maps[{0}];", launch.tensorMaps.size());
    for (auto [index, map] : llvm::enumerate(launch.tensorMaps)) {
      line(4, "tw_encode(call, &maps[{0}], {1}, {2}, CU_TENSOR_MAP_DATA_TYPE_{3}, CU_TENSOR_MAP_SWIZZLE_{4}, {5},",
           index, label(map.parameter), addressOf(map.parameter), launch::mapTypeOf(map.dtype).name,
           map.swizzleBytes == 0 ? "NONE" : std::to_string(map.swizzleBytes) + "B", map.sizes.size());
      line(9, "{0}, {1}, (const cuuint32_t[]){{{2}});", interface_.evaluate(map.sizes),
           interface_.evaluate(map.strideBytes), llvm::iterator_range(map.box));
      arguments += llvm::formatv("&maps[{0}], ", index);
    }
    line(4, "tw_launch(call, &tw_targets[target], &tw_kernel, grid, (void *[]){{{0}NULL});", arguments);
    line(3, "}");
    line(2, "}");
  }

  void printOutputsFunction() {
    printOpening(interface_.declareOutputs(), /*takesOutputs=*/false);
    for (auto [index, parameter] : llvm::enumerate(interface_.parameters))
      if (interface_.isAllocated(index))
        line(1, "tw_describe(call, {0}, \"{1}\", {2}, {3}, {4}, {5});", names_[index], nameOf(parameter.dtype),
             bitsOf(parameter.dtype), parameter.shape.size(), interface_.evaluate(parameter.shape),
             interface_.evaluate(parameter.strideElements));
    line(1, "return call->status;\n}");
  }

  llvm::ArrayRef<TargetBuild> builds_;
  Interface interface_;
  const std::vector<std::string> &names_;
  llvm::raw_ostream &out_;
};

} // namespace

std::string printLauncher(llvm::ArrayRef<TargetBuild> builds, int cudaMajor) {
  std::string text;
  llvm::raw_string_ostream out(text);
  Printer(builds, out).print(cudaMajor);
  return text;
}

} // namespace tw::exports
