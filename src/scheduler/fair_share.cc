#include "scheduler/fair_share.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace drover {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double Ratio(double part, double whole) { return whole > 0 ? std::min(part / whole, 1.0) : 0; }

// The tree as fair share sees it: an account with Fairshare=parent hands its children up.
class Calculation {
 public:
  explicit Calculation(const std::vector<ShareNode>& tree)
      : tree_(tree),
        figures_(tree.size()),
        above_(tree.size()),
        level_shares_(tree.size()),
        level_usage_(tree.size()),
        members_(tree.size()),
        order_(tree.size()) {
    for (size_t i = 1; i < tree.size(); ++i) {
      const ShareNode& node = tree[i];
      above_[i] = tree[node.parent].shares ? node.parent : above_[node.parent];
      level_shares_[above_[i]] += node.shares.value_or(0);
      if (node.shares) level_usage_[above_[i]] += node.usage;
      if (node.is_user || node.shares) members_[above_[i]].push_back(i);
      if (node.is_user) ++users_;
      figures_[i].normalized_usage = Ratio(node.usage, tree[0].usage);
    }
    figures_[0].effective_usage = 1;
  }

  std::vector<ShareFigures> ByFairTree() && {
    for (size_t i = 1; i < tree_.size(); ++i) {
      ShareFigures& figures = figures_[i];
      figures.effective_usage = Ratio(tree_[i].usage, tree_[above_[i]].usage);
      if (tree_[i].shares) {
        figures.normalized_shares = ShareOfLevel(i);
        figures.level_fair_share = LevelFairShare(i);
      } else {
        figures.normalized_shares = figures_[above_[i]].normalized_shares;
      }
      order_[i] = figures.level_fair_share.value_or(kInfinity);
    }
    rank_ = unranked_ = users_;
    Rank(members_[0], false);
    return std::move(figures_);
  }

  std::vector<ShareFigures> ByClassicFormula(uint32_t dampening, bool depth_oblivious) && {
    figures_[0].normalized_shares = 1;
    for (size_t i = 1; i < tree_.size(); ++i) {
      ShareFigures& figures = figures_[i];
      const ShareFigures& above = figures_[above_[i]];
      const double share = tree_[i].shares ? ShareOfLevel(i) : 1;
      figures.normalized_shares = above.normalized_shares * share;
      figures.effective_usage = figures.normalized_usage;
      if (above_[i] == 0) continue;
      figures.effective_usage =
          depth_oblivious ? DepthObliviousUsage(i)
                          : std::lerp(figures.normalized_usage, above.effective_usage, share);
    }
    for (ShareFigures& figures : figures_) {
      const double entitled = figures.normalized_shares * std::max(dampening, 1U);
      figures.fair_share = entitled > 0 ? std::exp2(-figures.effective_usage / entitled) : 0;
    }
    return std::move(figures_);
  }

 private:
  double ShareOfLevel(size_t i) const {
    return Ratio(tree_[i].shares.value_or(0), level_shares_[above_[i]]);
  }

  // The parent's ratio of usage to shares, times its own within its level. That counts the less,
  // the further the parent is off target the other way.
  double DepthObliviousUsage(size_t i) const {
    const ShareFigures& own = figures_[i];
    const ShareFigures& above = figures_[above_[i]];
    if (!tree_[i].shares) return above.effective_usage;
    if (own.normalized_shares <= 0 || tree_[i].usage <= 0) return own.normalized_usage;
    const double of_parent = above.effective_usage / above.normalized_shares;
    const double local = tree_[i].usage / level_usage_[above_[i]] / ShareOfLevel(i);
    const bool opposed = std::log(of_parent) * std::log(local) < 0;
    const double weight = opposed ? 1 / (1 + std::pow(5 * std::log(of_parent), 2)) : 1;
    return of_parent * std::pow(local, weight) * own.normalized_shares;
  }

  // In more digits than are kept, so that equal ratios of shares to usage tie.
  double LevelFairShare(size_t i) const {
    const long double shares = tree_[i].shares.value_or(0);
    if (shares == 0) return 0;
    if (tree_[i].usage <= 0) return kInfinity;
    return static_cast<double>(shares / tree_[i].usage * tree_[above_[i]].usage /
                               level_shares_[above_[i]]);
  }

  // `first_is_tied` with the user who was ranked last.
  void Rank(std::vector<size_t> level, bool first_is_tied) {
    std::ranges::stable_sort(level, std::ranges::greater(),
                             [&](size_t i) { return std::pair(order_[i], tree_[i].is_user); });
    for (size_t at = 0; at < level.size();) {
      const size_t node = level[at];
      const bool tied = at == 0 ? first_is_tied : order_[node] == order_[level[at - 1]];
      if (tree_[node].is_user) {
        if (!tied) rank_ = unranked_;
        --unranked_;
        figures_[node].fair_share = static_cast<double>(rank_) / static_cast<double>(users_);
        ++at;
        continue;
      }
      std::vector<size_t> merged;
      for (; at < level.size() && order_[level[at]] == order_[node]; ++at)
        merged.insert(merged.end(), members_[level[at]].begin(), members_[level[at]].end());
      Rank(std::move(merged), tied);
    }
  }

  const std::vector<ShareNode>& tree_;
  std::vector<ShareFigures> figures_;
  std::vector<size_t> above_;
  std::vector<double> level_shares_;  // Of its members.
  std::vector<double> level_usage_;   // Of those that have shares.
  std::vector<std::vector<size_t>> members_;
  std::vector<double> order_;  // Among its siblings: the highest first.
  size_t users_ = 0;
  size_t unranked_ = 0;
  size_t rank_ = 0;
};

}  // namespace

std::vector<ShareFigures> ComputeFairShare(const std::vector<ShareNode>& tree,
                                           const PriorityConfig& config) {
  if (tree.empty()) return {};
  return config.fair_tree
             ? Calculation(tree).ByFairTree()
             : Calculation(tree).ByClassicFormula(config.dampening, config.depth_oblivious);
}

}  // namespace drover
