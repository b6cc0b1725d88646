// Turns plain data into bytes and back, for a message between two processes of the same binary.
//
// A struct travels field by field, found by reflection, so a field added to a report needs no change here.
#pragma once

#include "support/Diagnostic.h"
#include "support/Gpu.h"

#include <boost/pfr/core.hpp>

#include <algorithm>
#include <cassert>
#include <map>
#include <optional>
#include <variant>

namespace tw::wire {

template <class T, template <class...> class Template>
inline constexpr bool isA = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool isA<Template<Arguments...>, Template> = true;

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
void put(std::string &out, const T &value) {
  if constexpr (Number<T>) {
    out.append(reinterpret_cast<const char *>(&value), sizeof value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    put(out, value.size());
    out += value;
  } else if constexpr (std::is_same_v<T, const Gpu *>) {
    put(out, value ? value->name.str() : std::string());
  } else if constexpr (std::is_same_v<T, Diagnostic>) {
    const auto &[code, severity, range, message, related, fixes] = value;
    put(out, code), put(out, severity), put(out, range), put(out, message), put(out, related), put(out, fixes);
  } else if constexpr (isA<T, std::optional>) {
    put(out, value.has_value());
    if (value)
      put(out, *value);
  } else if constexpr (isA<T, std::variant>) {
    put(out, value.index());
    std::visit([&](const auto &alternative) { put(out, alternative); }, value);
  } else if constexpr (isA<T, std::pair>) {
    put(out, value.first), put(out, value.second);
  } else if constexpr (isA<T, std::vector> || isA<T, std::map>) {
    put(out, value.size());
    for (const auto &element : value)
      put(out, element);
  } else if constexpr (!std::is_empty_v<T>) {
    boost::pfr::for_each_field(value, [&](const auto &field) { put(out, field); });
  }
}

inline llvm::StringRef takeBytes(llvm::StringRef &in, size_t count) {
  assert(count <= in.size() && "the message is shorter than its type");
  return std::exchange(in, in.drop_front(count)).take_front(count);
}

template <class T>
T take(llvm::StringRef &in);

template <class Variant, size_t Index = 0>
Variant takeAlternative(llvm::StringRef &in, size_t index) {
  if constexpr (Index + 1 < std::variant_size_v<Variant>)
    if (index != Index)
      return takeAlternative<Variant, Index + 1>(in, index);
  return Variant(std::in_place_index<Index>, take<std::variant_alternative_t<Index, Variant>>(in));
}

/// Reads what `put` wrote from the front of `in`.
template <class T>
T take(llvm::StringRef &in) {
  if constexpr (Number<T>) {
    T value{};
    std::ranges::copy(takeBytes(in, sizeof value), reinterpret_cast<char *>(&value));
    return value;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return takeBytes(in, take<size_t>(in)).str();
  } else if constexpr (std::is_same_v<T, const Gpu *>) {
    return findGpu(take<std::string>(in));
  } else if constexpr (std::is_same_v<T, Diagnostic>) {
    Diagnostic value(take<Code>(in), {}, {});
    value.severity = take<Severity>(in);
    value.range = take<SourceRange>(in);
    value.message = take<std::string>(in);
    value.related = take<std::vector<RelatedPlace>>(in);
    value.fixes = take<std::vector<Fix>>(in);
    return value;
  } else if constexpr (isA<T, std::optional>) {
    return take<bool>(in) ? T(take<typename T::value_type>(in)) : std::nullopt;
  } else if constexpr (isA<T, std::variant>) {
    return takeAlternative<T>(in, take<size_t>(in));
  } else if constexpr (isA<T, std::pair>) {
    return T{take<std::remove_const_t<typename T::first_type>>(in), take<typename T::second_type>(in)};
  } else if constexpr (isA<T, std::vector> || isA<T, std::map>) {
    T values;
    for (auto left = take<size_t>(in); left > 0; --left)
      values.insert(values.end(), take<typename T::value_type>(in));
    return values;
  } else {
    T value{};
    if constexpr (!std::is_empty_v<T>)
      boost::pfr::for_each_field(value, [&]<class Field>(Field &field) { field = take<Field>(in); });
    return value;
  }
}

} // namespace tw::wire
