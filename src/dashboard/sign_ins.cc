#include "dashboard/sign_ins.h"

#include <openssl/crypto.h>

#include "base/random.h"

namespace drover::dashboard {
namespace {

std::string RandomWord() {
  std::string word;
  for (const char byte : RandomBytes(24)) word += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return word;
}

bool HasExpired(const SignIn& sign_in, Time now) {
  return IsSet(sign_in.caller.expires) && sign_in.caller.expires <= now;
}

}  // namespace

SignIn SignIns::Add(Bearer bearer, CallerFacts caller, Time now) {
  SignIn added{RandomWord(), RandomWord(), std::move(bearer), std::move(caller)};
  const std::lock_guard lock(mutex_);
  std::erase_if(by_id_, [&](const auto& entry) { return HasExpired(entry.second, now); });
  size_t count = 0;
  const SignIn* idlest = nullptr;
  for (const auto& [id, other] : by_id_) {
    if (other.caller.owner.uid != added.caller.owner.uid) continue;
    ++count;
    if (idlest == nullptr || other.checked < idlest->checked) idlest = &other;
  }
  if (count >= kMaxOfOneUser) by_id_.erase(by_id_.find(idlest->id));
  by_id_[added.id] = added;
  return added;
}

std::optional<SignIn> SignIns::Find(std::string_view id, std::string_view proof, Time now) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end() || HasExpired(found->second, now)) return std::nullopt;
  const std::string& expected = found->second.proof;
  if (proof.size() != expected.size() ||
      CRYPTO_memcmp(proof.data(), expected.data(), proof.size()) != 0)
    return std::nullopt;
  return found->second;
}

void SignIns::Update(const SignIn& sign_in) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_id_.find(sign_in.id); found != by_id_.end()) found->second = sign_in;
}

void SignIns::Remove(const std::string& id) {
  const std::lock_guard lock(mutex_);
  by_id_.erase(id);
}

}  // namespace drover::dashboard
