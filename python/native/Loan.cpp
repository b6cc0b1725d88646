#include "python/native/Loan.h"

#include "python/launcher/Binding.h"

#include <future>

namespace tw::native {

std::unique_ptr<Loan> Loan::take(const launch::Signature &signature, PyObject *slots, PyObject *spans) {
  auto loan = std::make_unique<Loan>();
  launch::Arguments &arguments = loan->arguments;
  auto at = [](PyObject *tuple, size_t index) -> int64_t {
    PyObject *item = PyTuple_GetItem(tuple, static_cast<Py_ssize_t>(index));
    return item ? PyLong_AsLongLong(item) : 0;
  };
  for (auto [index, parameter] : llvm::enumerate(signature.parameters))
    arguments.values.push_back(parameter.isTensor() ? 0 : at(slots, index));
  arguments.tensors.resize(signature.parameters.size());
  for (auto [index, parameter, tensor] : llvm::enumerate(signature.parameters, arguments.tensors)) {
    if (!parameter.isTensor())
      continue;
    auto *memory = reinterpret_cast<uint8_t *>(at(slots, index));
    int64_t bytes = at(spans, index);
    if (PyErr_Occurred())
      return nullptr;
    if (!parameter.isUsed && parameter.kind == launch::Parameter::Kind::Input && bytes == 0)
      continue;
    llvm::Expected<launcher::View> view = launcher::layOut(parameter, arguments.values);
    if (!view)
      return raiseAs("ArgumentError", signature.name + ": " + llvm::toString(view.takeError())), nullptr;
    view->isPresent = true;
    if (bytes < view->spanBytes())
      return raiseAs("ArgumentError", signature.name + ": on the CPU `" + parameter.name + "` must be a tensor of " +
                                          llvm::Twine(view->spanBytes()) + " bytes or more, but has " +
                                          llvm::Twine(bytes)),
             nullptr;
    tensor.dtype = isSubByte(parameter.dtype) ? launch::carrierOf(parameter.dtype) : parameter.dtype;
    tensor.shape.assign(view->shape.begin(), view->shape.end());
    tensor.strideElements.assign(view->strides.begin(), view->strides.end());
    tensor.bytes.borrow(memory, view->spanBytes());
    loan->borrowed_.push_back(index);
  }
  return PyErr_Occurred() ? nullptr : std::move(loan);
}

Loan::~Loan() {
  for (size_t index : borrowed_)
    arguments.tensors[index].bytes.giveBack();
}

PyObject *raiseAs(const char *type, const llvm::Twine &message) {
  Ref errors = Ref::steal(PyImport_ImportModule("tilewright.errors"));
  if (Ref kind = errors ? attributeOf(errors.get(), type) : Ref())
    PyErr_SetObject(kind.get(), makeString(message.str()).get());
  return nullptr;
}

bool runInterruptibly(llvm::function_ref<void()> work, llvm::function_ref<void()> stop) {
  std::future<void> done = std::async(std::launch::async, work);
  auto hasEnded = [&] {
    WithoutGil others;
    return done.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!hasEnded())
    if (PyErr_CheckSignals() != 0) {
      stop();
      WithoutGil others;
      done.wait();
      return false;
    }
  try {
    done.get();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
    return false;
  }
  return true;
}

} // namespace tw::native
