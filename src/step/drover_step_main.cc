#include "base/log_follow.h"
#include "daemon/hook_runner.h"
#include "step/file_receiver.h"
#include "step/hook_warden.h"
#include "step/spawner.h"

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == drover::kReceiveOption) {
    return drover::ReceiveFile({argv + 2, argv + argc});
  }
  if (argc > 1 && argv[1] == drover::kHookOption) return drover::RunHookWarden();
  drover::FollowRotatedLog();
  return drover::RunSpawner({argv + (argc > 0 ? 1 : 0), argv + argc});
}
