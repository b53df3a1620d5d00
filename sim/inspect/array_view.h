// An array of numbers in the machine, each with the place that holds it. Operands, registers,
// tiles and buffers are all views, so they are sliced, printed and saved by the same code.
#pragma once

#include "sim/inspect/step.h"

namespace tcsim::sim {

/// How the bits of an element are read as a number.
struct NumberType {
  enum class Kind : u8 { hexadecimal, unsigned_integer, signed_integer, formatted };

  static NumberType of(Format format) { return {Kind::formatted, bit_width(format), format}; }
  static NumberType raw(int bits) { return {Kind::hexadecimal, bits}; }
  /// Reads a format such as "bf16", an integer type such as "s16", or raw bits such as "b32".
  static std::optional<NumberType> find(std::string_view name);

  std::string name() const;
  /// The shortest text that identifies the number.
  std::string text(u64 value) const;

  Kind kind = Kind::hexadecimal;
  int bits = 32;
  Format format = Format::f32;
};

struct ArrayView {
  struct Element {
    std::optional<Place> place;  ///< Empty for a constant.
    u64 bits = 0;
  };
  /// An axis has the indices from `first`, which a slice keeps.
  struct Axis {
    std::size_t size = 0;
    std::size_t first = 0;
  };
  /// One index, or the indices from `first` up to `end`. An absent bound is that of the axis.
  struct Subscript {
    std::optional<std::size_t> first, end;
    bool is_range = false;
  };

  /// A view of elements that have been read already.
  static ArrayView of(std::string name, NumberType type, std::vector<Axis> axes,
                      std::vector<Element> elements);

  std::size_t size() const;
  /// "f16[16,8]"
  std::string type_and_shape() const;
  /// Drops each axis that gets one index. Throws InputError for an index outside its axis.
  ArrayView select(std::span<const Subscript> subscripts) const;
  /// The same bits as another type, which splits or joins elements along the last axis. Throws
  /// InputError if they do not divide.
  ArrayView as(NumberType other) const;
  /// Numbers of a format become float64, and integers and raw bits keep their width.
  Array to_array() const;

  std::string name;
  NumberType type;
  std::vector<Axis> axes;  ///< Empty for one element.
  /// Takes an index in C order. The function may read the machine, and then lasts as long as that.
  std::function<Element(std::size_t)> at;
  bool is_by_lane = false;  ///< Whether the first axis counts a warp's lanes.
  bool is_result = false;   ///< Whether the values are from after the warp's next instruction.
};

}  // namespace tcsim::sim
