#include "controller/asides.h"

#include "accounting/schema.h"

namespace drover {

std::string EncodeAside(const Aside& aside) {
  return static_cast<char>(aside.kind) + EncodeImage(aside.changes);
}

Result<Aside> DecodeAside(std::string_view bytes) {
  if (bytes.empty()) return Fail("an aside is empty");
  Aside aside{static_cast<Aside::Kind>(bytes.front())};
  RETURN_IF_ERROR(DecodeImage(bytes.substr(1), aside.changes));
  return aside;
}

}  // namespace drover
