#pragma once

#include <filesystem>
#include <memory>

#include <weft/entities/store.hpp>

namespace weft::entities::sqlite {

/// See the constructor of `Host`.
std::unique_ptr<store::Store> open_store(const std::filesystem::path& path);

}  // namespace weft::entities::sqlite
