// Handles: pointers to the stand-in's objects that a program holds, and that are checked on use.
#pragma once

#include <memory>
#include <typeindex>
#include <unordered_map>

#include "apps/cuda/status.h"

namespace tcsim::cuda {

/// Owns objects of one type.
template <class T>
class Handles {
 public:
  template <class... Args>
  T* create(Args&&... args) {
    auto object = std::make_unique<T>(std::forward<Args>(args)...);
    T* handle = object.get();
    objects_[handle] = std::move(object);
    return handle;
  }
  T& operator[](const void* handle) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), Status::invalid_handle);
    return *found->second;
  }
  void destroy(const void* handle) { require(objects_.erase(handle) != 0, Status::invalid_handle); }
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  std::unordered_map<const void*, std::unique_ptr<T>> objects_;
};

struct Registry {
  std::unordered_map<const void*, std::type_index> living;
  std::uint64_t count = 0;
};

/// The context's registry.
Registry& registry();

/// A base for objects that no single Handles owns. It lets `from` check a handle to one.
template <class T>
class Registered {
 public:
  Registered() { registry().living.emplace(this, typeid(T)); }
  Registered(const Registered&) = delete;
  Registered& operator=(const Registered&) = delete;
  ~Registered() { registry().living.erase(this); }

  static T& from(const void* handle, Status otherwise = Status::invalid_value) {
    const auto* object = static_cast<const T*>(handle);
    const auto found = registry().living.find(static_cast<const Registered*>(object));
    if (found == registry().living.end() || found->second != typeid(T)) throw otherwise;
    return const_cast<T&>(*object);
  }

  const std::uint64_t serial = ++registry().count;  ///< Unlike an address, never reused.
};

}  // namespace tcsim::cuda
