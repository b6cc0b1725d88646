// Inspects many files: from the cache, or else side by side in processes of their own.
//
// Invariant: the result does not depend on the number of jobs, or on what the cache holds.
#pragma once

#include "cli/gate/Inspection.h"

namespace tw::cli {

struct SurveyFlags {
  int jobs = 0; ///< 0 is one for each core.
  int secondsPerFile = 600;
  bool skipsCache = false;
  bool takesIgnored = false;
  bool takesAllRecords = false;
  bool keepsDetails = true; ///< Each kernel's values and buffers.

  void declare(Arguments &arguments);
  int jobCount() const;
};

/// A quick test that saves most of a project's Python from being parsed.
bool mayHoldKernels(const FoundFile &file, const language::FileReader &read);

/// Whether `--schedule` sets anything.
bool overridesSchedule(const Options &options);

struct Survey {
  std::vector<analysis::FileReport> reports;
  std::vector<std::vector<Variant>> variants; ///< For each kernel of each report.
  Sources sources;
  bool lacksNvrtc = false;
  bool hasUncheckedBudget = false;
};

/// For going through findings in order. It keeps only the texts that the last one's file needed, not the project's.
class PassingSources {
public:
  explicit PassingSources(const Sources &start) : start_(start) {}

  Sources &at(const std::string &file) {
    if (file != file_)
      sources_ = start_;
    file_ = file;
    return sources_;
  }

private:
  const Sources &start_;
  Sources sources_ = start_;
  std::string file_;
};

/// Builds each selected kernel once, in this process. Fails on bad usage only.
llvm::Expected<Survey> surveyFiles(llvm::ArrayRef<FoundFile> files, const Options &options, Stage stage);
/// The same for every target and case. A crash is a finding on its file. With `readFile`, nothing is cached.
llvm::Expected<Survey> surveyProject(llvm::ArrayRef<FoundFile> files, const Options &options, Stage stage,
                                     const SurveyFlags &flags, const language::FileReader &readFile = nullptr);

} // namespace tw::cli
