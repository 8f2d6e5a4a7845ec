#include "sim/fake_server.h"

#include <algorithm>

#include "accounting/history_changes.h"
#include "accounting/schema.h"

namespace drover::sim {

Result<std::unique_ptr<Channel>> FakeServer::Connect(const Network::Party& from) {
  auto [near, far] = network_.Connect(from, {"server", life_});
  const uint64_t id = ++last_link_;
  Link& link = links_[id] = {std::move(far)};
  const auto on_frame = [this, &link](std::string_view frame) {
    if (!std::exchange(link.said_hello, true)) return;
    const Result<std::optional<uplink::Message>> message = link.receiver.Take(frame);
    CHECK(message.ok());
    if (*message) std::visit([&](const auto& body) { On(link, body); }, **message);
  };
  link.channel->Start({on_frame, [this, id](const Error&) { links_.erase(id); }});
  return std::move(near);
}

const ClusterEntry& FakeServer::EntryOf(const std::string& cluster) const {
  return *FindCluster(directory_, cluster);
}

void FakeServer::Replace(ClusterEntry entry) {
  Directory next = directory_;
  ++next.version;
  const auto place = std::ranges::find_if(
      next.clusters, [&](const Shared<ClusterEntry>& row) { return row->name == entry.name; });
  *place = Share(std::move(entry));
  for (auto& [id, link] : links_) {
    if (!link.cluster.empty()) Send(link, uplink::News{next.version, Difference(directory_, next)});
  }
  directory_ = std::move(next);
}

void FakeServer::Send(Link& link, const uplink::Message& message) {
  uplink::Send(message, [&](std::string_view frame) { link.channel->Send(frame); });
}

void FakeServer::On(Link& link, const uplink::Enrolment& enrolment) {
  const std::string& name = enrolment.cluster.name;
  std::erase_if(links_, [&](const auto& other) { return other.second.cluster == name; });
  link.cluster = name;
  Send(link, uplink::Welcome{directory_, books_[name].token});
}

void FakeServer::On(Link& link, const uplink::Delivery& delivery) {
  Book& book = books_[link.cluster];
  for (const std::string& image : delivery.images) {
    HistoryChanges changes;
    CHECK(DecodeImage(image, changes).ok());
    for (const Shared<Job>& job : changes.jobs) book.history[{job->id, job->attempt}] = job;
  }
  book.token = delivery.token;
  Send(link, uplink::Stored());
}

void FakeServer::On(Link& link, const uplink::PastQuestion& question) {
  uplink::PastAnswer answer{question.id};
  std::map<JobId, Shared<Job>> latest;
  for (const auto& [key, job] : books_[link.cluster].history) latest[job->id] = job;
  for (const JobId asked : question.jobs) {
    for (const auto& [id, job] : latest) {
      if (id != asked && job->array.id != asked) continue;
      answer.parts.push_back(
          {asked, id, job->array.id, job->array.tasks, job->state, job->start_time});
    }
  }
  Send(link, answer);
}

}  // namespace drover::sim
