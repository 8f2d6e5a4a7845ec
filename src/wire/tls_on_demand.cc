#include "wire/tls_on_demand.h"

namespace drover {

void TlsOnDemand::Anticipate() {
  if (preparer_ || tls_) return;
  preparer_ = StartWorkerThread();
  preparer_->Run([this] { tls_ = Tls::Create(rehearsal_); });
}

Status TlsOnDemand::SetUp() {
  preparer_.reset();
  if (!tls_ || !tls_->ok()) tls_ = Tls::Create(rehearsal_);
  RETURN_IF_ERROR(*tls_);
  return {};
}

Result<std::unique_ptr<Channel>> TlsOnDemand::Wrap(IoLoop& loop, Fd socket, Tls::Side side,
                                                   std::string_view key) {
  RETURN_IF_ERROR(SetUp());
  return (**tls_)->Wrap(loop, std::move(socket), side, key);
}

}  // namespace drover
