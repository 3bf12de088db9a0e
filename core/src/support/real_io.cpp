#include <weft/ext/real_io.hpp>

#include <stdexcept>
#include <string>

#include "support/host.hpp"

namespace weft::ext {

void require_real_io(std::string_view operation, std::string_view subject) {
  if (detail::simulation == nullptr) [[likely]]
    return;
  std::string text = "a simulation cannot do real I/O: ";
  text.append(operation);
  if (!subject.empty()) text.append(" ").append(subject);
  throw std::logic_error(text);
}

}  // namespace weft::ext
