#include "views/gres_text.h"

#include <gtest/gtest.h>

namespace drover {
namespace {

IdSet Numbers(std::string_view text) { return *IdSet::Parse(text, 99); }

NodeConfig TwoSocketNode() {
  return {
      .hardware = {.cpus = 16, .sockets = 2, .cores_per_socket = 8, .threads_per_core = 1},
      .gres = {{"gpu", "a100", 2}, {"gpu", "t4", 1}, {"shard", "", 8}, {"bw", "fs", 4ULL << 30}},
      .devices = {{.name = "gpu", .type = "a100", .number = 0, .cores = Numbers("0-7")},
                  {.name = "gpu", .type = "a100", .number = 1, .cores = Numbers("8-15")},
                  {.name = "gpu", .type = "t4", .number = 2},
                  {.name = "shard", .number = 1, .count = 8}},
      .unconsumed_gres = {"bw"},
  };
}

TEST(GresText, NodeShowsTheSocketsOfDevicesWithCores) {
  EXPECT_EQ(NodeGresText(TwoSocketNode()),
            "gpu:a100:2(S:0-1),gpu:t4:1,shard:8(S:1),bw:fs:no_consume:4G");
}

TEST(GresText, ShardsOfSeveralGpusAreOneItem) {
  EXPECT_EQ(GrantsText({{{"shard", "", 2}, Numbers("0")},
                        {{"license", "", 3}, {}},
                        {{"shard", "", 0}, Numbers("1")},
                        {{"shard", "", 1}, Numbers("2")}}),
            "shard:3(IDX:0,2),license(CNT:3)");
  EXPECT_EQ(RangesText(Numbers("0,2,4,6")), "0,2,4,6");
}

TEST(GresText, FaultsAreGroupedByReason) {
  NodeConfig node = TwoSocketNode();
  EXPECT_EQ(GresDrainText(node) + DeviceFaultsText(node), "");
  node.devices[0].fault = node.devices[1].fault = node.devices[3].fault = "missing";
  node.devices[2].fault = "Xid 79";
  EXPECT_EQ(GresDrainText(node), "gpu:a100:2(IDX:0-1),gpu:t4:1(IDX:2)");
  EXPECT_EQ(DeviceFaultsText(node), "gpu 0-1: missing; gpu 2: Xid 79");
}

}  // namespace
}  // namespace drover
