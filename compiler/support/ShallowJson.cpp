#include "support/ShallowJson.h"

namespace tw {

llvm::Expected<llvm::json::Value> parseShallowJson(llvm::StringRef text) {
  constexpr int maxDepth = 100;
  int depth = 0;
  bool isInString = false;
  for (size_t index = 0; index < text.size(); ++index) {
    char letter = text[index];
    if (isInString && letter == '\\')
      ++index;
    else if (letter == '"')
      isInString = !isInString;
    else if (!isInString)
      depth += (letter == '[' || letter == '{') - (letter == ']' || letter == '}');
    if (depth > maxDepth)
      return llvm::createStringError("it nests more than 100 deep");
  }
  return llvm::json::parse(text);
}

} // namespace tw
