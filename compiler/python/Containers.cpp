// Indexing, comparing and changing the containers.
#include "python/ContainerParts.h"
#include "python/Host.h"
#include "python/Interpreter.h"
#include "python/Native.h"

namespace tw::python {
namespace {

using Kind = Sequence::Kind;

/// Whether it is compared part by part.
bool isRecord(Value value) {
  auto *instance = value.as<Instance>();
  return value.as<Sequence>() || (instance && instance->type.hasFields() && !instance->type.find("__eq__"));
}

/// Where `value` is among `size` keys: an int, None, or Unknown.
Value search(Interpreter &python, Value value, size_t size, llvm::function_ref<Value(size_t)> keyAt) {
  if (Unknown *inside = findUnknown(value))
    return inside;
  if (!python.spend(static_cast<int64_t>(size / 8)))
    return python.stopped();
  for (size_t index = 0; index < size; ++index) {
    Value key = keyAt(index);
    bool isEqual = key.isSame(value) || (value.string() && key.string() == value.string());
    // Other objects are keys by their identity. Comparing them could run code that changes the container.
    if (!isEqual && ((key.isNumber() && value.isNumber() && key.asFloat() == value.asFloat()) ||
                     (isRecord(key) && isRecord(value)) || (key.index() && key.index() == value.index()))) {
      Value answer = python.equal(key, value);
      if (answer.isUnknown())
        return answer;
      isEqual = answer.asInt() != 0;
    }
    if (isEqual)
      return Value::integer(index);
  }
  return {};
}

Value searchKeys(Interpreter &python, const Dict &dict, Value key) {
  Value found = search(python, key, dict.entries.size(),
                       [&](size_t index) { return index < dict.entries.size() ? dict.entries[index].first : Value(); });
  return found.isInt() && found.asInt() >= dict.entries.size() ? Value() : found;
}

Values joined(Values first, const Values &second) {
  llvm::append_range(first, second);
  return first;
}

Value compareItems(Interpreter &python, Op op, const Values &left, const Values &right) {
  for (size_t index = 0; index < left.size() && index < right.size(); ++index) {
    Value first = left[index];
    Value second = right[index];
    Value isEqual = python.equal(first, second);
    if (isEqual.isUnknown())
      return isEqual;
    if (isEqual.asInt() == 0)
      return python.binary(op, first, second);
  }
  return python.binary(op, Value::integer(left.size()), Value::integer(right.size()));
}

std::optional<Value> combineSets(Interpreter &python, Op op, const Sequence &left, const Sequence &right) {
  Values common, onlyLeft;
  for (Value item : Values(left.items))
    (searchItems(python, right.items, item).isNone() ? onlyLeft : common).push_back(item);
  if (op == Op::Equal || op == Op::NotEqual)
    return Value::boolean((onlyLeft.empty() && common.size() == right.items.size()) == (op == Op::Equal));
  if (op == Op::LessEqual)
    return Value::boolean(onlyLeft.empty());
  if (op == Op::BitOr)
    return python.sequence(Kind::Set, joined(left.items, right.items));
  if (op == Op::BitAnd || op == Op::Sub)
    return python.sequence(Kind::Set, op == Op::Sub ? onlyLeft : common);
  return python.unknown("this operation on sets is not evaluated");
}

Unknown *findUnknownWithin(Value value, int &budget, int depth) {
  if (!value.object() || --budget < 0 || depth > 16)
    return nullptr;
  if (value.isUnknown() || value.object()->taint)
    return value.isUnknown() ? value.as<Unknown>() : value.object()->taint;
  Unknown *found = nullptr;
  auto visit = [&](Value inner) {
    found = findUnknownWithin(inner, budget, depth + 1);
    return found || --budget < 0;
  };
  if (auto *sequence = value.as<Sequence>())
    std::ignore = llvm::any_of(sequence->items, visit);
  else if (auto *dict = value.as<Dict>())
    std::ignore = llvm::any_of(llvm::make_second_range(dict->entries), visit);
  else if (auto *slice = value.as<Slice>())
    std::ignore = visit(slice->start) || visit(slice->stop) || visit(slice->step);
  return found;
}

} // namespace

Value positionOf(Interpreter &python, Value index, Integer size, StringRef container) {
  std::optional<int64_t> position = index.index();
  if (index.isUnknown())
    return index;
  if (!position)
    return python.fail(Code::TypeMismatch, "a Python " + container +
                                               " needs an int known while tracing as its index, not " +
                                               describe(index));
  if (*position < -size || *position >= size)
    return python.fail(Code::BadValue,
                       "index " + repr(index) + " is outside this " + container + " of " + repr(Value::integer(size)));
  return Value::integer(*position < 0 ? *position + size : *position);
}

Value searchItems(Interpreter &python, const Values &items, Value value) {
  return search(python, value, items.size(),
                [&](size_t index) { return index < items.size() ? items[index] : Value(); });
}

Unknown *findUnknown(Value value) {
  int budget = 2048;
  return findUnknownWithin(value, budget, 0);
}

std::string Sequence::typeName() const {
  return kind == Kind::Tuple ? "tuple" : kind == Kind::List ? "list" : kind == Kind::Set ? "set" : "iterator";
}

std::optional<Value> Sequence::item(Interpreter &python, Value index) {
  if (kind != Kind::Tuple && kind != Kind::List)
    return std::nullopt;
  auto *slice = index.as<Slice>();
  if (!slice) {
    Value position = positionOf(python, index, items.size(), typeName());
    return position.isUnknown() ? position : items[position.asInt()];
  }
  Value positions = python.elements(slice->positions(python, static_cast<int64_t>(items.size())));
  if (positions.isUnknown())
    return positions;
  Values picked;
  for (Value position : positions.as<Sequence>()->items)
    picked.push_back(items[position.asInt()]);
  return python.sequence(kind, std::move(picked));
}

std::optional<Value> Sequence::binary(Interpreter &python, Op op, Value left, Value right) {
  Value other = left.object() == this ? right : left;
  auto *second = right.as<Sequence>();
  if (std::optional<int64_t> count = other.index(); count && op == Op::Mul) {
    if (!python.allowSize(static_cast<Integer>(items.size()) * *count))
      return python.stopped();
    Values repeated;
    for (int64_t round = 0; round < *count && !items.empty(); ++round)
      llvm::append_range(repeated, items);
    return python.sequence(kind, std::move(repeated));
  }
  if (left.object() != this || !second || second->kind != kind)
    return std::nullopt;
  if (kind == Kind::Set)
    return combineSets(python, op, *this, *second);
  if (syntax::isComparison(op))
    return compareItems(python, op, items, second->items);
  return op == Op::Add ? std::optional(python.sequence(kind, joined(items, second->items))) : std::nullopt;
}

std::optional<Value> Sequence::elements(Interpreter &python) {
  return kind == Kind::Iterator ? python.list(std::exchange(items, {})) : this;
}

bool Sequence::setItem(Interpreter &python, Value index, Value value) {
  if (kind != Kind::List)
    return false;
  Value position = index.as<Slice>() ? python.unknown("assigning to a slice of a list is not evaluated")
                                     : positionOf(python, index, items.size(), "list");
  if (position.isUnknown())
    taint = position.as<Unknown>();
  else if (python.beginChange(*this))
    items[position.asInt()] = value;
  return true;
}

void Sequence::add(Interpreter &python, Value value) {
  Value found = kind == Kind::Set ? searchItems(python, items, value) : Value();
  if (found.isUnknown())
    taint = found.as<Unknown>();
  else if (found.isNone() && python.beginChange(*this) && python.allowSize(items.size() + 1))
    items.push_back(value);
}

void Sequence::extend(Interpreter &python, Value iterable) {
  Value more = python.elements(iterable);
  if (more.isUnknown()) {
    taint = more.as<Unknown>();
    return;
  }
  for (Value value : Values(more.as<Sequence>()->items))
    add(python, value);
}

std::optional<Value> Dict::find(Interpreter &python, Value key) const {
  Value found = searchKeys(python, *this, key);
  if (found.isNone())
    return std::nullopt;
  return found.isUnknown() ? found : entries[found.asInt()].second;
}

std::optional<Value> Dict::item(Interpreter &python, Value index) {
  std::optional<Value> found = find(python, index);
  if (!found && !factory.isNone())
    setItem(python, index, *(found = python.call(factory, {})));
  return found ? *found : python.fail(Code::BadValue, "this dict has no key " + python::repr(index));
}

std::optional<Value> Dict::binary(Interpreter &python, Op op, Value left, Value right) {
  auto *other = right.as<Dict>();
  if (left.object() != this || !other)
    return std::nullopt;
  if (op == Op::BitOr) {
    auto *merged = python.make<Dict>();
    merged->update(python, left);
    merged->update(python, right);
    return merged;
  }
  if (op != Op::Equal && op != Op::NotEqual)
    return std::nullopt;
  Values mine{Value::integer(entries.size())};
  Values theirs{Value::integer(other->entries.size())};
  for (auto [key, value] : std::vector(entries)) {
    mine.push_back(value);
    theirs.push_back(other->find(python, key).value_or(python.make<Dict>()));
  }
  return compareItems(python, op, mine, theirs);
}

std::optional<Value> Dict::elements(Interpreter &python) {
  auto keys = llvm::make_first_range(entries);
  return python.list(Values(keys.begin(), keys.end()));
}

bool Dict::setItem(Interpreter &python, Value index, Value value) {
  Value found = searchKeys(python, *this, index);
  if (found.isUnknown())
    taint = found.as<Unknown>();
  else if (!python.beginChange(*this))
    return true;
  else if (found.isNone())
    entries.emplace_back(index, value);
  else
    entries[found.asInt()].second = value;
  return true;
}

void Dict::erase(Interpreter &python, Value key) {
  Value found = searchKeys(python, *this, key);
  if (found.isUnknown())
    taint = found.as<Unknown>();
  else if (!found.isNone() && python.beginChange(*this))
    entries.erase(entries.begin() + static_cast<ptrdiff_t>(found.asInt()));
}

void Dict::update(Interpreter &python, Value source) {
  if (Host *host = hostOf(python); host && host->owns(source))
    source = host->ask("pairs", source);
  if (auto *other = source.as<Dict>(); other && !other->taint) {
    for (auto [key, value] : std::vector(other->entries))
      setItem(python, key, value);
    return;
  }
  Call reader(python, "dict", {});
  for (Value entry : reader.itemsOf(source)) {
    Values pair = reader.itemsOf(entry);
    if (pair.size() == 2)
      setItem(python, pair[0], pair[1]);
    else
      reader.fail(Code::BadValue, {}, "a dict is made of pairs");
  }
  if (reader.failure)
    taint = reader.failure;
}

std::optional<Value> Slice::attribute(Interpreter &python, StringRef name) {
  if (name == "start" || name == "stop" || name == "step")
    return name == "start" ? start : name == "stop" ? stop : step;
  return std::nullopt;
}

Value Slice::positions(Interpreter &python, int64_t size) const {
  for (Value bound : {start, stop, step})
    if (!bound.isNone() && !bound.index())
      return bound.isUnknown()
                 ? bound
                 : python.fail(Code::TypeMismatch, "this slice needs ints known while tracing, not " + describe(bound));
  int64_t stride = step.index().value_or(1);
  if (stride == 0)
    return python.fail(Code::BadValue, "a slice's step cannot be zero");
  int64_t lowest = stride < 0 ? -1 : 0;
  auto place = [&](Value bound, bool isAtEnd) {
    std::optional<int64_t> position = bound.index();
    if (!position)
      return isAtEnd ? size + lowest : lowest;
    return std::clamp(*position < 0 ? *position + size : *position, lowest, size + lowest);
  };
  return python.make<Range>(place(start, stride < 0), place(stop, stride > 0), stride);
}

Integer Range::size() const {
  Integer span = step > 0 ? Integer{stop} - start : Integer{start} - stop;
  Integer stride = step > 0 ? Integer{step} : -Integer{step};
  return span <= 0 ? 0 : (span + stride - 1) / stride;
}

std::optional<Value> Range::attribute(Interpreter &python, StringRef name) {
  return python.make<Slice>(Value::integer(start), Value::integer(stop), Value::integer(step))->attribute(python, name);
}

std::optional<Value> Range::item(Interpreter &python, Value index) {
  if (index.as<Slice>())
    return python.item(python.elements(this), index);
  Value position = positionOf(python, index, size(), "range");
  return position.isUnknown() ? position : Value::integer(start + position.asInt() * step);
}

std::optional<Value> Range::elements(Interpreter &python) {
  if (!python.allowSize(size()))
    return python.stopped();
  Values items(static_cast<size_t>(size()));
  for (auto [index, item] : llvm::enumerate(items))
    item = Value::integer(start + static_cast<Integer>(index) * step);
  return python.list(std::move(items));
}

} // namespace tw::python
