#include "profiler/Ranking.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <array>
#include <map>

namespace tw::profiler {
namespace {

using llvm::StringRef;
using Kernels = std::map<std::pair<std::optional<KernelSource>, std::string>, RankedKernel>;

std::optional<KernelSource> parseSource(StringRef text) {
  std::optional<llvm::json::Value> value = llvm::expectedToOptional(llvm::json::parse(text));
  if (!value)
    return std::nullopt;
  KernelSource source;
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper fields(*value, root);
  bool isWhole = fields && fields.map("path", source.path) && fields.map("line", source.line) &&
                 fields.map("name", source.name) && fields.map("compiler", source.compiler);
  return isWhole ? std::optional(std::move(source)) : std::nullopt;
}

void addTimes(StringRef fields, std::map<int64_t, std::optional<KernelSource>> &sources, Kernels &kernels) {
  std::array<int64_t, 5> numbers{};
  for (int64_t &number : numbers)
    if (fields.consumeInteger(10, number) || !fields.consume_front("\t"))
      return;
  auto [source, count, total, shortest, longest] = numbers;
  RankedKernel &kernel = kernels[{sources[source], fields.str()}];
  kernel.launches += count;
  kernel.totalNanoseconds += total;
  kernel.shortestNanoseconds = std::min(kernel.shortestNanoseconds, shortest);
  kernel.longestNanoseconds = std::max(kernel.longestNanoseconds, longest);
}

void addProcess(StringRef text, Ranking &ranking, Kernels &kernels) {
  std::map<int64_t, std::optional<KernelSource>> sources;
  // What follows the last line break was cut off.
  for (StringRef line : llvm::split(text.take_front(text.rfind('\n') + 1), '\n')) {
    auto [word, rest] = line.split('\t');
    int64_t number = 0;
    if (word == "kernel")
      addTimes(rest, sources, kernels);
    else if (word == "source" && !rest.consumeInteger(10, number))
      sources[number] = parseSource(rest);
    else if (word == "lost" && llvm::to_integer(rest, number))
      ranking.lostLaunches += number;
    else if (word == "device" || word == "problem")
      (word == "device" ? ranking.devices : ranking.problems).insert(rest.str());
    ranking.processes += word == "start";
    ranking.processesCutShort += (word == "start") - (word == "end");
  }
}

} // namespace

Ranking readRanking(const std::string &folder) {
  Ranking ranking;
  Kernels kernels;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    if (auto file = llvm::MemoryBuffer::getFile(entry->path(), false, false, /*IsVolatile=*/true))
      addProcess((*file)->getBuffer(), ranking, kernels);
  for (auto &[key, kernel] : kernels) {
    kernel.source = key.first;
    kernel.name = llvm::demangle(key.second);
    ranking.kernels.push_back(std::move(kernel));
  }
  std::ranges::stable_sort(ranking.kernels, std::greater(), &RankedKernel::totalNanoseconds);
  return ranking;
}

std::string shortenKernelName(StringRef name) {
  name.consume_front("void ");
  int depth = 0;
  for (size_t index = name.size(); name.ends_with(")") && index-- > 0;) {
    depth += (name[index] == ')') - (name[index] == '(');
    if (depth == 0) {
      name = name.take_front(index);
      break;
    }
  }
  std::string text = name.str();
  for (StringRef noise : {"(anonymous namespace)::", "at::native::", "c10::", "std::"})
    for (size_t place = 0; (place = text.find(noise, place)) != std::string::npos;)
      text.erase(place, noise.size());
  return text;
}

} // namespace tw::profiler
