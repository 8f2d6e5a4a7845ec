// Slurm's descriptions in JSON of a change to nodes and of a reservation. The errors are kUsage.
#pragma once

#include <vector>

#include "gateway/request_body.h"
#include "model/requests.h"

namespace drover {

std::vector<FieldSpec> NodeUpdateFields();
// Its nodes are those of the field `name`, if any.
Result<UpdateNodes> ReadNodeUpdate(const BodyValue& body);

std::vector<FieldSpec> ReservationFields();
// Without the action.
Result<ChangeReservation> ReadReservation(const BodyValue& body);

}  // namespace drover
