// Which of a job's figures its limits no longer hold it to.
#pragma once

#include "model/requests.h"

namespace drover {

// After `update` has made `before` into `after`. As in Slurm, an operator who changes the time
// limit, NumCPUs or the memory vouches for it. Anyone else who asks for more or for another place
// loses that.
Exemptions ExemptionsAfter(const UpdateJobs& update, bool by_operator, const Job& before,
                           const Job& after);

}  // namespace drover
