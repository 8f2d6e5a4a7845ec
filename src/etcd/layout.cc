#include "etcd/layout.h"

#include "base/codec.h"

namespace drover {

template <class T>
std::string EncodeValue(const T& value) {
  return EncodeMessage(value);
}

template <class T>
Result<T> DecodeValue(const EtcdItem& item) {
  T value;
  if (!DecodeMessage(item.value, value).ok())
    return Fail("the key {} in etcd is damaged, or is not Drover's", item.key);
  return value;
}

template std::string EncodeValue(const EtcdClaim&);
template std::string EncodeValue(const EtcdHead&);
template std::string EncodeValue(const EtcdCatalog&);
template std::string EncodeValue(const EtcdSlip&);
template Result<EtcdClaim> DecodeValue(const EtcdItem&);
template Result<EtcdHead> DecodeValue(const EtcdItem&);
template Result<EtcdCatalog> DecodeValue(const EtcdItem&);
template Result<EtcdSlip> DecodeValue(const EtcdItem&);

EtcdTxn::Range KeysUnder(const std::string& prefix) {
  EtcdTxn::Range range{prefix, prefix};
  ++range.end.back();
  return range;
}

std::string BatchKeys(uint64_t index) { return fmt::format("{}{:020}/", kLogKeys, index); }

std::string SnapshotKeys(std::string_view name) {
  return fmt::format("{}{}/", kSnapshotKeys, name);
}

std::string ContentKeys(std::string_view hash) {
  return fmt::format("{}{}/", kContentKeys, LowerHex(hash));
}

std::string ChunkKey(std::string_view keys, uint64_t number, bool last) {
  return fmt::format("{}{:08}{}", keys, number, last ? '.' : '+');
}

std::vector<EtcdTxn::Put> Chunks(std::string_view keys, std::string_view bytes,
                                 size_t chunk_bytes) {
  std::vector<EtcdTxn::Put> puts;
  for (bool last = false; !last;) {
    const std::string_view chunk = bytes.substr(0, chunk_bytes);
    bytes.remove_prefix(chunk.size());
    last = bytes.empty();
    puts.push_back({ChunkKey(keys, puts.size(), last), std::string(chunk)});
  }
  return puts;
}

std::string LowerHex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) {
    text.push_back(kDigits[byte >> 4]);
    text.push_back(kDigits[byte & 15]);
  }
  return text;
}

}  // namespace drover
