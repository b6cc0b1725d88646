#include "language/Expr.h"
#include "language/values/RecordedValues.h"
#include "python/Torch.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::language {

namespace json = llvm::json;

Value RecordDecoder::decode(const json::Value &value) {
  Value result;
  session_.python.runTask(session_.module, [&] { result = make(value); });
  return result;
}

python::Members RecordDecoder::decodeAll(const json::Object *fields) {
  python::Members members;
  session_.python.runTask(session_.module, [&] {
    if (fields)
      for (const auto *entry : json::sortedElements(*fields))
        members[keep(entry->first)] = make(entry->second);
  });
  return members;
}

python::SourceModule *RecordDecoder::moduleAt(StringRef file) {
  if (!file.ends_with(".py"))
    return nullptr;
  python::SourceModule *module = nullptr;
  session_.python.runTask(session_.module, [&] { module = session_.python.loadModule(root_ + "/" + file.str()); });
  return module;
}

StringRef RecordDecoder::keep(StringRef name) { return session_.python.make<python::String>(name.str())->text; }

Value RecordDecoder::make(const json::Value &value) {
  Interpreter &python = session_.python;
  if (value.getAsNull())
    return {};
  if (std::optional<bool> flag = value.getAsBoolean())
    return Value::boolean(*flag);
  if (std::optional<int64_t> number = value.getAsInteger())
    return Value::integer(*number);
  if (std::optional<uint64_t> number = value.getAsUINT64())
    return Value::integer(*number);
  if (std::optional<StringRef> text = value.getAsString())
    return python.string(*text);
  if (value.getAsArray())
    return makeTagged("list", value);
  if (std::optional<RecordedTensor> recorded = recordedTensorOf(value)) {
    auto *tensor = python.make<python::Tensor>(python::Tensor::Shape(recorded->shape.begin(), recorded->shape.end()),
                                               python::torchDType(python, recorded->dtype));
    tensor->strides.assign(recorded->strides.begin(), recorded->strides.end());
    return tensor;
  }
  const json::Object *object = value.getAsObject();
  return object && object->size() == 1 ? makeTagged(object->begin()->first, object->begin()->second)
                                       : makeTagged("", value);
}

Value RecordDecoder::makeTagged(StringRef kind, const json::Value &content) {
  Interpreter &python = session_.python;
  StringRef text = content.getAsString().value_or("");
  const json::Object *fields = content.getAsObject();
  if (const json::Array *array = content.getAsArray()) {
    Values items;
    for (const json::Value &item : *array)
      items.push_back(make(item));
    if (kind == "list" || kind == "tuple")
      return kind == "list" ? python.list(std::move(items)) : python.tuple(std::move(items));
    auto isPair = [](Value item) {
      return item.as<python::Sequence>() && item.as<python::Sequence>()->items.size() == 2;
    };
    if (kind == "set" || (kind == "dict" && llvm::all_of(items, isPair)))
      return python.call(*python::findPythonBuiltin(python, kind), python::Argument{python.list(std::move(items))});
  }
  if (double number = 0; kind == "float" && llvm::to_float(text, number))
    return Value::real(number);
  if (kind == "dtype" && isDTypeName(text))
    return dtypeObject(python, text);
  if (kind == "torchDtype")
    return python::torchDType(python, text);
  if (kind == "device")
    return python.call(*python::resolveTorch(python, "torch.device"), python::Argument{python.string(text)});
  if (kind == "named" && fields)
    return findNamed(*fields);
  if (kind == "object" && fields)
    return makeObject(*fields);
  if (kind == "symbol" && fields) {
    StringRef name = fields->getString("name").value_or("size");
    Value &symbol = symbols_[name];
    if (symbol.isNone())
      symbol = Exprs(python).symbol(keep(name), fields->getString("dtype") == "int64" ? DType::Int64 : DType::Int32);
    return symbol;
  }
  return python.unknown(text == "reassigned" ? "a parameter that its function assigns to is not recorded"
                        : kind == "unknown"  ? "a record cannot hold the `" + text.str() + "` that was passed"
                                             : "the record has a value that cannot be read");
}

Value RecordDecoder::findNamed(const json::Object &where) {
  Interpreter &python = session_.python;
  StringRef name = where.getString("name").value_or("?");
  Value found;
  // A name that has gone since is no mistake of the kernel's.
  python.runTask(session_.module, [&] {
    if (std::optional<StringRef> module = where.getString("module")) {
      if (*module == "builtins")
        found = python::findPythonBuiltin(python, name).value_or(Value());
      else
        found = python.importModule(module->ltrim('_'), session_.module);
    } else if (python::SourceModule *file = moduleAt(where.getString("file").value_or(""))) {
      found = file;
    }
    for (StringRef part : llvm::split(name, '.'))
      if (!found.isNone() && where.getString("module") != "builtins")
        found = python.attribute(found, keep(part));
  });
  return found.isNone() || found.isUnknown()
             ? python.unknown("the recorded call passes `" + name + "`, which cannot be found or evaluated")
             : found;
}

/// No constructor runs: the fields are what it left. Methods and properties come from the source.
Value RecordDecoder::makeObject(const json::Object &content) {
  Interpreter &python = session_.python;
  python::Members fields = decodeAll(content.getObject("fields"));
  auto *type = findNamed(content).as<python::Class>();
  if (!type)
    return python::makeRecord(python, content.getString("name").value_or("object"), fields.takeVector());
  auto *instance = python.make<python::Instance>(*type);
  for (StringRef name : type->fields) {
    std::optional<Value> fallback = type->find(name);
    // A field that has been added since takes its default.
    if (fields.contains(name) || (fallback && !fallback->as<python::Field>()))
      instance->members[name] = fields.contains(name) ? fields[name] : *fallback;
    else if (type->hasFields())
      instance->members[name] = python.unknown("the field `" + name + "` is newer than the recorded call");
  }
  for (const auto &field : fields)
    instance->members.insert(field);
  return instance;
}

} // namespace tw::language
