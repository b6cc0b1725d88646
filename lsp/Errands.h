// Work that is done on request and needs the compiler: trying a fix, printing IR. It has a worker of its own, so that
// it neither waits for a compile nor holds one up.
//
// An errand is a function `Output work(const language::Request &, const Input &)`, where both types are plain data.
#pragma once

#include "lsp/Worker.h"
#include "support/Wire.h"

#include <deque>

namespace tw::lsp {

using ErrandFunction = std::string (*)(const language::Request &, llvm::StringRef input);

/// Filled before `main`. A worker is the same binary, so its table is the same.
std::vector<ErrandFunction> &errandFunctions();

template <auto Work>
struct Errand;

template <class Out, class In, Out (*Work)(const language::Request &, const In &)>
struct Errand<Work> {
  using Input = In;
  using Output = Out;

  static std::string run(const language::Request &request, llvm::StringRef input) {
    std::string output;
    wire::put(output, Work(request, wire::take<In>(input)));
    return output;
  }
  static inline const size_t number = (errandFunctions().push_back(run), errandFunctions().size() - 1);
};

class Errands {
public:
  struct Task {
    ErrandJob job;
    std::function<bool()> isWanted;
    /// An error says what became of the worker.
    std::function<void(llvm::Expected<std::string>)> done;
  };

  /// `answer` gives the files that the editor has open.
  Errands(EventLoop &loop, std::chrono::seconds timeLimit, std::function<FileAnswer(const FileWanted &)> answer);

  void add(Task task);
  /// Forgets the tasks that are no longer wanted.
  void prune();

private:
  void startNext();
  void finish(llvm::Expected<std::string> output);

  std::chrono::seconds timeLimit_;
  std::function<FileAnswer(const FileWanted &)> answer_;
  std::deque<Task> waiting_;
  std::optional<Task> running_;
  Worker worker_;
  Timer idle_;
};

} // namespace tw::lsp
