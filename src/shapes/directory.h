// Clusters, accounts, users, associations and QOS. Each function writes all such rows of
// `directory` that `wanted` accepts, or all if it is empty. Take out beforehand what the reader may
// not see.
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
// "clusters", each with its controller and its root association.
void WriteClusters(ShapeWriter& out, const Directory& directory,
                   const Wanted<ClusterEntry>& wanted = {});
// "TRES": the resources that any of the clusters tracks.
void WriteTrackedResources(ShapeWriter& out, const Directory& directory);

}  // namespace drover::shapes
