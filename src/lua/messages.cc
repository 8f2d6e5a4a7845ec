#include "lua/messages.h"

#include "base/codec.h"

namespace drover::lua {

std::string Encode(const Question& question) { return EncodeMessage(question); }
std::string Encode(const Answer& answer) { return EncodeMessage(answer); }
std::string Encode(const UpdateJobs& update) { return EncodeMessage(update); }
Status Decode(std::string_view bytes, Question& question) { return DecodeMessage(bytes, question); }
Status Decode(std::string_view bytes, Answer& answer) { return DecodeMessage(bytes, answer); }

}  // namespace drover::lua
