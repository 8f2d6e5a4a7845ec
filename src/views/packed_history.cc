#include "views/packed_history.h"

#include <protozero/pbf_writer.hpp>

#include "base/codec.h"

namespace drover {
namespace {

enum class PackedField : uint8_t {
  kJob = 1,  // It ends its row.
  kStep,
  kIndex,
  kBlockedBy,
  kStepsOnly,
  kMoreSteps,
  kQosId,
  kWckeyId
};

Error DamagedRow() { return Fail("the job history holds a damaged record of a job or step"); }

// Returns whether the row is whole. Throws if the field is damaged.
bool ReadPackedField(protozero::pbf_reader& reader, EncodedRow& row) {
  const auto bytes = [&] {
    if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) throw codec::Malformed();
    const protozero::data_view view = reader.get_view();
    return std::string_view(view.data(), view.size());
  };
  const auto number = [&]<class T>(T& member) {
    if (reader.wire_type() != protozero::pbf_wire_type::varint) throw codec::Malformed();
    member = codec::FromVarint<T>(reader.get_uint64());
    return false;
  };
  switch (static_cast<PackedField>(std::min<uint32_t>(reader.tag(), UINT8_MAX))) {
    case PackedField::kJob:
      row.job = bytes();
      return true;
    case PackedField::kStep:
      row.steps.push_back(bytes());
      return false;
    case PackedField::kIndex:
      return number(row.index);
    case PackedField::kBlockedBy:
      return number(row.blocked_by);
    case PackedField::kStepsOnly:
      return number(row.steps_only);
    case PackedField::kMoreSteps:
      return number(row.more_steps);
    case PackedField::kQosId:
      return number(row.qos_id);
    case PackedField::kWckeyId:
      return number(row.wckey_id);
  }
  reader.skip();
  return false;
}

}  // namespace

Status DecodeRow(const EncodedRow& encoded, HistoryRow& row) {
  if (!DecodeMessage(encoded.job, row.job).ok() || !row.job.array.tasks.IsWellFormed())
    return DamagedRow();
  row.job.steps.reserve(encoded.steps.size());
  for (const std::string_view image : encoded.steps) {
    auto step = std::make_shared<Step>();
    if (!DecodeMessage(image, *step).ok()) return DamagedRow();
    row.job.steps.push_back(std::move(step));
  }
  row.index = encoded.index;
  row.blocked_by = encoded.blocked_by;
  row.steps_only = encoded.steps_only;
  row.more_steps = encoded.more_steps;
  row.qos_id = encoded.qos_id;
  row.wckey_id = encoded.wckey_id;
  return {};
}

void PackRow(const EncodedRow& row, std::string& packed) {
  protozero::pbf_writer writer(packed);
  const auto add_bytes = [&](PackedField field, std::string_view bytes) {
    writer.add_bytes(static_cast<uint32_t>(field), bytes.data(), bytes.size());
  };
  const auto add = [&](PackedField field, auto value) {
    if (const uint64_t raw = codec::ToVarint(value); raw != 0)
      writer.add_uint64(static_cast<uint32_t>(field), raw);
  };
  for (const std::string_view step : row.steps) add_bytes(PackedField::kStep, step);
  add(PackedField::kIndex, row.index);
  add(PackedField::kBlockedBy, row.blocked_by);
  add(PackedField::kStepsOnly, row.steps_only);
  add(PackedField::kMoreSteps, row.more_steps);
  add(PackedField::kQosId, row.qos_id);
  add(PackedField::kWckeyId, row.wckey_id);
  add_bytes(PackedField::kJob, row.job);
}

// The steps stay inside the job, where they decode as well.
void PackRow(const HistoryRow& row, std::string& packed) {
  PackRow(EncodedRow{EncodeMessage(row.job),
                     {},
                     row.index,
                     row.blocked_by,
                     row.steps_only,
                     row.more_steps,
                     row.qos_id,
                     row.wckey_id},
          packed);
}

Status UnpackRows(std::string_view packed, const std::function<void(HistoryRow&)>& visit) {
  HistoryRow row;
  EncodedRow encoded;
  try {
    for (protozero::pbf_reader reader(packed.data(), packed.size()); reader.next();) {
      if (!ReadPackedField(reader, encoded)) continue;
      RETURN_IF_ERROR(DecodeRow(encoded, row));
      visit(row);
      encoded.steps.clear();
      encoded = {.steps = std::move(encoded.steps)};
    }
    return {};
  } catch (const protozero::exception&) {
    return DamagedRow();
  }
}

}  // namespace drover
