// The controller's smaller answers.
#pragma once

#include <chrono>
#include <span>
#include <string>

#include "model/reports.h"
#include "model/reservation.h"
#include "model/shares.h"
#include "shapes/shape_writer.h"

namespace drover::shapes {

struct Ping {
  std::string host;
  bool responding = false;
  std::chrono::microseconds latency{};
  uint32_t rank = 0;  // Its place among the SlurmctldHost lines: 0 is the primary.
};

// "pings".
void WritePings(ShapeWriter& out, std::span<const Ping> pings);
// "statistics".
void WriteStatistics(ShapeWriter& out, const Statistics& statistics);
// "reservations" and "last_update".
void WriteReservations(ShapeWriter& out, const ReservationRows& rows);
// "licenses" and "last_update".
void WriteLicenses(ShapeWriter& out, const LicenseRows& rows, Time now);
// "shares", from all parts of one or more answers.
void WriteShares(ShapeWriter& out, std::span<const ShareRows> parts);
inline void WriteShares(ShapeWriter& out, const ShareRows& rows) { WriteShares(out, {&rows, 1}); }

}  // namespace drover::shapes
