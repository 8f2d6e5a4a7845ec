// A set of the table's nodes, one bit each.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "scheduler/network.h"

namespace drover {

// Sets that are combined must be of one table.
class NodeSet {
 public:
  NodeSet() = default;
  explicit NodeSet(size_t table_size) : words_((table_size + 63) / 64) {}
  NodeSet(size_t table_size, const std::vector<NodeIndex>& nodes) : NodeSet(table_size) {
    for (const NodeIndex node : nodes) Set(node, true);
  }

  bool Has(NodeIndex node) const { return (words_[node / 64] >> (node % 64) & 1) != 0; }
  void Set(NodeIndex node, bool present) {
    const uint64_t bit = uint64_t{1} << (node % 64);
    words_[node / 64] = present ? words_[node / 64] | bit : words_[node / 64] & ~bit;
  }

  bool empty() const {
    return std::ranges::all_of(words_, [](uint64_t word) { return word == 0; });
  }
  size_t Count() const {
    size_t count = 0;
    for (const uint64_t word : words_) count += static_cast<size_t>(std::popcount(word));
    return count;
  }
  bool Includes(const NodeSet& other) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      if ((other.words_[i] & ~words_[i]) != 0) return false;
    }
    return true;
  }
  bool Meets(const NodeSet& other) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      if ((words_[i] & other.words_[i]) != 0) return true;
    }
    return false;
  }
  NodeSet& operator|=(const NodeSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
    return *this;
  }
  NodeSet& operator&=(const NodeSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= other.words_[i];
    return *this;
  }
  NodeSet& operator-=(const NodeSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= ~other.words_[i];
    return *this;
  }

  // In ascending order, for as long as `visit` returns true. Returns whether it always did.
  bool While(const auto& visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t word = words_[i]; word != 0; word &= word - 1) {
        if (!visit(static_cast<NodeIndex>(i * 64 + static_cast<size_t>(std::countr_zero(word)))))
          return false;
      }
    }
    return true;
  }

 private:
  std::vector<uint64_t> words_;
};

}  // namespace drover
