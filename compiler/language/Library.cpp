#include "language/Library.h"

#include "python/Host.h"
#include "python/Interpreter.h"

namespace tw::language {
namespace {

constexpr std::pair<StringRef, StringRef> files[] = {
#include "language/Library.inc"
};

bool defines(StringRef text, StringRef name) {
  constexpr std::pair<StringRef, StringRef> forms[] = {{"class ", ":"}, {"class ", "("}, {"def ", "("}, {"", " = "}};
  return llvm::any_of(forms, [&](auto form) { return text.contains(("\n" + form.first + name + form.second).str()); });
}

} // namespace

std::optional<Value> findInLibrary(Interpreter &python, StringRef name) {
  for (auto [stem, text] : files) {
    if ((name.starts_with("_") && !name.starts_with("_tir_")) || !defines(text, name))
      continue;
    std::string path = ("<tilewright>/" + stem + ".py").str();
    if (python::Host *host = python::hostOf(python))
      return host->ask("library", {python.string(path), python.string(text), python.string(name)});
    if (!python.singletons.contains(path))
      python.singletons[path] = &python.addModule(syntax::parse(path, text), false);
    return python.attribute(python.singletons.lookup(path), name);
  }
  return std::nullopt;
}

} // namespace tw::language
