#include "python/launcher/Call.h"

#include "launch/Tensor.h"
#include "python/launcher/Exchange.h"
#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"

#include <bit>

namespace tw::launcher {
namespace {

using launch::Parameter;
using native::Ref;

constexpr uint64_t tensorAlignment = 16;

Ref tupleOf(llvm::ArrayRef<int64_t> numbers) {
  Ref tuple = Ref::steal(PyTuple_New(std::ssize(numbers)));
  for (Py_ssize_t index = 0; tuple && index < std::ssize(numbers); ++index)
    PyTuple_SetItem(tuple.get(), index, PyLong_FromLongLong(numbers[index]));
  return tuple;
}

bool readSizes(PyObject *tuple, Sizes &sizes) {
  for (Py_ssize_t index = 0; index < PyTuple_Size(tuple); ++index)
    sizes.push_back(PyLong_AsLongLong(PyTuple_GetItem(tuple, index)));
  return !PyErr_Occurred();
}

/// "None", "3.5" or "a list".
std::string describe(PyObject *object) {
  bool isShort = object == Py_None || PyLong_Check(object) || PyFloat_Check(object);
  Ref text = Ref::steal(isShort ? PyObject_Repr(object) : PyType_GetName(Py_TYPE(object)));
  std::string words = text ? native::textOf(text.get()).value_or("").str() : "";
  PyErr_Clear();
  return isShort ? words : "a value of type " + words;
}

std::string nameOfDevice(int device) { return device == hostDevice ? "the CPU" : "cuda:" + std::to_string(device); }

/// Whether a plan launches nothing, as for a batch of none.
bool isIdle(const launch::LaunchPlan &plan, llvm::ArrayRef<int64_t> values, int smCount) {
  return llvm::all_of(plan.variants.back().launches, [&](const launch::Launch &launch) {
    return llvm::any_of(launch.grid, [&](const launch::Expr &size) { return size.evaluate(values, smCount) == 0; });
  });
}

/// Its functions return false with an exception set.
class Call {
public:
  Call(PyObject *self, Launcher &launcher, PyObject *arguments)
      : self_(self), launcher_(launcher), parameters_(launcher.plan.signature.parameters), arguments_(arguments),
        views_(parameters_.size()), values_(parameters_.size()), outputs_(parameters_.size()) {}

  Ref run(PyObject *observer) {
    if (!readArguments() || !chooseDevice())
      return {};
    if (llvm::Error error = bindSymbols(launcher_.plan.signature, views_, values_))
      return refuse(llvm::toString(std::move(error))), Ref();
    const Launcher::Code *code = device_ == hostDevice ? nullptr : findCode();
    if (device_ != hostDevice && !code)
      return {};
    if (code && code->standIn)
      return Ref::steal(PyObject_CallObject(code->standIn.get(), arguments_));
    if (Sizes positions = findMisaligned(); !positions.empty())
      return Ref::steal(PyObject_CallMethod(self_, "_call_aligned", "ON", arguments_, tupleOf(positions).release()));
    if (observer && !Ref::steal(PyObject_CallFunctionObjArgs(observer, self_, arguments_, nullptr)))
      return {};
    if (!allocate() || !(code ? launch(code->module) : simulate()))
      return {};
    const std::vector<int> &results = launcher_.plan.signature.results;
    if (results.size() == 1)
      return outputs_[results[0]];
    Ref list = Ref::steal(PyList_New(std::ssize(results)));
    for (Py_ssize_t position = 0; list && position < std::ssize(results); ++position)
      PyList_SetItem(list.get(), position, Py_NewRef(outputs_[results[position]].get()));
    return list;
  }

private:
  bool refuse(const llvm::Twine &problem, const char *type = "ArgumentError") const {
    return raiseError(type, launcher_.plan.signature.name + ": " + problem);
  }

  bool fail(llvm::Error error) const { return refuse(llvm::toString(std::move(error)), "LaunchError"); }

  bool readArguments() {
    if (Py_ssize_t count = PyTuple_Size(arguments_); count != std::ssize(launcher_.passed)) {
      auto names = llvm::map_range(launcher_.passed, [&](int index) { return parameters_[index].name; });
      return refuse("it takes " + formatCount(std::ssize(launcher_.passed), "argument") + " (" +
                    llvm::join(std::vector(names.begin(), names.end()), ", ") + "), but got " + llvm::Twine(count));
    }
    for (auto [position, index] : llvm::enumerate(launcher_.passed)) {
      PyObject *argument = PyTuple_GetItem(arguments_, static_cast<Py_ssize_t>(position));
      if (!(parameters_[index].isTensor() ? readInput(index, argument) : readScalar(index, argument)))
        return false;
    }
    return true;
  }

  /// Leaves the view absent if the object is no tensor.
  bool readView(PyObject *object, View &view, bool isWritten) const {
    if (const Exchange *exchange = exchangeOf(object))
      return readTensor(*exchange, object, view);
    Ref facts = Ref::steal(PyObject_CallMethod(self_, "_describe", "Oi", object, isWritten));
    if (!facts || facts.get() == Py_None)
      return static_cast<bool>(facts);
    const char *dtype = nullptr;
    PyObject *shape = nullptr;
    PyObject *strides = nullptr;
    view.isPresent = PyArg_ParseTuple(facts.get(), "KisiO!O!", &view.address, &view.device, &dtype, &view.elementBytes,
                                      &PyTuple_Type, &shape, &PyTuple_Type, &strides) != 0;
    if (view.isPresent)
      view.dtype = parseDType(dtype);
    return view.isPresent && readSizes(shape, view.shape) && readSizes(strides, view.strides);
  }

  bool readInput(int index, PyObject *argument) {
    const Parameter &parameter = parameters_[index];
    View &view = views_[index];
    if (argument == Py_None && (!parameter.isUsed || parameter.isPointer))
      return true;
    if (parameter.isPointer && PyLong_Check(argument)) {
      view.address = PyLong_AsUnsignedLongLong(argument);
      return !PyErr_Occurred() && (view.address % tensorAlignment == 0 ||
                                   refuse("the address `" + parameter.name + "` must be a multiple of 16, but is 0x" +
                                          llvm::utohexstr(view.address, /*LowerCase=*/true)));
    }
    if (argument != Py_None && !readView(argument, view, parameter.isWritten))
      return false;
    if (!view.isPresent)
      return refuse("`" + parameter.name + "` must be a tensor" +
                    (argument == Py_None ? ", since the kernel uses it" : "") + ", but is " + describe(argument));
    if (first_ < 0 || (parameter.isUsed && !parameters_[first_].isUsed)) {
      first_ = index;
      like_ = argument;
    }
    return true;
  }

  bool readScalar(int index, PyObject *argument) {
    DType dtype = parameters_[index].dtype;
    int64_t &value = values_[index];
    bool isInRange = true;
    if (isFloat(dtype)) {
      double number = PyFloat_AsDouble(argument);
      value = dtype == DType::Float32 ? std::bit_cast<uint32_t>(static_cast<float>(number))
                                      : static_cast<int64_t>(launch::encodeFloat(number, dtype));
    } else if (dtype == DType::Bool && !PyIndex_Check(argument) && PyNumber_Check(argument)) {
      value = PyObject_IsTrue(argument);
    } else if (Ref integer = Ref::steal(PyNumber_Index(argument)); integer && dtype == DType::UInt64) {
      value = static_cast<int64_t>(PyLong_AsUnsignedLongLong(integer.get()));
    } else if (integer) {
      value = PyLong_AsLongLong(integer.get());
      isInRange = fits(value, dtype);
    }
    if (isInRange && !PyErr_Occurred())
      return true;
    PyErr_Clear();
    return refuse("`" + parameters_[index].name + "` must be a number of type " + nameOf(dtype) + ", but is " +
                  describe(argument));
  }

  bool chooseDevice() {
    if (first_ < 0) {
      Ref device = Ref::steal(PyObject_CallMethod(self_, "_default_device", nullptr));
      device_ = device ? static_cast<int>(PyLong_AsLong(device.get())) : hostDevice;
      return !PyErr_Occurred();
    }
    device_ = views_[first_].device;
    for (auto [parameter, view] : llvm::zip_equal(parameters_, views_)) {
      if (view.isPresent && view.device == foreignDevice)
        return refuse("`" + parameter.name + "` must be on a CUDA device or the CPU, but is on neither");
      if (view.isPresent && parameter.isUsed && view.device != device_ && !view.isEmpty())
        return refuse("all tensors must be on one device, but `" + parameters_[first_].name + "` is on " +
                      nameOfDevice(device_) + " and `" + parameter.name + "` is on " + nameOfDevice(view.device));
    }
    return true;
  }

  Sizes findMisaligned() const {
    Sizes positions;
    // The simulator counts addresses from each tensor's start.
    if (device_ != hostDevice)
      for (auto [position, index] : llvm::enumerate(launcher_.passed))
        if (views_[index].address % tensorAlignment != 0 && parameters_[index].isUsed && !views_[index].isEmpty())
          positions.push_back(static_cast<int64_t>(position));
    return positions;
  }

  const Launcher::Allocators *findAllocators() {
    auto *type = reinterpret_cast<PyObject *>(Py_TYPE(like_));
    for (const Launcher::Allocators &known : launcher_.allocators)
      if (known.type.get() == type && known.device == device_)
        return &known;
    Launcher::Allocators made{Ref::borrow(type), device_, std::vector<Ref>(parameters_.size())};
    for (int index : launcher_.allocated) {
      std::string dtype = nameOf(parameters_[index].dtype).str();
      made.byParameter[index] =
          Ref::steal(PyObject_CallMethod(self_, "_allocator", "Ois", like_, device_, dtype.c_str()));
      if (!made.byParameter[index])
        return nullptr;
    }
    return &launcher_.allocators.emplace_back(std::move(made));
  }

  bool allocate() {
    if (launcher_.allocated.empty())
      return true;
    const Launcher::Allocators *allocators = findAllocators();
    if (!allocators)
      return false;
    for (int index : launcher_.allocated) {
      llvm::Expected<View> wanted = layOut(parameters_[index], values_);
      if (!wanted)
        return refuse(llvm::toString(wanted.takeError()));
      Ref shape = tupleOf(wanted->shape);
      Ref strides = tupleOf(wanted->strides);
      if (shape && strides)
        outputs_[index] = Ref::steal(
            PyObject_CallFunctionObjArgs(allocators->byParameter[index].get(), shape.get(), strides.get(), nullptr));
      if (!outputs_[index] || !readView(outputs_[index].get(), views_[index], /*isWritten=*/true))
        return false;
      if (like_ == Py_None)
        like_ = outputs_[index].get();
    }
    return true;
  }

  Sizes slots() const {
    Sizes slots(values_.begin(), values_.end());
    for (auto [parameter, view, slot] : llvm::zip_equal(parameters_, views_, slots))
      if (parameter.isTensor())
        slot = static_cast<int64_t>(view.address);
    return slots;
  }

  bool simulate() const {
    if (isIdle(launcher_.plan, values_, /*smCount=*/1))
      return true;
    auto spans = llvm::to_vector(llvm::map_range(views_, [](const View &view) { return view.spanBytes(); }));
    return static_cast<bool>(Ref::steal(
        PyObject_CallMethod(self_, "_simulate", "NN", tupleOf(slots()).release(), tupleOf(spans).release())));
  }

  const Launcher::Code *findCode() {
    if (auto known = launcher_.byDevice.find(device_); known != launcher_.byDevice.end())
      return &known->second;
    Ref image = Ref::steal(PyObject_CallMethod(self_, "_image", "i", device_));
    if (!image)
      return nullptr;
    Launcher::Code code;
    if (!PyBytes_Check(image.get()))
      code.standIn = image;
    else if (llvm::Error error =
                 Module::load(device_, {PyBytes_AsString(image.get()), static_cast<size_t>(PyBytes_Size(image.get()))},
                              launcher_.plan)
                     .moveInto(code.module))
      return fail(std::move(error)), nullptr;
    return &launcher_.byDevice.emplace(device_, std::move(code)).first->second;
  }

  bool findStream(void *&stream) const {
    if (const Exchange *exchange = exchangeOf(like_))
      return readStream(*exchange, device_, stream);
    Ref handle = Ref::steal(PyObject_CallMethod(self_, "_stream", "Oi", like_, device_));
    stream = handle ? PyLong_AsVoidPtr(handle.get()) : nullptr;
    return !PyErr_Occurred();
  }

  std::shared_ptr<const Launcher::Resolution> resolve(int smCount) {
    auto &last = launcher_.lastResolution;
    if (last && last->smCount == smCount && llvm::equal(last->values, values_))
      return last;
    Launcher::Resolution made{{values_.begin(), values_.end()}, smCount, {}};
    if (!isIdle(launcher_.plan, values_, smCount))
      if (llvm::Error error = launch::resolveLaunches(launcher_.plan, values_, smCount).moveInto(made.launches))
        return raiseError("ArgumentError", llvm::toString(std::move(error))), nullptr;
    return last = std::make_shared<const Launcher::Resolution>(std::move(made));
  }

  bool launch(const Module &module) {
    void *stream = nullptr;
    if (!findStream(stream))
      return false;
    std::shared_ptr<const Launcher::Resolution> resolution = resolve(module.smCount());
    if (!resolution)
      return false;
    Sizes arguments = slots();
    // A launch blocks while the driver's queue is full.
    llvm::Error error = [&] {
      native::WithoutGil others;
      return module.launch(resolution->launches, arguments, stream);
    }();
    return !error || fail(std::move(error));
  }

  PyObject *self_;
  Launcher &launcher_;
  llvm::ArrayRef<Parameter> parameters_;
  PyObject *arguments_;
  llvm::SmallVector<View, 16> views_;
  llvm::SmallVector<int64_t, 16> values_;
  llvm::SmallVector<Ref, 16> outputs_;
  int first_ = -1;           ///< The tensor that decides the device,
  PyObject *like_ = Py_None; ///< and whose library allocates the outputs.
  int device_ = hostDevice;
};

} // namespace

Launcher::Launcher(launch::LaunchPlan given) : plan(std::move(given)) {
  for (auto [index, parameter] : llvm::enumerate(plan.signature.parameters)) {
    if (parameter.kind == Parameter::Kind::Input || parameter.kind == Parameter::Kind::Scalar)
      passed.push_back(static_cast<int>(index));
    else if (parameter.isTensor())
      allocated.push_back(static_cast<int>(index));
  }
}

Ref call(PyObject *self, Launcher &launcher, PyObject *arguments, PyObject *observer) {
  return Call(self, launcher, arguments).run(observer);
}

bool raiseError(const char *type, const llvm::Twine &message) {
  Ref errors = Ref::steal(PyImport_ImportModule("tilewright.errors"));
  if (Ref kind = errors ? native::attributeOf(errors.get(), type) : Ref())
    PyErr_SetObject(kind.get(), native::makeString(message.str()).get());
  return false;
}

} // namespace tw::launcher
