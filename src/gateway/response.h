// Slurm's documents as responses, and errors as such documents.
#pragma once

#include <functional>
#include <string>

#include "gateway/visit.h"
#include "shapes/document.h"

namespace drover {

// Nothing is sent until its first buffer is full, so an early failure can still get its status.
class ApiDocument {
 public:
  explicit ApiDocument(WebVisit& visit, int status = 200, HttpPairs headers = {});

  shapes::ShapeWriter& out() { return out_; }
  // False once the reader has gone.
  bool wanted() const { return json_.ok(); }
  void Warn(std::string description);
  void AddError(const Error& error);
  Status Finish();

 private:
  Status Send(std::string_view bytes);

  WebVisit& visit_;
  int status_;
  HttpPairs headers_;
  shapes::Envelope envelope_;
  JsonWriter json_;
  shapes::ShapeWriter out_{json_};
};

Status SendDocument(WebVisit& visit, const std::function<void(shapes::ShapeWriter&)>& members);

int HttpStatusOf(const Error& error);
// Cuts the response off if it has begun.
void SendError(WebVisit& visit, const Error& error, int status, HttpPairs headers = {});

}  // namespace drover
