// A fixed number of bytes. A large array takes memory only for the pages that are written, so a tensor of many
// gigabytes is cheap as long as little of it is used.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tw::launch {

class ByteArray {
public:
  ByteArray() = default;
  /// Throws `std::bad_alloc`, as a vector does.
  ByteArray(size_t size, uint8_t fill);
  ByteArray(const std::vector<uint8_t> &bytes) : ByteArray(bytes.size(), 0) { std::ranges::copy(bytes, data_); }
  ByteArray(const ByteArray &other) : ByteArray(other.size_, 0) { std::ranges::copy(other, data_); }
  ByteArray(ByteArray &&other) noexcept { swap(other); }
  ByteArray &operator=(ByteArray other) noexcept {
    swap(other);
    return *this;
  }
  ~ByteArray();

  /// Makes an empty array stand for memory of another's. It must be given back before the array ends or is assigned to.
  void borrow(uint8_t *data, size_t size) {
    data_ = data;
    size_ = size;
  }
  void giveBack() { borrow(nullptr, 0); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  uint8_t *data() { return data_; }
  const uint8_t *data() const { return data_; }
  uint8_t *begin() { return data_; }
  const uint8_t *begin() const { return data_; }
  uint8_t *end() { return data_ + size_; }
  const uint8_t *end() const { return data_ + size_; }
  uint8_t &operator[](size_t index) { return data_[index]; }
  const uint8_t &operator[](size_t index) const { return data_[index]; }

  bool operator==(const ByteArray &other) const { return std::ranges::equal(*this, other); }

private:
  void swap(ByteArray &other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  uint8_t *data_ = nullptr;
  size_t size_ = 0;
};

} // namespace tw::launch
