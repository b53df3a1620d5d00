#include "apps/cuda/blas/descriptors.h"

#include "apps/cuda/blas/entry.h"

namespace tcsim::cuda::blas {
namespace {

LayoutDescriptor new_layout(int type, s64 rows, s64 columns, s64 pitch) {
  LayoutDescriptor made;
  made.set(InLayout::type, type);
  made.set(InLayout::rows, rows);
  made.set(InLayout::columns, columns);
  made.set(InLayout::pitch, pitch);
  made.set(InLayout::batches, 1);
  return made;
}

MatmulDescriptor new_matmul(int compute, int factor_type) {
  constexpr int kFullMatrix = 2;
  MatmulDescriptor made;
  made.set(InMatmul::compute, compute);
  made.set(InMatmul::factor_type, factor_type);
  made.set(InMatmul::fill_mode, kFullMatrix);
  made.set(InMatmul::epilogue, 1);
  made.set(InMatmul::auxiliary_type, -1);
  made.set(InMatmul::bias_type, -1);
  return made;
}

TransformDescriptor new_transform(int factor_type) {
  TransformDescriptor made;
  made.set(InTransform::factor_type, factor_type);
  return made;
}

template <class T>
Result initialize(T* descriptor, const T& first) {
  return call([&](Context&) { give(descriptor, first); });
}

template <class T>
Result create(T** descriptor, const T& first) {
  if (descriptor == nullptr) return Result::invalid_value;
  *descriptor = new T(first);
  return Result::success;
}

template <class T>
Result destroy(T* descriptor) {
  delete descriptor;
  return Result::success;
}

template <class T>
Result set_attribute(T* descriptor, unsigned attribute, const void* value, u64 bytes) {
  return call([&](Context&) {
    if (descriptor == nullptr || value == nullptr) throw Status::invalid_value;
    require(bytes == descriptor->bytes_of(attribute).size());
    std::memcpy(descriptor->bytes_of(attribute).data(), value, bytes);
  });
}

/// Reads an attribute. If the buffer's size is 0, it gives only the size that is needed.
template <class T>
Result get_attribute(T* descriptor, unsigned attribute, void* value, u64 room, u64* written) {
  return call([&](Context&) {
    if (descriptor == nullptr) throw Status::invalid_value;
    const std::span<std::byte> bytes = descriptor->bytes_of(attribute);
    give_if_asked(written, bytes.size());
    if (room == 0) return require(written != nullptr);
    if (value == nullptr || room < bytes.size()) throw Status::invalid_value;
    std::memcpy(value, bytes.data(), bytes.size());
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TCSIM_ATTRIBUTES(stem, Type)                                                              \
  Result stem##SetAttribute(Type* descriptor, unsigned attribute, const void* value, u64 bytes) { \
    return set_attribute(descriptor, attribute, value, bytes);                                    \
  }                                                                                               \
  Result stem##GetAttribute(Type* descriptor, unsigned attribute, void* value, u64 room,          \
                            u64* written) {                                                       \
    return get_attribute(descriptor, attribute, value, room, written);                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

TCSIM_ATTRIBUTES(cublasLtMatrixLayout, LayoutDescriptor)
Result cublasLtMatrixLayoutCreate(LayoutDescriptor** layout, int type, s64 rows, s64 columns,
                                  s64 pitch) {
  return create(layout, new_layout(type, rows, columns, pitch));
}
Result cublasLtMatrixLayoutInit_internal(LayoutDescriptor* layout, u64 /*room*/, int type, s64 rows,
                                         s64 columns, s64 pitch) {
  return initialize(layout, new_layout(type, rows, columns, pitch));
}
Result cublasLtMatrixLayoutDestroy(LayoutDescriptor* layout) { return destroy(layout); }

TCSIM_ATTRIBUTES(cublasLtMatmulDesc, MatmulDescriptor)
Result cublasLtMatmulDescCreate(MatmulDescriptor** matmul, int compute, int factor_type) {
  return create(matmul, new_matmul(compute, factor_type));
}
Result cublasLtMatmulDescInit_internal(MatmulDescriptor* matmul, u64 /*room*/, int compute,
                                       int factor_type) {
  return initialize(matmul, new_matmul(compute, factor_type));
}
Result cublasLtMatmulDescDestroy(MatmulDescriptor* matmul) { return destroy(matmul); }

TCSIM_ATTRIBUTES(cublasLtMatrixTransformDesc, TransformDescriptor)
Result cublasLtMatrixTransformDescCreate(TransformDescriptor** transform, int factor_type) {
  return create(transform, new_transform(factor_type));
}
Result cublasLtMatrixTransformDescInit_internal(TransformDescriptor* transform, u64 /*room*/,
                                                int factor_type) {
  return initialize(transform, new_transform(factor_type));
}
Result cublasLtMatrixTransformDescDestroy(TransformDescriptor* transform) {
  return destroy(transform);
}

TCSIM_ATTRIBUTES(cublasLtMatmulPreference, PreferenceDescriptor)
Result cublasLtMatmulPreferenceCreate(PreferenceDescriptor** preference) {
  return create(preference, {});
}
Result cublasLtMatmulPreferenceInit_internal(PreferenceDescriptor* preference) {
  return initialize(preference, {});
}
Result cublasLtMatmulPreferenceDestroy(PreferenceDescriptor* preference) {
  return destroy(preference);
}

TCSIM_ATTRIBUTES(cublasLtMatmulAlgoConfig, AlgorithmDescriptor)
Result cublasLtMatmulAlgoInit(void* /*handle*/, int /*compute*/, int /*factors*/, int /*a*/,
                              int /*b*/, int /*c*/, int /*d*/, int id,
                              AlgorithmDescriptor* algorithm) {
  AlgorithmDescriptor made;
  made.set(0, id);
  return initialize(algorithm, made);
}

/// The one algorithm has no tiles, stages or split K to choose from, and needs no alignment.
Result cublasLtMatmulAlgoCapGetAttribute(const AlgorithmDescriptor* algorithm, unsigned attribute,
                                         void* value, u64 room, u64* written) {
  enum : u8 { kBatches = 3, kOutOfPlace, kTiles = 6, kPointerModes = 11, kEpilogues, kStages };
  enum : u8 { kAlignmentOfA = 16, kAlignmentOfB, kAlignmentOfC, kAlignmentOfD, kLists = 21 };
  if (algorithm == nullptr) return Result::invalid_value;
  if (attribute == kTiles || attribute == kStages)
    return call([&](Context&) { give_if_asked(written, 0); });
  Descriptor<int, 96, 4, 4, 4, 4, 4, 4, 0, 4, 0, 0, 4, 4, 4, 0, 4, 8, 4, 4, 4, 4, 4, 4, 4> all;
  for (const int flag : {kBatches, kOutOfPlace}) all.set(flag, 1);
  for (const int one : {kAlignmentOfA, kAlignmentOfB, kAlignmentOfC, kAlignmentOfD, kLists})
    all.set(one, 1);
  all.set(kPointerModes, 0x1f);
  all.set(kEpilogues, 0x3ff);
  return get_attribute(&all, attribute, value, room, written);
}

}  // extern "C"
}  // namespace tcsim::cuda::blas
