// The operations and methods of `str`.
#include "python/Interpreter.h"
#include "python/Native.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

namespace tw::python {
namespace {

StringRef textOf(Call &call) { return *call.self.string(); }

Value hasAffix(Call &call, bool atStart) {
  Value affix = call["affix"];
  for (Value option : affix.as<Sequence>() ? call.items("affix") : Values{affix}) {
    std::optional<StringRef> text = option.string();
    if (!text)
      return option.isUnknown() ? option : call.mismatch("affix", "a string");
    if (atStart ? textOf(call).starts_with(*text) : textOf(call).ends_with(*text))
      return Value::boolean(true);
  }
  return Value::boolean(false);
}

Value join(Interpreter &python, const Values &items, StringRef separator) {
  std::string text;
  for (auto [index, item] : llvm::enumerate(items)) {
    if (item.isUnknown() || !python.allowSize(text.size()))
      return item.isUnknown() ? item : python.stopped();
    text += (index == 0 ? "" : separator.str()) + str(item);
  }
  return python.string(text);
}

Value split(Call &call, StringRef separator, int64_t limit) {
  llvm::SmallVector<StringRef> parts;
  if (separator.empty())
    llvm::SplitString(textOf(call), parts);
  else
    textOf(call).split(parts, separator, static_cast<int>(std::clamp<int64_t>(limit, -1, maxContainerSize)));
  Values items;
  for (StringRef part : parts)
    items.push_back(call.python.string(part));
  return call.python.list(std::move(items));
}

Value replace(Call &call) {
  if (call.string("old").empty())
    return call.python.unknown("replacing the empty string is not evaluated");
  return join(call.python, call.itemsOf(split(call, call.string("old"), -1)), call.string("new"));
}

Value formatFields(Call &call) {
  Values pieces;
  size_t next = 0;
  for (StringRef rest = textOf(call); !rest.empty();) {
    StringRef plain = rest.take_until([](char character) { return character == '{' || character == '}'; });
    rest = rest.drop_front(plain.size());
    pieces.push_back(call.python.string(plain));
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      pieces.push_back(call.python.string(rest.take_front()));
      rest = rest.drop_front(2);
    } else if (!rest.empty()) {
      auto [field, after] = rest.drop_front().split('}');
      auto [name, specification] = field.split(':');
      size_t position = name.empty() ? next++ : call.rest.size();
      name.getAsInteger(10, position);
      const auto *keyword = llvm::find_if(call.keywords, [&](const Argument &each) { return each.name == name; });
      if (position >= call.rest.size() && keyword == call.keywords.end())
        return call.python.unknown("this format string is not evaluated");
      pieces.push_back(
          format(call.python, position < call.rest.size() ? call.rest[position].value : keyword->value, specification));
      rest = after;
    }
  }
  return join(call.python, pieces, "");
}

template <bool Left, bool Right>
Value strip(Call &call) {
  StringRef characters = call.string("characters", " \t\n\r\f\v");
  StringRef text = Left ? textOf(call).ltrim(characters) : textOf(call);
  return call.python.string(Right ? text.rtrim(characters) : text);
}

template <bool AtStart>
Value removeAffix(Call &call) {
  StringRef text = textOf(call);
  AtStart ? text.consume_front(call.string("affix")) : text.consume_back(call.string("affix"));
  return call.python.string(text);
}

const Builtin methods[] = {
    {"startswith", "affix", [](Call &call) { return hasAffix(call, true); }, Builtin::Partial},
    {"endswith", "affix", [](Call &call) { return hasAffix(call, false); }, Builtin::Partial},
    {"removeprefix", "affix", removeAffix<true>},
    {"removesuffix", "affix", removeAffix<false>},
    {"lower", "", [](Call &call) { return call.python.string(textOf(call).lower()); }},
    {"upper", "", [](Call &call) { return call.python.string(textOf(call).upper()); }},
    {"strip", "characters=", strip<true, true>},
    {"lstrip", "characters=", strip<true, false>},
    {"rstrip", "characters=", strip<false, true>},
    {"isdigit", "",
     [](Call &call) { return Value::boolean(!textOf(call).empty() && llvm::all_of(textOf(call), llvm::isDigit)); }},
    {"join", "items", [](Call &call) { return join(call.python, call.items("items"), textOf(call)); }},
    {"split", "sep=, maxsplit=",
     [](Call &call) { return split(call, call.has("sep") ? call.string("sep") : "", call.integer("maxsplit", -1)); }},
    {"replace", "old, new", replace, Builtin::Partial},
    {"format", "*values, **named", formatFields},
};

/// `text % values`, for `%s`, `%d` and `%.3f`.
Value formatPercent(Interpreter &python, StringRef text, Value operand) {
  Values values = operand.as<Sequence>() ? operand.as<Sequence>()->items : Values{operand};
  Values pieces;
  for (Value value : values) {
    auto [plain, rest] = text.split('%');
    StringRef specification = rest.take_front(rest.take_until(llvm::isAlpha).size() + 1);
    if (specification.empty() || specification.contains('%'))
      return python.unknown("this format string is not evaluated");
    pieces.push_back(python.string(plain));
    pieces.push_back(format(python, value, specification == "s" ? "" : specification));
    text = rest.drop_front(specification.size());
  }
  pieces.push_back(python.string(text));
  return join(python, pieces, "");
}

} // namespace

Value format(Interpreter &python, Value value, StringRef specification) {
  if (Unknown *inside = findUnknown(value))
    return inside;
  if (specification.empty() || (specification == "d" && value.isInt()))
    return python.string(str(value));
  unsigned digits = 0;
  if (!value.isNumber() || !specification.consume_front(".") || !specification.consume_back("f") ||
      specification.getAsInteger(10, digits) || digits > 64)
    return python.unknown("this format is not evaluated");
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*f", digits, value.asFloat());
  return python.string(text);
}

std::string String::repr() const {
  std::string result = "'";
  for (char character : text)
    result += character == '\n'                        ? "\\n"
              : character == '\'' || character == '\\' ? std::string{'\\', character}
                                                       : std::string{character};
  return result + "'";
}

std::optional<Value> String::attribute(Interpreter &python, StringRef name) {
  python.spend(static_cast<int64_t>(text.size() / 64));
  return findBuiltin(python, methods, name, this);
}

std::optional<Value> String::item(Interpreter &python, Value index) {
  Value picked = python.item(python.elements(this), index);
  return picked.as<Sequence>() ? join(python, picked.as<Sequence>()->items, "") : picked;
}

std::optional<Value> String::binary(Interpreter &python, Op op, Value left, Value right) {
  if (op == Op::Add && left.string() && right.string())
    return python.string(*left.string() + *right.string());
  if (op == Op::Mod && left.object() == this)
    return formatPercent(python, text, right);
  std::optional<int64_t> count = (left.object() == this ? right : left).index();
  if (op != Op::Mul || !count)
    return std::nullopt;
  if (!python.allowSize(*count))
    return python.stopped();
  python.spend(std::max<int64_t>(*count, 0) / 8);
  return join(python, Values(std::max<int64_t>(*count, 0), this), "");
}

std::optional<Value> String::elements(Interpreter &python) {
  Values characters;
  for (StringRef rest = text; !rest.empty() && python.spend(1);) {
    StringRef character = rest.take_front(llvm::getNumBytesForUTF8(rest.front()));
    characters.push_back(python.string(character));
    rest = rest.drop_front(character.size());
  }
  return python.list(std::move(characters));
}

} // namespace tw::python
