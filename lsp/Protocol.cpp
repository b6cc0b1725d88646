#include "lsp/Protocol.h"

#include "llvm/ADT/STLExtras.h"

#include <limits>

namespace tw::lsp {

using llvm::json::Array;
using llvm::json::Object;
using llvm::json::ObjectMapper;
using llvm::json::Path;
using llvm::json::Value;

// LLVM finds these by the namespace of their type.
static bool fromJSON(const Value &json, EditorPosition &position, Path path) {
  int64_t line = 0;
  int64_t character = 0;
  ObjectMapper object(json, path);
  if (!object || !object.map("line", line) || !object.map("character", character))
    return false;
  auto clamp = [](int64_t number) { return std::clamp<int64_t>(number, 0, std::numeric_limits<int>::max() - 1); };
  position = {static_cast<int>(clamp(line)), static_cast<int>(clamp(character))};
  return true;
}

static bool fromJSON(const Value &json, EditorRange &range, Path path) {
  ObjectMapper object(json, path);
  return object && object.map("start", range.start) && object.map("end", range.end);
}

static bool fromJSON(const Value &json, DocumentItem &item, Path path) {
  ObjectMapper object(json, path);
  return object && object.map("uri", item.uri) && object.map("version", item.version) && object.map("text", item.text);
}

static bool fromJSON(const Value &json, TextChange &change, Path path) {
  ObjectMapper object(json, path);
  return object && object.map("range", change.range) && object.map("text", change.text);
}

namespace {

const Value *lookUp(const Value &root, llvm::ArrayRef<llvm::StringRef> keys) {
  const Value *value = &root;
  for (llvm::StringRef key : keys)
    value = value && value->getAsObject() ? value->getAsObject()->get(key) : nullptr;
  return value;
}

llvm::StringRef nameOf(Encoding encoding) { return encoding == Encoding::Utf8 ? "utf-8" : "utf-16"; }

Value positionJson(const analysis::SourceText &source, Position position, Encoding encoding) {
  EditorPosition converted = toEditor(source, position, encoding);
  return Object{{"line", converted.line}, {"character", converted.character}};
}

Value rangeJson(const analysis::SourceText &source, const SourceRange &range, Encoding encoding) {
  return Object{{"start", positionJson(source, range.begin, encoding)},
                {"end", positionJson(source, std::max(range.begin, range.end), encoding)}};
}

} // namespace

Capabilities readCapabilities(const Value &initializeParams) {
  Capabilities capabilities;
  const Value *refresh = lookUp(initializeParams, {"capabilities", "workspace", "inlayHint", "refreshSupport"});
  capabilities.refreshesHints = refresh && refresh->getAsBoolean() == true;
  const Value *encodings = lookUp(initializeParams, {"capabilities", "general", "positionEncodings"});
  if (!encodings || !encodings->getAsArray())
    return capabilities;
  // The editor lists them in the order that it prefers.
  for (const Value &offered : llvm::reverse(*encodings->getAsArray()))
    for (Encoding encoding : {Encoding::Utf8, Encoding::Utf16})
      if (offered.getAsString() == nameOf(encoding))
        capabilities.encoding = encoding;
  return capabilities;
}

llvm::Expected<DocumentParams> readDocumentParams(const Value &params) {
  DocumentParams result;
  Path::Root root("params");
  ObjectMapper object(params, root);
  if (object && object.map("textDocument", result.document) && object.mapOptional("contentChanges", result.changes) &&
      object.map("range", result.range))
    return result;
  return root.getError();
}

Value initializeResult(Encoding encoding) {
  constexpr int incrementalSync = 2;
  return Object{{"capabilities", Object{{"positionEncoding", nameOf(encoding)},
                                        {"textDocumentSync", Object{{"openClose", true}, {"change", incrementalSync}}},
                                        {"inlayHintProvider", true}}},
                {"serverInfo", Object{{"name", "tl-lsp"}, {"version", TILEWRIGHT_VERSION}}}};
}

Value toJson(const Diagnostic &finding, const analysis::SourceText &source, Encoding encoding,
             llvm::function_ref<const EditorFile &(const std::string &path)> findFile) {
  Array related;
  for (const RelatedPlace &place : finding.related) {
    const EditorFile &file = findFile(normalPath(place.range.file));
    related.push_back(
        Object{{"location", Object{{"uri", file.uri}, {"range", rangeJson(file.source, place.range, encoding)}}},
               {"message", analysis::validUtf8(place.message)}});
  }
  return Object{{"range", rangeJson(source, finding.range, encoding)},
                {"severity", static_cast<int>(finding.severity) + 1},
                {"code", nameOf(finding.code)},
                {"source", "tilewright"},
                {"message", analysis::validUtf8(finding.message)},
                {"relatedInformation", std::move(related)}};
}

Value toJson(const InlayHint &hint, const analysis::SourceText &source, Encoding encoding) {
  Object json{{"position", positionJson(source, hint.position, encoding)},
              {"label", analysis::validUtf8(hint.label)},
              {"paddingLeft", true}};
  if (!hint.tooltip.empty())
    json["tooltip"] = analysis::validUtf8(hint.tooltip);
  return json;
}

} // namespace tw::lsp
