#include "step/container_messages.h"

#include "base/codec.h"

namespace drover {

std::string Encode(const ContainerOrder& order) { return EncodeMessage(order); }
std::string Encode(const ContainerEntry& entry) { return EncodeMessage(entry); }
Status Decode(std::string_view bytes, ContainerOrder& order) { return DecodeMessage(bytes, order); }
Status Decode(std::string_view bytes, ContainerEntry& entry) { return DecodeMessage(bytes, entry); }

}  // namespace drover
