// The files of the store, and the batches and snapshot records in them.

#include <algorithm>

#include "base/log.h"
#include "core/stored_forms.h"
#include "fuzz/edits.h"
#include "fuzz/lab.h"
#include "fuzz/target.h"
#include "store/memory_disk.h"
#include "store/record_file.h"

namespace drover::fuzz {
namespace {

// A log file on a disk in memory.
class LogFile {
 public:
  LogFile() {
    SetLogLevel(LogLevel::kQuiet);
    CHECK(disk_.MakeFolder(series_.folder()).ok());
  }

  // Returns where each record ends.
  std::vector<uint64_t> Write(const std::vector<std::string>& payloads) {
    Result<RecordFile> file = RecordFile::Create(series_, 1, 1);
    std::vector<uint64_t> ends;
    ends.reserve(payloads.size());
    for (const std::string& payload : payloads) {
      CHECK(file->Append(payload).ok());
      ends.push_back(file->size());
    }
    return ends;
  }

  std::unique_ptr<DiskFile> Open() {
    return *disk_.Open(series_.Path(1), Disk::IfMissing::kCreate);
  }

  // As a start does. Whatever it accepts must take another record, and then read the same.
  Result<std::vector<std::string>> Recover() {
    std::vector<std::string> payloads;
    const RecordFile::Visitor keep = [&](const Record& record) {
      payloads.emplace_back(record.payload);
      return Status();
    };
    ASSIGN_OR_RETURN(RecordFile file, RecordFile::Recover(series_, 1, 1, keep));
    CHECK(file.Append("next").ok());
    const std::vector<std::string> first = std::exchange(payloads, {});
    CHECK(RecordFile::ReadSealed(series_, 1, 1, keep).ok());
    CHECK(payloads.back() == "next");
    payloads.pop_back();
    CHECK(payloads == first);
    return payloads;
  }

 private:
  MemoryDisk disk_{1, 64};
  FileSeries series_{disk_, "/state", "log"};
};

bool TryLogBytes(std::string_view bytes) {
  LogFile log;
  CHECK(log.Open()->Write(0, bytes).ok());
  return Accepted(log.Recover());
}

// Checksums keep random bytes out, so this writes records and then overwrites or cuts the file.
// What is read must be what was written, at least as far as the first damage.
bool TryDamagedLog(std::string_view input) {
  Edits edits(input);
  std::vector<std::string> written(edits.TakeByte() % 8 + 1);
  for (std::string& payload : written) payload = edits.TakeText();
  LogFile log;
  const std::vector<uint64_t> ends = log.Write(written);
  uint64_t whole_bytes = ends.back();
  while (!edits.ended()) {
    const uint64_t high = edits.TakeByte();
    const uint64_t offset = (high << 8 | edits.TakeByte()) % (ends.back() + 64);
    const std::string_view bytes = edits.TakeText();
    CHECK((bytes.empty() ? log.Open()->Truncate(offset) : log.Open()->Write(offset, bytes)).ok());
    whole_bytes = std::min(whole_bytes, offset);
  }
  const Result<std::vector<std::string>> read = log.Recover();
  if (!Accepted(read)) return false;
  CHECK(read->size() <= written.size() && std::equal(read->begin(), read->end(), written.begin()));
  CHECK(read->size() == written.size() || ends[read->size()] > whole_bytes);
  return true;
}

bool TryBatch(std::string_view bytes) { return RoundTrips(bytes, DecodeBatch, EncodeBatch); }

bool TryContext(std::string_view bytes) { return RoundTrips(bytes, DecodeContext, EncodeContext); }

bool TrySnapshotRecord(std::string_view bytes) {
  State state;
  if (!Accepted(ReadSnapshotRecord(bytes, state))) return false;
  State again;
  CHECK(WriteSnapshot(state, [&](std::string_view record) {
          return ReadSnapshotRecord(record, again);
        }).ok());
  return true;
}

}  // namespace

Target LogTarget() {
  Lab lab;
  SubmitJob array = PlainSubmission();
  array.array_tasks = IdSet::FromRanges({{0, 1}});
  CHECK(lab.Ask(array) && lab.Ask(PlainSubmission()));
  lab.ExitScript(JobId{1});
  LogFile log;
  const std::vector<uint64_t> ends = log.Write({"first", "second"});
  const std::string file = *log.Open()->Read(0, ends.back());
  // Three records of one letter. The first begins at byte 59, and the last ends at 182.
  const std::string three = "\2\1a\1b\1c";
  const std::string low(1, '\0');
  return {{{"files", TryLogBytes, {file, file.substr(0, file.size() - 1)}, {file.substr(1)}},
           {"damage", TryDamagedLog, {three, three + low + "\xB5\1x"}, {three + low + "\x40\1x"}},
           {"batches", TryBatch, lab.log(), {"\x0A\x05"}},
           {"snapshots", TrySnapshotRecord, lab.Snapshot(), {"\x12\x05"}},
           {"environments", TryContext, {EncodeContext({.environment = {"A=b"}})}, {"\x0A\x05"}}},
          {"DR", "drover log\n", std::string(9, '\xFF') + '\1'}};
}

}  // namespace drover::fuzz
