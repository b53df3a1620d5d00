// Reading files, and writing them atomically.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <span>
#include <string>

namespace tcsim::io {

/// Whether `file` lies in or below one of `folders`, once `..` and symbolic links are resolved.
bool is_below(const std::filesystem::path& file, std::span<const std::filesystem::path> folders);

// The functions below throw an InputError that names the file and the cause.

/// Opens a regular file. FIFOs and devices are refused, because reading them may never end.
std::ifstream open_file(const std::filesystem::path& path);
std::string read_file(const std::filesystem::path& path);
/// Replaces the file whole or not at all, and creates any missing parent folders.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
void write_file(const std::filesystem::path& path, std::string_view contents);
/// `fill` writes into a scratch folder, which then takes the place of an absent or empty `folder`.
void write_folder(const std::filesystem::path& folder,
                  const std::function<void(const std::filesystem::path&)>& fill);
/// Throws unless `folder` is absent or empty.
void require_room_for_folder(const std::filesystem::path& folder);

}  // namespace tcsim::io
