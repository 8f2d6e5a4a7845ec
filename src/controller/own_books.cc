// The directory and the history in SQLite files of the controller's own.
#include <optional>
#include <utility>

#include "accounting/moving.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/books.h"
#include "core/permissions.h"

namespace drover {
namespace {

template <class T>
Reply ReplyOf(Result<T> result) {
  return result.ok() ? Reply(*std::move(result)) : Reply(result.error());
}

class OwnBooks final : public Books {
 public:
  OwnBooks(const ClusterConfig& config, const Controller::Surroundings& surroundings,
           History writer, History reader, std::unique_ptr<DirectoryStore> store)
      : Books(config.accounting),
        loop_(surroundings.loop),
        worker_(surroundings.history_worker),
        directory_path_(surroundings.directory_path),
        writer_(std::move(writer)),
        reader_(std::move(reader)),
        store_(std::move(store)) {}

  Status Prepare(const ClusterConfig& config, const Directory& copy) override {
    ASSIGN_OR_RETURN(const Shared<Directory> stored, store_->Load());
    // The copy is about to replace the store, and so the changes that never reached the log.
    if (copy.version != 0 && copy.origin != stored->origin) {
      ASSIGN_OR_RETURN(const auto database, OpenDirectory());
      RETURN_IF_ERROR(DropProvisional(*database));
    }
    RETURN_IF_ERROR(store_->Register(config.node_settings.cluster_name, copy));
    ASSIGN_OR_RETURN(left_provisional_, ReadProvisional());
    return {};
  }

  void Start(Desk desk) override {
    desk_.emplace(desk);
    Follow(*store_->latest());
    if (left_provisional_.size() == 0) return;
    // In the same batch as their changes, or a retry at the next leader would not find its answer.
    desk_->feed.Share({Aside::Kind::kTransaction, left_provisional_});
    loop_.Post([this] {
      desk_->turns.EndNow();
      if (desk_->feed.asides().empty()) Confirm(std::exchange(left_provisional_, {}), [] {});
    });
  }

  void Serve(const Caller& caller, const RequestFrame& frame, Response response) override {
    const Asking asking{caller, frame.id, std::move(response)};
    std::visit([&](const auto& request) { Serve(asking, request); }, frame.request);
  }

  void FindPast(std::vector<JobId> jobs, std::function<void(Result<PastJobs>)> then) override {
    desk_->feed.CatchUp([this, jobs = std::move(jobs), then](const Status& recorded) {
      const auto find = [&]() -> Result<PastJobs> {
        RETURN_IF_ERROR(recorded);
        PastJobs past;
        for (const JobId job : jobs) {
          ASSIGN_OR_RETURN(past[job], writer_.FindPast(job));
        }
        return past;
      };
      loop_.Post([then, past = find()] { then(past); });
    });
  }

 private:
  struct Asking {
    const Caller& caller;
    const std::string& request_id;
    Response response;
  };

  HistorySink& sink() override { return writer_; }

  const ClusterConfig& config() const { return desk_->cluster.config(); }

  // Logs what the copy lacks of that version, unless it has a later one.
  void Follow(const Directory& latest) {
    const Directory& copy = *desk_->cluster.state().directory;
    if (latest.version > copy.version || latest.origin != copy.origin)
      desk_->cluster.Emit(Difference(copy, latest));
  }

  Inquiry InquiryOf(const Caller& caller) const {
    return {caller.owner,        RunsCluster(config(), caller),
            config().privacy,    desk_->cluster.directory(),
            ContactOf(config()), desk_->cluster.now()};
  }

  Status CheckCluster(const std::string& name) const {
    const std::string& own = config().node_settings.cluster_name;
    if (name.empty() || EqualsIgnoreCase(name, own)) return {};
    return Fail("this controller has no history of cluster {}, only of {}", Quoted(name), own);
  }

  template <class T>
  void AskHistory(const Asking& asking, const T& request) {
    if (const Status own = CheckCluster(request.cluster); !own.ok())
      return asking.response.reply(own.error());
    const Result<Answers> answers = Answer(reader_, InquiryOf(asking.caller), request);
    if (!answers.ok()) return asking.response.reply(answers.error());
    desk_->feed.CatchUp([this, response = asking.response, answers](const Status& recorded) {
      loop_.Post([response, answers, recorded] {
        if (recorded.ok()) return response.parts(*answers);
        response.reply(Fail("the history is behind: {}", recorded.error().message));
      });
    });
  }

  void Serve(const Asking& asking, const ListHistory& request) { AskHistory(asking, request); }
  void Serve(const Asking& asking, const ReportUsage& request) { AskHistory(asking, request); }
  void Serve(const Asking& asking, const ListEvents& request) { AskHistory(asking, request); }

  void Serve(const Asking& asking, const ImportJobs& request) {
    if (const Status own = CheckCluster(request.cluster); !own.ok())
      return asking.response.reply(own.error());
    desk_->feed.CatchUp([this, response = asking.response, request](const Status& recorded) {
      Result<ImportOutcome> outcome =
          recorded.ok() ? writer_.Import(request.jobs) : recorded.error();
      loop_.Post([this, response, request, outcome = std::move(outcome)] {
        Aside aside{Aside::Kind::kImport};
        for (const Shared<Job>& job : request.jobs) aside.changes.whole_jobs.push_back({job});
        desk_->turns.Join();
        if (!outcome.ok() || EndTurnWith(aside)) response.reply(ReplyOf(outcome));
      });
    });
  }

  // Returns false if the standbys will not have it, since this controller no longer leads. The
  // command then gets no answer here, and asks the next leader.
  bool EndTurnWith(const Aside& aside) {
    desk_->feed.Share(aside);
    desk_->turns.EndNow();
    return desk_->feed.asides().empty();
  }

  Result<std::shared_ptr<Database>> OpenDirectory() const {
    return OpenStore(directory_path_, SchemaPart::kDirectory);
  }

  Result<HistoryChanges> ReadProvisional() const {
    ASSIGN_OR_RETURN(const auto database, OpenDirectory());
    return ExportProvisional(*database);
  }

  // Requires: the log has these records.
  void Confirm(HistoryChanges records, std::function<void()> then) {
    if (records.size() == 0) return then();
    worker_.Run([this, records = std::move(records), then = std::move(then)] {
      const auto database = OpenDirectory();
      const Status done =
          database.ok() ? ConfirmProvisional(**database, records) : database.error();
      if (!done.ok()) LogError("a transaction is not listed yet: {}", done.error().message);
      loop_.Post(then);
    });
  }

  void Serve(const Asking& asking, const ListDirectory& request) {
    Result<Answers> answers = Answer(*store_, InquiryOf(asking.caller), request);
    if (!answers.ok()) return asking.response.reply(answers.error());
    asking.response.parts(*std::move(answers));
  }

  directory::Site SiteFor(const ChangeDirectory& request) {
    const bool may_delete = request.verb == ChangeDirectory::Verb::kDelete || request.clean;
    const std::string& name = config().node_settings.cluster_name;
    return {name, config().tracked_gres,
            [name, jobs = Share(may_delete ? desk_->cluster.FreezeJobs() : JobTable())](
                const DirectoryIndex& index) {
              std::vector<directory::ActiveJob> active;
              if (index.cluster() != name) return active;
              jobs->ForEach([&](const Shared<JobRecord>& record) {
                if (IsFinished(record->job)) return;
                for (const directory::ActiveJob& one : directory::ActiveUnder(index, record->job))
                  active.push_back(one);
              });
              return active;
            }};
  }

  void Serve(const Asking& asking, const ChangeDirectory& request) {
    const directory::Actor actor{asking.caller.owner.user, RunsCluster(config(), asking.caller)};
    worker_.Run([this, request, actor, site = SiteFor(request), id = asking.request_id,
                 response = asking.response, now = desk_->cluster.now(),
                 shared = desk_->feed.keeps_asides()] {
      const auto applied = store_->Apply(site, actor, id, request, shared ? Provisional(now) : now);
      const Result<HistoryChanges> row =
          applied.ok() && shared ? ReadProvisional() : HistoryChanges();
      if (!row.ok()) LogError("the standbys will not list a transaction: {}", row.error().message);
      loop_.Post([this, response, applied, row = row.ok() ? *row : HistoryChanges()] {
        if (!applied.ok()) return response.reply(applied.error());
        // The answer leaves once the copy is in the log, so the next job is judged by it.
        desk_->turns.Join();
        Follow(*applied->directory);
        if (!EndTurnWith({Aside::Kind::kTransaction, row})) return;
        Confirm(row, [response, outcome = applied->outcome] { response.reply(outcome); });
      });
    });
  }

  // Other clusters that the directory may list have neither their history nor an address here.
  void Serve(const Asking& asking, const ListClusters& /*request*/) {
    asking.response.reply(
        KnownClusters{{{config().node_settings.cluster_name, true, ContactOf(config())}}});
  }

  void Serve(const Asking& asking, const ControlServer& request) {
    if (request.action != ControlServer::Action::kShutdown)
      return asking.response.reply(ServerInfo());
    asking.response.reply(Fail("there is no slurmdbd: the controller keeps the accounts itself"));
  }

  void Serve(const Asking& /*asking*/, const auto& /*request*/) { CHECK(false); }

  Loop& loop_;
  Worker& worker_;
  const std::string directory_path_;
  History writer_;
  History reader_;  // For the query worker.
  std::unique_ptr<DirectoryStore> store_;
  HistoryChanges left_provisional_;  // By the last term.
  std::optional<Desk> desk_;
};

}  // namespace

Result<std::unique_ptr<Books>> OpenOwnBooks(const ClusterConfig& config,
                                            const Controller::Surroundings& surroundings) {
  ASSIGN_OR_RETURN(const std::unique_ptr<History> writer, History::Open(surroundings.history_path));
  ASSIGN_OR_RETURN(const std::unique_ptr<History> reader, History::Open(surroundings.history_path));
  ASSIGN_OR_RETURN(std::unique_ptr<DirectoryStore> store,
                   DirectoryStore::Open(surroundings.directory_path));
  return std::unique_ptr<Books>(
      std::make_unique<OwnBooks>(config, surroundings, *writer, *reader, std::move(store)));
}

}  // namespace drover
