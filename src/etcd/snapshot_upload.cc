#include "etcd/snapshot_upload.h"

#include <utility>

#include "etcd/log_reader.h"

namespace drover {
namespace {

constexpr uint32_t kContentKeysInRead = 4096;

// A chunk that arrives twice or late does no harm, so these writes need only the fence. There is
// one in each, so that the log's writes never wait behind much.
class UploadWriter final : public SnapshotWriter {
 public:
  UploadWriter(EtcdAccess& access, std::shared_ptr<EtcdTerm> term,
               std::shared_ptr<SnapshotUpload> upload)
      : client_(access, [term] { return term->over(); }),
        term_(std::move(term)),
        upload_(std::move(upload)),
        keys_(SnapshotKeys(upload_->snapshot.name)) {
    upload_->writing = true;
  }

  ~UploadWriter() override { upload_->writing = false; }

  Status Add(std::string_view record) override {
    const auto size = static_cast<uint32_t>(record.size());
    unsent_.append(reinterpret_cast<const char*>(&size), sizeof size).append(record);
    const size_t chunk_bytes = client_.access().chunk_bytes();
    std::string_view rest = unsent_;
    for (; rest.size() > chunk_bytes && health_.ok(); rest.remove_prefix(chunk_bytes))
      health_ = Send(rest.substr(0, chunk_bytes), false);
    unsent_.erase(0, unsent_.size() - rest.size());
    return health_;
  }

  Status Finish() override {
    if (health_.ok()) health_ = Send(unsent_, true);
    if (health_.ok()) health_ = Survey();
    RETURN_IF_ERROR(health_);
    health_ = Fail("the snapshot is already finished");
    upload_->finished = true;
    upload_->writing = false;
    return {};
  }

 private:
  Status Send(std::string_view chunk, bool last) {
    EtcdTxn txn{.conditions = {term_->fence()},
                .puts = {{ChunkKey(keys_, chunks_, last), std::string(chunk)}}};
    // What lies between the two is of snapshots that were never finished.
    if (chunks_++ == 0 && !upload_->previous.empty())
      txn.removals = {{KeysUnder(SnapshotKeys(upload_->previous)).end, keys_}};
    ASSIGN_OR_RETURN(const EtcdOutcome outcome, client_.Run(std::move(txn)));
    if (!outcome.succeeded) return Deposed();
    upload_->snapshot.bytes += chunk.size();
    term_->used_bytes += chunk.size();
    return {};
  }

  Status Survey() {
    const auto note = [&](const EtcdItem& item) {
      upload_->stored_content.insert(item.key.substr(0, item.key.rfind('/') + 1));
      return Status();
    };
    // etcd walks the whole of a range for each page of it, so it is asked for a part at a time.
    for (const char digit : std::string_view("0123456789abcdef")) {
      EtcdTxn::Range range = KeysUnder(std::string(kContentKeys) + digit);
      range.limit = kContentKeysInRead;
      range.keys_only = true;
      RETURN_IF_ERROR(client_.Scan(range, note));
    }
    ASSIGN_OR_RETURN(upload_->positions, ReadPositions(client_));
    return {};
  }

  EtcdClient client_;
  const std::shared_ptr<EtcdTerm> term_;
  const std::shared_ptr<SnapshotUpload> upload_;
  const std::string keys_;
  std::string unsent_;
  uint64_t chunks_ = 0;
  Status health_;
};

}  // namespace

std::unique_ptr<SnapshotWriter> BeginUpload(EtcdAccess& access, std::shared_ptr<EtcdTerm> term,
                                            std::shared_ptr<SnapshotUpload> upload) {
  return std::make_unique<UploadWriter>(access, std::move(term), std::move(upload));
}

}  // namespace drover
