// Findings as Python exceptions.
#include "python/native/World.h"

#include "cli/FindingsText.h"

namespace tw::native {

std::string render(ArrayRef<Diagnostic> findings, const Trees &trees) {
  cli::Sources sources;
  sources.readOnlyFrom([&](const std::string &path) -> std::optional<std::string> {
    for (const auto &tree : trees)
      if (tree->path() == path)
        return tree->text().str();
    return language::readFromDisk(path);
  });
  std::string text;
  llvm::raw_string_ostream stream(text);
  cli::Terminal terminal(stream);
  for (const Diagnostic &finding : findings)
    if (finding.range.file.empty()) // Plain Python's traceback says where.
      stream << cli::labelOf(finding) << ' ' << finding.message << '\n';
    else
      cli::printFinding(terminal, finding, sources);
  return StringRef(text).rtrim().str();
}

Ref makeError(ArrayRef<Diagnostic> findings, const Trees &trees, StringRef also) {
  std::vector<Ref> rows;
  for (const Diagnostic &finding : findings)
    rows.push_back(
        makeTuple({makeString(nameOf(finding.code)), makeString(nameOf(finding.severity)), makeString(finding.message),
                   makeString(finding.range.file), Ref::steal(PyLong_FromLong(finding.range.begin.line)),
                   Ref::steal(PyLong_FromLong(finding.range.begin.column))}));
  return callHost("make_error", {makeString(render(findings, trees)), makeTuple(rows), makeString(also)});
}

PyObject *raise(const Ref &exception) {
  if (exception) {
    // Unlike `PyErr_SetObject`, this leaves its context and its traceback as they are.
    PyErr_Restore(Py_NewRef(reinterpret_cast<PyObject *>(Py_TYPE(exception.get()))), Py_NewRef(exception.get()),
                  PyException_GetTraceback(exception.get()));
  }
  return nullptr;
}

} // namespace tw::native
