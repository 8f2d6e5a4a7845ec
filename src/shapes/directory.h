// Accounts, users, associations and QOS. Each function writes all such rows of `directory` that
// `wanted` accepts, or all if it is empty. Take out beforehand what the reader may not see.
#pragma once

#include <functional>

#include "model/directory.h"
#include "shapes/shape_writer.h"

namespace drover::shapes {

template <class Row>
using Wanted = std::function<bool(const Row&)>;

// "accounts", each with its associations and coordinators.
void WriteAccounts(ShapeWriter& out, const Directory& directory,
                   const Wanted<Account>& wanted = {});
// "users", each with its associations, wckeys and the accounts that it coordinates.
void WriteUsers(ShapeWriter& out, const Directory& directory, const Wanted<User>& wanted = {});
// "associations", with what they inherit filled in.
void WriteAssociations(ShapeWriter& out, const Directory& directory,
                       const Wanted<Association>& wanted = {});
// "qos".
void WriteQos(ShapeWriter& out, const Directory& directory, const Wanted<Qos>& wanted = {});

}  // namespace drover::shapes
