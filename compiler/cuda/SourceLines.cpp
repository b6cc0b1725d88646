#include "cuda/SourceLines.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace tw::cuda {
namespace {

// NVRTC lets a quotation mark end the name in the PTX, however it is escaped here, and ptxas keeps escapes as they are.
llvm::Error addDirective(std::string &text, size_t line, llvm::StringRef file) {
  llvm::SmallString<128> path(file);
  if (std::error_code error = llvm::sys::fs::make_absolute(path))
    return llvm::createFileError(file, error);
  llvm::sys::path::remove_dots(path);
  if (llvm::any_of(path, [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; }))
    return llvm::createStringError("a cubin's line table cannot name '" + path +
                                   "', which has a quotation mark, a backslash or a control character");
  text += ("#line " + llvm::Twine(line) + " \"" + path + "\"\n").str();
  return llvm::Error::success();
}

/// The range that one of our `#line` directives stands for, which may be unknown. Nothing for any other line.
std::optional<SourceRange> rangeOf(llvm::StringRef directive, const Source &source) {
  llvm::StringRef file = directive;
  size_t site = 0;
  if (!file.consume_front("#line ") || file.consumeInteger(10, site) || !file.consume_front(" \"") ||
      !file.consume_back("\"") || (file != siteFile && file != preludeFile))
    return std::nullopt;
  return file == siteFile && site - 1 < source.sites.size() ? source.sites[site - 1].origin.range : SourceRange();
}

} // namespace

std::string quoteSource(const Source &source, llvm::function_ref<llvm::StringRef(const SourceRange &)> firstLineOf) {
  std::string text, pending, last;
  for (llvm::StringRef line : llvm::split(llvm::StringRef(source.numberedText).rtrim('\n'), '\n')) {
    if (std::optional<SourceRange> range = rangeOf(line, source)) {
      pending = !range->isKnown() ? ""
                                  : llvm::formatv("{0}:{1}  {2}", llvm::sys::path::filename(range->file),
                                                  range->begin.line, firstLineOf(*range).trim())
                                        .str();
      // Nothing may end the comment early, or splice the next line into it.
      llvm::erase_if(pending, [](unsigned char byte) { return byte < ' '; });
      pending = llvm::StringRef(pending).rtrim("\\?/ ").str();
      continue;
    }
    if (!pending.empty() && pending != last && !line.ltrim().starts_with("}")) {
      text += std::string(line.size() - line.ltrim().size(), ' ') + "// " + pending + "\n";
      last = pending;
    }
    text += (line + "\n").str();
  }
  return text;
}

llvm::Expected<Source> withSourceLines(Source source, llvm::StringRef ownPath) {
  std::string text;
  if (llvm::Error error = addDirective(text, 2, ownPath))
    return error;
  size_t next = 2; // The number that the next line has in the file.
  for (llvm::StringRef line : llvm::split(llvm::StringRef(source.numberedText).rtrim('\n'), '\n')) {
    ++next;
    std::optional<SourceRange> range = rangeOf(line, source);
    if (!range)
      text += (line + "\n").str();
    else if (llvm::Error error = range->isKnown() ? addDirective(text, range->begin.line, range->file)
                                                  : addDirective(text, next, ownPath))
      return error;
  }
  source.text = source.numberedText = text;
  return source;
}

} // namespace tw::cuda
