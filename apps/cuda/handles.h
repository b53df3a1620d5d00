// The objects that a program holds pointers to.
#pragma once

#include <memory>
#include <unordered_map>

#include "apps/cuda/status.h"

namespace tcsim::cuda {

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

}  // namespace tcsim::cuda
