// Asks Clang, and has NVRTC confirm what it finds, since the two do not accept quite the same language.
#include "analysis/Rejection.h"
#include "analysis/SourceText.h"
#include "analysis/foreign/Job.h"
#include "cuda/ForeignScope.h"
#include "cuda/Includes.h"
#include "python/Mistakes.h"
#include "support/Process.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace tw::foreign {
namespace {

using analysis::Complaint;
using llvm::StringRef;

/// Clang blames the start of a statement or the end of the one before, where NVRTC blames a later token.
constexpr int mostLinesApart = 8;

std::vector<std::string> argumentsFor(const cuda::Source &source, StringRef target,
                                      llvm::ArrayRef<std::string> toolkitFolders) {
  std::string number = target.drop_front(3).take_while(llvm::isDigit).str();
  std::vector<std::string> arguments = {"-U__CUDA_ARCH__", "-D__CUDA_ARCH__=" + number + "0",
                                        "-D__CUDA_ARCH_LIST__=" + number + "0"};
  if (target.ends_with("a"))
    llvm::append_values(arguments, "-D__CUDA_ARCH_FEAT_SM" + number + "_ALL",
                        "-D__CUDA_ARCH_SPECIFIC__=" + number + "0");
  if (std::optional<std::string> version = llvm::expectedToOptional(cuda::nvrtcVersion())) {
    auto [major, minor] = StringRef(*version).split('.');
    llvm::append_values(arguments, "-D__CUDACC_VER_MAJOR__=" + major.str(), "-D__CUDACC_VER_MINOR__=" + minor.str());
  }
  for (const std::string &flag : cuda::compileFlags(source, target))
    for (auto [nvrtc, clang] : {std::pair("--std=", "-std="), std::pair("--define-macro=", "-D"),
                                std::pair("--undefine-macro=", "-U"), std::pair("--include-path=", "-I")})
      if (StringRef value = flag; value.consume_front(nvrtc) && !value.empty())
        arguments.push_back(clang + value.str());
  for (const std::string &folder : toolkitFolders)
    arguments.push_back("-isystem" + folder);
  return arguments;
}

llvm::Expected<ParseReply> askClang(const Job &job, const cuda::Source &source, StringRef preamble) {
  std::string program = programFolder() + "/tl-clang";
  if (!llvm::sys::fs::exists(program))
    return llvm::createStringError("there is no " + program + ". Build it with `./dev build`");
  llvm::Expected<std::vector<std::string>> folders = cuda::findCudaHeaders();
  if (!folders)
    return folders.takeError();
  ParseRequest request{preamble.str(), job.text, argumentsFor(source, job.target, *folders)};
  llvm::append_range(request.emptyHeaders, cuda::replacedHeaders());
  for (const Probe &probe : job.probes)
    request.callees.push_back(probe.callee);
  llvm::Expected<ProcessResult> result = runProcess({program}, [&](llvm::raw_ostream &out) { out << encode(request); });
  if (!result)
    return result.takeError();
  if (result->status != 0)
    return llvm::createStringError("tl-clang crashed or ran out of time");
  llvm::Expected<ParseReply> reply = decodeReply(result->output->getBuffer());
  if (reply && reply->declarations.size() != job.probes.size())
    return llvm::createStringError("tl-clang gave a partial answer");
  return reply;
}

/// What NVRTC says of the same text.
class SecondOpinion {
public:
  SecondOpinion(const Job &job, StringRef preamble, StringRef log)
      : job_(job), text_(job.text), preambleLines_(static_cast<int>(preamble.count('\n'))),
        complaints_(analysis::readComplaints(log)) {}

  /// Null if NVRTC finds nothing wrong there.
  const Complaint *find(const ParseError &error) const {
    auto found = llvm::find_if(complaints_, [&](const Complaint &complaint) {
      bool isUndefined = complaint.message.contains("undefined") || complaint.message.contains("has no member") ||
                         complaint.message.contains("must be a class or namespace");
      const Place &place = error.remark.place;
      bool isCall = place.isInText && job_.probeAt(place.begin);
      return isAt(complaint, place) && (!isCall || !error.isUndeclared || isUndefined);
    });
    return found == complaints_.end() ? nullptr : &*found;
  }

private:
  bool isAt(const Complaint &complaint, const Place &place) const {
    auto line = static_cast<int>(complaint.line);
    auto isNear = [&](int other) { return other - 1 <= line && line <= other + mostLinesApart; };
    bool isInUnit = complaint.file.starts_with("/tilewright/");
    if (place.range.isKnown())
      return isNear(place.range.begin.line) && llvm::sys::fs::equivalent(complaint.file, place.range.file);
    if (!place.isInText)
      return isInUnit && line <= preambleLines_;
    line -= preambleLines_;
    if (!isInUnit || line < 1)
      return false;
    std::optional<size_t> own = job_.probeAt(place.begin);
    std::optional<size_t> other = job_.probeAt(text_.lineStart(line));
    if (own)
      return own == other;
    return isNear(text_.positionOf(place.begin).line) &&
           (!other || !job_.probes[*other].isNameOnly || complaint.message.starts_with("expected"));
  }

  const Job &job_;
  analysis::SourceText text_;
  int preambleLines_;
  std::vector<Complaint> complaints_;
};

/// A name near one of the author's own is a slip, even if TileLang's headers might have it.
bool isSlip(const Job &job, const ParseReply &reply, const ParseError &error) {
  const Place &place = error.remark.place;
  auto names = llvm::to_vector_of<StringRef>(reply.functions);
  return error.isUndeclared && place.isInText &&
         python::respell(StringRef(job.text).slice(place.begin, place.end), names)
             .value_or(python::Respelling())
             .isSure;
}

void keepConfirmed(const Job &job, const SecondOpinion &opinion, ParseReply &reply) {
  for (ParseError &error : std::exchange(reply.errors, {})) {
    const Complaint *complaint = opinion.find(error);
    // That is `unsupported`, and what follows may come of it.
    if (complaint && analysis::needsWhatWeLack(*complaint) && !isSlip(job, reply, error))
      return;
    if (complaint || error.isUnclosed)
      reply.errors.push_back(std::move(error));
  }
}

/// Whether it is about something that the author wrote and that is known.
bool counts(const Job &job, const ParseError &error) {
  std::vector<Remark> remarks = error.notes;
  remarks.push_back(error.remark);
  auto isGuessed = [&](const Remark &remark) {
    std::optional<size_t> probe = remark.place.isInText ? job.probeAt(remark.place.begin) : std::nullopt;
    return probe && job.probes[*probe].isNameOnly;
  };
  return llvm::any_of(remarks, [](const Remark &remark) { return remark.place.isAuthors(); }) &&
         (llvm::none_of(remarks, isGuessed) || (error.isUndeclared && isGuessed(error.remark))) &&
         !StringRef(error.remark.message).contains("file not found");
}

} // namespace

Verdict judge(const Job &job) {
  cuda::Source source{.hasForeignCode = true};
  source.flags.read(job.ownFlags, job.folder);
  source.flags.read(job.outerFlags, "");
  std::string preamble = cuda::foreignScope() + cuda::includeDirectives(source.flags.includeFiles);
  Verdict verdict;
  if (llvm::Error error = askClang(job, source, preamble).moveInto(verdict.reply))
    return {.problem = "Clang has not checked the foreign CUDA: " + llvm::toString(std::move(error))};
  std::erase_if(verdict.reply.errors, [&](const ParseError &error) { return !counts(job, error); });
  if (verdict.reply.errors.empty())
    return verdict;
  source.numberedText = preamble + job.text;
  llvm::Error rejection = cuda::compile(source, job.target).takeError();
  verdict.isConfirmed = !rejection.isA<cuda::Unavailable>();
  std::string log = llvm::toString(std::move(rejection));
  if (log.empty())
    verdict.reply.errors.clear();
  else if (verdict.isConfirmed)
    keepConfirmed(job, SecondOpinion(job, preamble, log), verdict.reply);
  return verdict;
}

} // namespace tw::foreign
