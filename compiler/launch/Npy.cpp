#include "launch/Npy.h"

#include "support/Files.h"
#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

namespace tw::launch {
namespace {

constexpr llvm::StringLiteral magic = "\x93NUMPY";
constexpr size_t maxAxes = 64; // NumPy's own limit.
constexpr size_t headerAlignment = 64;

struct TypeCode {
  llvm::StringLiteral code;
  DType dtype;
};

// NumPy saves the types of ml_dtypes under the last three codes, which say nothing but their width.
constexpr TypeCode typeCodes[] = {
    {"b1", DType::Bool},   {"i1", DType::Int8},    {"i2", DType::Int16},   {"i4", DType::Int32},
    {"i8", DType::Int64},  {"u1", DType::UInt8},   {"u2", DType::UInt16},  {"u4", DType::UInt32},
    {"u8", DType::UInt64}, {"f2", DType::Float16}, {"f4", DType::Float32}, {"f8", DType::Float64},
    {"V1", DType::UInt8},  {"V2", DType::UInt16},  {"f1", DType::UInt8},
};

struct Header {
  DType dtype = DType::Float32;
  bool isBigEndian = false;
  bool isFortranOrder = false;
  std::vector<int64_t> shape;
};

llvm::Error damaged() { return llvm::createStringError("the .npy header is damaged"); }

/// The text after `'key':` in the header's dictionary, or nothing.
llvm::StringRef valueOf(llvm::StringRef dictionary, llvm::StringRef key) {
  return dictionary.split(key).second.split(':').second.ltrim();
}

llvm::Error parseType(llvm::StringRef text, Header &header) {
  if (text.starts_with("["))
    return llvm::createStringError("the array holds records, but a tensor holds numbers");
  if (!text.consume_front("'") && !text.consume_front("\""))
    return damaged();
  llvm::StringRef code = text.take_front(text.find_first_of("'\""));
  header.isBigEndian = code.starts_with(">");
  const auto *found = llvm::find_if(typeCodes, [&](const TypeCode &type) { return type.code == code.ltrim("<>|="); });
  if (found == std::end(typeCodes))
    return llvm::createStringError("the array's type '" + code.take_front(16) +
                                   "' is not a bool, an integer or a float of up to 64 bits");
  header.dtype = found->dtype;
  return llvm::Error::success();
}

llvm::Error parseShape(llvm::StringRef text, Header &header) {
  if (!text.consume_front("("))
    return damaged();
  for (text = text.ltrim(); !text.starts_with(")"); text = text.ltrim("L, ")) {
    int64_t size = 0;
    if (text.consumeInteger(10, size) || size < 0 || header.shape.size() == maxAxes)
      return damaged();
    header.shape.push_back(size);
  }
  return llvm::Error::success();
}

/// Leaves `contents` at the first element.
llvm::Expected<Header> consumeHeader(llvm::StringRef &contents) {
  if (contents.starts_with("PK"))
    return llvm::createStringError("this is an archive (.npz or .pt); save each tensor with numpy.save");
  if (!contents.consume_front(magic))
    return llvm::createStringError("this is not an .npy file; save the tensor with numpy.save");
  if (contents.size() < 6 || contents[0] < 1 || contents[0] > 3)
    return damaged();
  bool isShort = contents[0] == 1;
  const char *lengthField = contents.data() + 2;
  size_t length = isShort ? llvm::support::endian::read16le(lengthField) : llvm::support::endian::read32le(lengthField);
  contents = contents.drop_front(isShort ? 4 : 6);
  if (length > contents.size())
    return llvm::createStringError("the file ends inside its header");
  llvm::StringRef dictionary = contents.take_front(length);
  contents = contents.drop_front(length);

  Header header;
  if (llvm::Error error = parseType(valueOf(dictionary, "descr"), header))
    return error;
  llvm::StringRef order = valueOf(dictionary, "fortran_order");
  header.isFortranOrder = order.starts_with("True");
  if (!header.isFortranOrder && !order.starts_with("False"))
    return damaged();
  if (llvm::Error error = parseShape(valueOf(dictionary, "shape"), header))
    return error;
  return header;
}

std::vector<int64_t> fortranStrides(std::vector<int64_t> shape) {
  std::ranges::reverse(shape);
  std::vector<int64_t> strides = denseStrides(shape);
  std::ranges::reverse(strides);
  return strides;
}

void writeHeader(llvm::raw_ostream &out, const Tensor &tensor) {
  const auto *type =
      llvm::find_if(typeCodes, [&](const TypeCode &row) { return row.dtype == carrierOf(tensor.dtype); });
  std::string dictionary = std::string("{'descr': '") + (bytesOf(tensor.dtype) == 1 ? '|' : '<') + type->code.str() +
                           "', 'fortran_order': False, 'shape': " + formatShape(tensor.shape) + ", }";
  size_t prefixBytes = magic.size() + 4;
  dictionary.resize(llvm::alignTo(prefixBytes + dictionary.size() + 1, headerAlignment) - prefixBytes, ' ');
  dictionary.back() = '\n';
  out << magic << '\1' << '\0';
  llvm::support::endian::write<uint16_t>(out, dictionary.size(), llvm::endianness::little);
  out << dictionary;
}

} // namespace

llvm::Expected<Tensor> parseNpy(llvm::StringRef contents) {
  llvm::Expected<Header> header = consumeHeader(contents);
  if (!header)
    return header.takeError();
  std::vector<int64_t> dense = denseStrides(header->shape);
  llvm::Expected<int64_t> size = spanBytes(header->dtype, header->shape, dense);
  if (!size)
    return size.takeError();
  if (std::cmp_less(contents.size(), *size))
    return llvm::createStringError("the file is cut short: shape " + formatShape(header->shape) + " needs " +
                                   formatCount(*size, "byte") + ", but it holds " + llvm::Twine(contents.size()));

  llvm::Expected<Tensor> tensor =
      Tensor::allocate(header->dtype, header->shape, header->isFortranOrder ? fortranStrides(header->shape) : dense);
  if (!tensor)
    return tensor;
  std::copy_n(contents.bytes_begin(), *size, tensor->bytes.begin());
  int width = bytesOf(header->dtype);
  if (header->isBigEndian)
    for (auto element = tensor->bytes.begin(); element != tensor->bytes.end(); element += width)
      std::reverse(element, element + width);
  if (header->isFortranOrder)
    return tensor->withStrides(dense);
  return tensor;
}

llvm::Expected<Tensor> readNpy(llvm::StringRef path) {
  // A pipe or a device might never end.
  if (bool isSpecial = false; !llvm::sys::fs::is_other(path, isSpecial) && isSpecial)
    return llvm::createFileError(path, llvm::createStringError("this is not a regular file"));
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return llvm::createFileError(path, file.getError());
  llvm::Expected<Tensor> tensor = parseNpy((*file)->getBuffer());
  if (!tensor)
    return llvm::createFileError(path, tensor.takeError());
  return tensor;
}

llvm::Error writeNpy(llvm::StringRef path, const Tensor &tensor) {
  llvm::Expected<Tensor> dense = tensor.withStrides(denseStrides(tensor.shape));
  if (!dense)
    return llvm::createFileError(path, dense.takeError());
  return writeFile(path, [&](llvm::raw_ostream &out) {
    writeHeader(out, *dense);
    out << llvm::toStringRef(dense->bytes);
  });
}

} // namespace tw::launch
