// The error codes of CUDA, which its runtime and its driver number alike.
#pragma once

namespace tcsim::cuda {

/// Code within the stand-in throws a Status, and the entry point returns it.
enum class Status {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  invalid_pitch = 12,
  invalid_symbol = 13,
  invalid_direction = 21,
  missing_configuration = 52,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  unsupported_limit = 215,
  invalid_ptx = 218,
  file_not_found = 301,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  out_of_resources = 701,
  timeout = 702,
  assertion = 710,
  already_registered = 712,
  not_registered = 713,
  illegal_instruction = 715,
  misaligned_address = 716,
  launch_failed = 719,
  too_large_to_cooperate = 720,
  not_permitted = 800,
  not_supported = 801,
  not_while_capturing = 900,
  capture_invalidated = 901,
  capture_merge = 902,
  capture_unmatched = 903,
  capture_unjoined = 904,
  capture_isolation = 905,
  capture_implicit = 906,
  captured_event = 907,
  capture_wrong_thread = 908,
  update_failed = 910,
  invalid_cluster = 912,
};

inline void require(bool condition, Status otherwise = Status::invalid_value) {
  if (!condition) throw otherwise;
}

/// Fills an output parameter.
template <class T, class Value>
void give(T* to, const Value& value) {
  require(to != nullptr);
  *to = static_cast<T>(value);
}

template <class T, class Value>
void give_if_asked(T* to, const Value& value) {
  if (to != nullptr) give(to, value);
}

}  // namespace tcsim::cuda
