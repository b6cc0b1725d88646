// What the names of a kernel held while it was traced, as plain data for the editor. Recorder.h fills it in.
//
// Invariant: its size is bounded by that of the source, however often a statement ran.
#pragma once

#include "support/Source.h"

#include <cstdint>
#include <optional>

namespace tw::language {

enum class MemoryScope : uint8_t { Global, Shared, Fragment, Local, Tmem };

/// One thing that a name held.
struct Held {
  enum class Kind : uint8_t {
    Constant, ///< `text` is as Python writes it, and `type` is its class.
    Buffer,   ///< `text` is the shape, with names for the sizes that are not known, and `type` is the dtype.
    RunTime,  ///< `text` says what is known of it, such as "0 to 7", and may be empty. `type` is the dtype.
    Missing,  ///< `text` is the name whose value nobody gave.
  };

  Kind kind = Kind::Constant;
  std::string text;
  std::string type;
  /// The rest is a buffer's.
  MemoryScope scope = MemoryScope::Global;
  std::string buffer; ///< Its own name, which a macro's parameter does not change.
  std::optional<int64_t> bytes;
  Origin allocation;        ///< The call that made it, or the parameter. Of a view, that of what it views.
  bool isView = false;      ///< Of another buffer's elements.
  bool isParameter = false; ///< Of the kernel.

  bool operator==(const Held &) const = default;
};

/// The places where one name, or one chain of attributes, held the same things.
struct Sighting {
  std::string name;
  SourceRange binding; ///< Its assignment, its `KernelValue`'s range, or else where it was bound. May be unknown.
  std::vector<Held> values;
  bool hasMoreValues = false;
  std::vector<SourceRange> places; ///< In the kernel's file. Of a chain, its last attribute.
};

struct Evaluation {
  std::vector<Sighting> sightings;
  /// The arms of host `if`s and conditional expressions in the kernel's file. One that a test has turned down and
  /// nothing has run is in the second list.
  std::vector<SourceRange> armsTaken, armsNotTaken;
};

} // namespace tw::language
