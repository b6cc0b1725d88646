#include "language/Surface.h"

#include "language/Api.h"
#include "language/Declarations.h"
#include "python/Interpreter.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::language {
namespace {

std::string signatureOf(const python::Function &function) {
  std::vector<std::string> parts;
  for (const Node *parameter : function.parameters()) {
    StringRef stars = parameter->passing == syntax::Passing::ExtraPositional ? "*"
                      : parameter->passing == syntax::Passing::ExtraKeywords ? "**"
                                                                             : "";
    if (parameter->text != "self")
      parts.push_back((stars + parameter->text + (parameter->children[1] ? "=" : "")).str());
  }
  return llvm::join(parts, ", ");
}

NameSupport supportOf(Interpreter &python, StringRef name) {
  auto [root, rest] = name.split('.');
  Value value = *python.findPackage("tilelang");
  if (root == "T")
    value = python.attribute(value, "language");
  for (StringRef member : llvm::split(rest, '.'))
    if (!member.empty())
      value = python.attribute(value, member);

  // `T.Ref` is read from the syntax of an annotation, and is never evaluated.
  NameSupport support{.isSupported = !value.isUnknown() || name == "T.Ref"};
  if (auto *dtype = value.as<DTypeObject>()) {
    StringRef element = StringRef(dtype->name).split('x').first;
    support.isDType = element != "handle";
    support.isSupported = !support.isDType || parseDType(element) || element == "float4_e2m1_unpacked";
  } else if (auto *native = value.as<python::Native>()) {
    support.signature = native->builtin.signature.str();
    support.takesBrackets = (native->builtin.flags & python::Builtin::CalledBySubscript) != 0;
  } else if (auto *function =
                 (value.as<python::Class>() ? python.attribute(value, "__init__") : value).as<python::Function>()) {
    support.signature = signatureOf(*function);
  }
  return support;
}

} // namespace

std::vector<NameSupport> supportOf(ArrayRef<std::string> names) {
  CallLog log;
  Interpreter python([](const std::string &) { return std::optional<std::string>(); }, knownGpus().front());
  installTileLang(python, log);
  python::SourceModule &module = python.addModule(syntax::parse("<names>", "pass\n"), false);
  std::vector<NameSupport> answers(names.size());
  for (size_t index = 0; index < names.size(); ++index)
    python.runTask(module, [&] { answers[index] = supportOf(python, names[index]); });
  return answers;
}

} // namespace tw::language
