#include "python/launcher/Exchange.h"

#include "launch/Tensor.h"

#include "llvm/ADT/DenseMap.h"

namespace tw::launcher {
namespace {

using native::Ref;

// The layouts and numbers of version 1 of DLPack's ABI.
enum DeviceType : int32_t { Cpu = 1, Cuda = 2, PinnedHost = 3, Managed = 13 };

struct ElementType {
  uint8_t code, bits;
  uint16_t lanes;
};

struct Tensor {
  void *data;
  DeviceType deviceType;
  int32_t device;
  int32_t rank;
  ElementType type;
  const int64_t *shape, *strides;
  uint64_t offsetBytes;
};

constexpr int keyOf(int code, int bits, int lanes = 1) { return lanes << 16 | code << 8 | bits; }

std::optional<DType> dtypeOf(ElementType type) {
  static constexpr std::pair<int, DType> known[] = {
      {keyOf(2, 32), DType::Float32},    {keyOf(4, 16), DType::BFloat16},      {keyOf(2, 16), DType::Float16},
      {keyOf(0, 32), DType::Int32},      {keyOf(0, 64), DType::Int64},         {keyOf(10, 8), DType::Float8E4M3},
      {keyOf(1, 8), DType::UInt8},       {keyOf(0, 8), DType::Int8},           {keyOf(6, 8), DType::Bool},
      {keyOf(0, 16), DType::Int16},      {keyOf(1, 16), DType::UInt16},        {keyOf(1, 32), DType::UInt32},
      {keyOf(1, 64), DType::UInt64},     {keyOf(2, 64), DType::Float64},       {keyOf(12, 8), DType::Float8E5M2},
      {keyOf(14, 8), DType::Float8E8M0}, {keyOf(17, 4, 2), DType::Float4E2M1},
  };
  for (auto [key, dtype] : known)
    if (key == keyOf(type.code, type.bits, type.lanes))
      return dtype;
  return std::nullopt;
}

} // namespace

struct Exchange {
  uint32_t major, minor;
  const Exchange *older;
  void *allocate, *exportOwned, *importOwned;
  int (*describe)(void *object, Tensor *tensor);
  int (*currentStream)(DeviceType type, int32_t device, void **stream);
};

const Exchange *exchangeOf(PyObject *object) {
  // A type with a table is kept alive, so that no other takes its address.
  static llvm::SmallDenseMap<PyTypeObject *, const Exchange *, 8> tables;
  PyTypeObject *type = Py_TYPE(object);
  if (const Exchange *known = tables.lookup(type))
    return known;
  Ref capsule = native::attributeOf(reinterpret_cast<PyObject *>(type), "__dlpack_c_exchange_api__");
  const auto *table =
      static_cast<const Exchange *>(capsule ? PyCapsule_GetPointer(capsule.get(), "dlpack_exchange_api") : nullptr);
  PyErr_Clear();
  while (table && table->major != 1)
    table = table->older;
  if (!table || !table->describe || !table->currentStream)
    return nullptr;
  Py_INCREF(reinterpret_cast<PyObject *>(type));
  return tables[type] = table;
}

bool readTensor(const Exchange &exchange, PyObject *tensor, View &view) {
  Tensor read;
  if (exchange.describe(tensor, &read) != 0)
    return false;
  view.isPresent = true;
  view.address = reinterpret_cast<uint64_t>(read.data) + read.offsetBytes;
  view.device = read.deviceType == Cuda || read.deviceType == Managed     ? read.device
                : read.deviceType == Cpu || read.deviceType == PinnedHost ? hostDevice
                                                                          : foreignDevice;
  view.dtype = dtypeOf(read.type);
  view.elementBytes = (read.type.bits * read.type.lanes + 7) / 8;
  view.shape.assign(read.shape, read.shape + read.rank);
  if (read.strides)
    view.strides.assign(read.strides, read.strides + read.rank);
  else
    view.strides.assign(llvm::ArrayRef<int64_t>(launch::denseStrides(view.shape)));
  return true;
}

bool readStream(const Exchange &exchange, int device, void *&stream) {
  return exchange.currentStream(Cuda, device, &stream) == 0;
}

} // namespace tw::launcher
