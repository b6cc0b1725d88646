// Visits every source range in plain data, such as a report. Like Wire.h, it finds fields by reflection.
#pragma once

#include "support/Wire.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tw::lsp {

template <class T>
void forEachRange(T &value, llvm::function_ref<void(SourceRange &)> visit) {
  using wire::isA;
  auto each = [&](auto &...parts) { (forEachRange(parts, visit), ...); };
  if constexpr (std::is_same_v<T, SourceRange>) {
    visit(value);
  } else if constexpr (std::is_same_v<T, Diagnostic>) {
    each(value.range, value.related, value.fixes);
  } else if constexpr (isA<T, std::optional>) {
    if (value)
      each(*value);
  } else if constexpr (isA<T, std::variant>) {
    std::visit(each, value);
  } else if constexpr (isA<T, std::pair>) {
    each(value.first, value.second);
  } else if constexpr (isA<T, std::vector> || isA<T, std::map>) {
    for (auto &element : value)
      each(element);
  } else if constexpr (std::is_aggregate_v<T> && !std::is_const_v<T> && !std::is_empty_v<T>) {
    boost::pfr::for_each_field(value, [&](auto &field) { each(field); });
  }
}

} // namespace tw::lsp
