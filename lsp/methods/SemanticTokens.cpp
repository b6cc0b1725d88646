#include "lsp/features/SemanticTokens.h"

#include "lsp/methods/Methods.h"

namespace tw::lsp {
namespace {

using llvm::json::Array;
using llvm::json::Object;

/// In the order of `SemanticToken::Type` and of `MemoryScope`.
Object legend() {
  return Object{{"tokenTypes", Array{"variable", "parameter", "comment"}},
                {"tokenModifiers", Array{"global", "shared", "fragment", "local", "inactive"}}};
}

int modifiersOf(const SemanticToken &token) {
  constexpr int inactiveBit = 4;
  // Tensor memory holds accumulators, as fragments do.
  auto scope = token.scope == language::MemoryScope::Tmem ? language::MemoryScope::Fragment : token.scope;
  return 1 << (token.type == SemanticToken::Type::Inactive ? inactiveBit : static_cast<int>(scope));
}

void answer(const Session &session, const Query &query) {
  Array data;
  EditorPosition last;
  for (const SemanticToken &token : semanticTokensOf(query.snapshot, query.range.begin.line, query.range.end.line)) {
    EditorPosition begin = toEditor(query.snapshot.source, token.begin, session.encoding());
    EditorPosition end = toEditor(query.snapshot.source, token.end, session.encoding());
    for (int number : {begin.line - last.line, begin.character - (begin.line == last.line ? last.character : 0),
                       end.character - begin.character, static_cast<int>(token.type), modifiersOf(token)})
      data.push_back(number);
    last = begin;
  }
  query.reply(Object{{"data", std::move(data)}});
}

} // namespace

void addSemanticTokens(Session &session) {
  using Needs = DocumentMethod::Needs;
  session.advertise("semanticTokensProvider", Object{{"legend", legend()}, {"full", true}, {"range", true}});
  for (auto [name, needs] : {std::pair("textDocument/semanticTokens/full", Needs::Nothing),
                             std::pair("textDocument/semanticTokens/range", Needs::Range)})
    session.onQuery({.name = name, .needs = needs, .waits = true, .refresh = "semanticTokens"},
                    [&session](const Query &query) { answer(session, query); });
}

} // namespace tw::lsp
