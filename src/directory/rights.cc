#include "directory/rights.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "directory/conditions.h"

namespace drover::directory {
namespace {

using Indexes = std::vector<DirectoryIndex>;

template <class... Args>
Error Refuse(fmt::format_string<Args...> why, Args&&... args) {
  return Fail(ErrorCode::kDenied, " Error with request: Access/permission denied: {}",
              fmt::vformat(why, fmt::make_format_args(args...)));
}

// What an association lets its jobs do.
struct Allowance {
  EffectiveSettings settings;
  LimitSet group;
};

template <class T>
void Tighten(std::optional<T>& limit, const std::optional<T>& other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

void Tighten(TresLimits& limits, const TresLimits& others) {
  for (const TresLimit& other : others) {
    const auto place = std::ranges::lower_bound(limits, other.name, {}, &TresLimit::name);
    if (place != limits.end() && place->name == other.name) {
      place->count = std::min(place->count, other.count);
    } else {
      limits.insert(place, other);
    }
  }
}

void Tighten(LimitSet& limits, const LimitSet& others) {
  limits.Fields([&](auto&... own) {
    others.Fields([&](const auto&... other) { (Tighten(own, other), ...); });
  });
}

void Tighten(Allowance& allowance, const Allowance& other) {
  EffectiveSettings& own = allowance.settings;
  Tighten(allowance.group, other.group);
  Tighten(own.max, other.settings.max);
  own.priority = std::min(own.priority, other.settings.priority);
  own.min_priority_threshold =
      std::max(own.min_priority_threshold, other.settings.min_priority_threshold);
  std::erase_if(own.qos, [&](const auto& name) { return !Contains(other.settings.qos, name); });
}

// The tightest of each group limit, from the association up.
LimitSet GroupBound(const DirectoryIndex& index, const Association* from) {
  LimitSet bound;
  for (; from != nullptr; from = index.ParentOf(*from)) Tighten(bound, from->group);
  return bound;
}

// A group limit counts as it is written, so that none can be set to seem higher than it is.
Allowance AllowanceOf(const DirectoryIndex& index, const Association& row) {
  const EffectiveSettings bound{.max = GroupBound(index, index.ParentOf(row))};
  return {index.Effective(row), Inherit(bound, Association{.max = row.group}).max};
}

// Whether `now` allows more than both of the others. Unset allows the most.
template <class T>
bool Exceeds(const std::optional<T>& now, const std::optional<T>& was,
             const std::optional<T>& ceiling) {
  return was && ceiling && (!now || *now > std::max(*was, *ceiling));
}

bool Exceeds(const TresLimits& now, const TresLimits& was, const TresLimits& ceiling) {
  return std::ranges::any_of(ceiling, [&](const TresLimit& most) {
    return Exceeds(FindLimit(now, most.name), FindLimit(was, most.name), std::optional(most.count));
  });
}

bool Exceeds(const LimitSet& now, const LimitSet& was, const LimitSet& ceiling) {
  bool exceeds = false;
  now.Fields([&](const auto&... a) {
    was.Fields([&](const auto&... b) {
      ceiling.Fields([&](const auto&... c) { exceeds = (Exceeds(a, b, c) || ...); });
    });
  });
  return exceeds;
}

Status CheckAllowance(const Allowance& now, const Allowance& was, const Allowance& ceiling) {
  if (Exceeds(now.group, was.group, ceiling.group) ||
      Exceeds(now.settings.max, was.settings.max, ceiling.settings.max))
    return Refuse("coordinators can't raise a limit above their own");
  if (now.settings.priority.value_or(0) >
          std::max(was.settings.priority, ceiling.settings.priority).value_or(0) ||
      now.settings.min_priority_threshold <
          std::min(was.settings.min_priority_threshold, ceiling.settings.min_priority_threshold))
    return Refuse("coordinators can't raise a priority above their own");
  for (const std::string& name : now.settings.qos) {
    if (!Contains(was.settings.qos, name) && !Contains(ceiling.settings.qos, name))
      return Refuse("coordinators can't grant the QOS {}, which they lack", Quoted(name));
  }
  return {};
}

// The most that a coordinator of `top` may grant. To themselves, no more than they have anywhere
// beneath it.
Allowance CeilingOf(const DirectoryIndex& index, const std::string& user, const Association& top,
                    bool to_themselves = false) {
  Allowance ceiling{index.Effective(top), GroupBound(index, &top)};
  for (const Association* theirs : index.OfUser(user)) {
    if (to_themselves ? index.IsWithin(*theirs, top.account) : theirs->parent == top.id)
      Tighten(ceiling, AllowanceOf(index, *theirs));
  }
  return ceiling;
}

// The shares that are set against those of accounts outside `top`. There are some only if it has
// Fairshare=parent.
uint64_t SharesHandedUp(const DirectoryIndex& index, const Association& top) {
  if (top.shares) return 0;
  uint64_t sum = 0;
  for (const Association* child : index.ChildrenOf(top))
    sum += child->shares.value_or(0) + SharesHandedUp(index, *child);
  return sum;
}

// One cluster's associations, for an actor who is at most a coordinator.
class TreeCheck {
 public:
  TreeCheck(const DirectoryIndex& before, const DirectoryIndex& after, const User& actor)
      : before_(before), after_(after), actor_(actor) {}

  Status Run() const {
    for (const Association* old : before_.InTreeOrder()) {
      const Association* now = after_.Find(old->id);
      if (now == old) continue;
      if (TopAbove(before_, *old) == nullptr) return NotTheirs(*old);
      // It could be added again without its limits.
      if (now == nullptr && old->user == actor_.name)
        return Refuse("coordinators can't delete their own associations");
    }
    for (const Association* now : after_.InTreeOrder()) {
      const Association* old = before_.Find(now->id);
      const Association* top = TopAbove(after_, *now);
      if (top == nullptr && now != old) return NotTheirs(*now);
      if (top != nullptr) RETURN_IF_ERROR(CheckRow(*now, old, *top));
    }
    for (const Shared<User>& user : after_.directory().users) {
      for (const std::string& account : user->coordinator_of)
        RETURN_IF_ERROR(CheckCoordinator(user->name, account));
    }
    return CheckSharesHandedUp();
  }

 private:
  // Or else the other could grant what the actor can't, even to the actor.
  Status CheckCoordinator(const std::string& user, const std::string& account) const {
    const Association* now = after_.OfAccount(account);
    if (now == nullptr || user == actor_.name) return {};
    const Association* top = TopAbove(after_, Association{.parent = now->id});
    if (top == nullptr) return {};
    const Allowance ceiling = CeilingOf(before_, actor_.name, *top);
    const Association* old = before_.OfAccount(account);
    const User* known = before_.FindUser(user);
    const bool was_one =
        old != nullptr && known != nullptr && Contains(known->coordinator_of, account);
    if (CheckAllowance(CeilingOf(after_, user, *now),
                       was_one ? CeilingOf(before_, user, *old) : ceiling, ceiling)
            .ok())
      return {};
    return Refuse("as a coordinator of {}, user {} could grant more than you have", Quoted(account),
                  Quoted(user));
  }

  // Each newcomer may bring the usual one share.
  Status CheckSharesHandedUp() const {
    const auto newcomers = static_cast<uint64_t>(std::ranges::count_if(
        after_.InTreeOrder(),
        [&](const Association* row) { return before_.Find(row->id) == nullptr; }));
    for (const std::string& account : actor_.coordinator_of) {
      const Association* old = before_.OfAccount(account);
      const Association* now = after_.OfAccount(account);
      if (old == nullptr || now == nullptr || TopAbove(before_, *old) != nullptr) continue;
      if (SharesHandedUp(after_, *now) > SharesHandedUp(before_, *old) + newcomers) {
        return Refuse(
            "account {} has Fairshare=parent, so more shares in it would be taken from others",
            Quoted(account));
      }
    }
    return {};
  }

  static Error NotTheirs(const Association& row) {
    return Refuse("you are no coordinator of {} {}",
                  row.user.empty() ? "the parent of account" : "account", Quoted(row.account));
  }

  // The highest of the actor's accounts above the row, as it was. Null if there is none.
  const Association* TopAbove(const DirectoryIndex& index, const Association& row) const {
    const Association* top = nullptr;
    for (const Association* above = index.ParentOf(row); above != nullptr;
         above = index.ParentOf(*above)) {
      if (Contains(actor_.coordinator_of, above->account)) top = above;
    }
    return top == nullptr ? nullptr : before_.Find(top->id);
  }

  Status CheckRow(const Association& now, const Association* old, const Association& top) const {
    if (old != nullptr ? now.usage_resets != old->usage_resets || now.user != old->user
                       : now.usage_resets != 0)
      return Refuse("only operators can reset usage, or rename a user");
    const bool own = now.user == actor_.name;
    if (own && now.shares != (old != nullptr ? old->shares : 1) &&
        (!now.shares || now.shares > (old != nullptr ? old->shares : 1)))
      return Refuse("coordinators can't raise their own shares");
    const Allowance ceiling = CeilingOf(before_, actor_.name, top, own);
    // A newcomer may have what the account hands down anyway.
    const Allowance was = old != nullptr ? AllowanceOf(before_, *old)
                          : own          ? ceiling
                                         : AllowanceOf(after_, Association{.parent = now.parent});
    return CheckAllowance(AllowanceOf(after_, now), was, ceiling);
  }

  const DirectoryIndex& before_;
  const DirectoryIndex& after_;
  const User& actor_;
};

bool Coordinates(const Indexes& indexes, const std::string& actor, const std::string& account) {
  bool found = false;
  for (const DirectoryIndex& index : indexes) {
    if (index.OfAccount(account) == nullptr) continue;
    if (!index.IsCoordinatorOf(actor, account)) return false;
    found = true;
  }
  return found;
}

// Whether the user has associations, and only in the actor's accounts.
bool IsInCharge(const Indexes& indexes, const std::string& actor, const std::string& user) {
  bool found = false;
  for (const DirectoryIndex& index : indexes) {
    for (const Association* row : index.OfUser(user)) {
      if (!index.IsCoordinatorOf(actor, row->account)) return false;
      found = true;
    }
  }
  return found;
}

Status CheckUser(const Indexes& before, const Indexes& after, const std::string& actor,
                 const User& now) {
  const User* found = before[0].FindUser(now.name);
  const User old = found != nullptr ? *found : User();
  Names accounts;
  std::ranges::set_symmetric_difference(old.coordinator_of, now.coordinator_of,
                                        std::back_inserter(accounts));
  for (const std::string& account : accounts) {
    if (!Coordinates(before, actor, account))
      return Refuse("you are no coordinator of account {}", Quoted(account));
  }
  if (now.name == actor || IsInCharge(after, actor, now.name)) return {};
  for (const DirectoryIndex& index : before) {
    const UserDefaults was = DefaultsOn(old, index.cluster());
    const UserDefaults is = DefaultsOn(now, index.cluster());
    if (was.wckey != is.wckey || (was.account != is.account && !was.account.empty() &&
                                  !index.IsCoordinatorOf(actor, was.account)))
      return Refuse("the defaults of user {} are not yours to change", Quoted(now.name));
  }
  return {};
}

Status CheckOtherRows(const Indexes& before, const Indexes& after, const std::string& actor,
                      const DirectoryChange& change) {
  for (const Directory* rows : {&change.put, &change.removed}) {
    const Indexes& indexes = rows == &change.put ? after : before;
    for (const Shared<Account>& account : rows->accounts) {
      if (!Coordinates(indexes, actor, account->name))
        return Refuse("you are no coordinator of account {}", Quoted(account->name));
    }
    for (const Shared<Wckey>& wckey : rows->wckeys) {
      if (!IsInCharge(indexes, actor, wckey->user))
        return Refuse("the wckeys of user {} are not yours to change", Quoted(wckey->user));
    }
  }
  for (const Shared<User>& user : change.removed.users) {
    if (!user->coordinator_of.empty() || !IsInCharge(before, actor, user->name))
      return Refuse("user {} is not yours to delete", Quoted(user->name));
  }
  for (const Shared<User>& user : change.put.users)
    RETURN_IF_ERROR(CheckUser(before, after, actor, *user));
  return {};
}

// Rows that were put as they were are named in the report, which must not list strangers.
Status CheckUnchangedRows(const Indexes& before, const Directory& after, const std::string& actor) {
  const auto is_own = [&](const std::string& user) {
    return user == actor || std::ranges::any_of(before, [&](const DirectoryIndex& index) {
             return std::ranges::any_of(index.OfUser(user), [&](const Association* row) {
               return index.IsCoordinatorOf(actor, row->account);
             });
           });
  };
  for (const Shared<User>& user : after.users) {
    const User* old = before[0].FindUser(user->name);
    if (old != nullptr && old != user.get() && *old == *user && !is_own(user->name))
      return Refuse("some of these users are in none of your accounts");
  }
  for (const Shared<Account>& account : after.accounts) {
    const Account* old = before[0].FindAccount(account->name);
    if (old != nullptr && old != account.get() && !Coordinates(before, actor, account->name))
      return Refuse("you are no coordinator of some of these accounts");
  }
  return {};
}

bool OnlySetsOwnDefaults(const Actor& actor, const ChangeDirectory& request) {
  const Result<Conditions> where = Conditions::Parse(Entity::kUser, request.where);
  return request.verb == ChangeDirectory::Verb::kModify && request.entity == Entity::kUser &&
         where.ok() && where->Listed(Key::kUser) == Names{actor.name} &&
         std::ranges::all_of(request.set, [](const Clause& clause) {
           const Property* property = FindProperty(clause.key);
           return property != nullptr &&
                  (property->key == Key::kDefaultAccount || property->key == Key::kDefaultWckey);
         });
}

}  // namespace

Status CheckRequest(const DirectoryIndex& index, const Actor& actor,
                    const ChangeDirectory& request) {
  const AdminLevel level = LevelOf(index, actor);
  if (level == AdminLevel::kAdministrator) return {};
  if (request.verb == ChangeDirectory::Verb::kLoad || request.entity == Entity::kCluster ||
      request.entity == Entity::kQos)
    return Refuse("only administrators can change clusters and QOS, or load a file");
  if (request.entity == Entity::kFederation)
    return Refuse("only administrators can change federations");
  if (level == AdminLevel::kOperator) return {};
  const User* user = index.FindUser(actor.name);
  if (user != nullptr && (!user->coordinator_of.empty() || OnlySetsOwnDefaults(actor, request)))
    return {};
  return Refuse("you can only change your own default account and wckey");
}

Status CheckResult(const Indexes& before, const Indexes& after, const Actor& actor) {
  const AdminLevel level = LevelOf(before[0], actor);
  if (level == AdminLevel::kAdministrator) return {};
  const DirectoryChange change = Difference(before[0].directory(), after[0].directory());
  for (const auto* users : {&change.put.users, &change.removed.users}) {
    for (const Shared<User>& user : *users) {
      const AdminLevel was = before[0].AdminLevelOf(user->name);
      const AdminLevel now = after[0].AdminLevelOf(user->name);
      if (was != now && std::max(was, now) > level)
        return Refuse("you can't give or take an AdminLevel above your own");
    }
  }
  if (level == AdminLevel::kOperator) return {};
  // CheckRequest has seen to it that the actor is known, and that the clusters are the same.
  for (size_t place = 0; place < before.size(); ++place)
    RETURN_IF_ERROR(TreeCheck(before[place], after[place], *before[0].FindUser(actor.name)).Run());
  RETURN_IF_ERROR(CheckUnchangedRows(before, after[0].directory(), actor.name));
  return CheckOtherRows(before, after, actor.name, change);
}

}  // namespace drover::directory
