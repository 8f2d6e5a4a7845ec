#include "gateway/job_description.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/submit/inheritance.h"
#include "cli/submit/option_values.h"
#include "cli/submit/submission.h"
#include "gateway/job_fields.h"
#include "model/mail.h"

namespace drover {
namespace {

constexpr uint32_t kSubmissionUmask = 022;

constexpr auto kSubmissionFields = std::to_array<FieldSpec>({
    {"job", FieldType::kObject},
    {"jobs", FieldType::kObjects, "The components of a heterogeneous job, in place of job"},
    {"script", FieldType::kText, "In place of the job's own field"},
});

// sbatch's rules on options that exclude each other.
Status CheckRivals(const DescribedJob& job) {
  const std::vector<OptionSpec> specs = SbatchSpecs();
  OptionLayer layer;
  for (size_t place = 0; place < specs.size(); ++place) {
    const std::string_view names = specs[place].names;
    if (FindGiven(job, names.substr(0, names.find(','))) != nullptr) layer.push_back({place});
  }
  const Result<OptionLayer> merged = MergeLayers(specs, {layer});
  return merged.ok() ? Status() : FieldError("job", merged.error());
}

Result<DescribedJob> ReadDescription(const BodyValue& description, JobField::Use use) {
  DescribedJob job;
  ASSIGN_OR_RETURN(job.fields, ReadFields(description, JobDescriptionFields()));
  for (const GivenField& field : job.fields) {
    const JobField& row = JobFieldTable()[field.place];
    if (!row.Serves(use)) {
      return Fail(ErrorCode::kUsage, "Field '{}' is not supported in {}", field.name,
                  use == JobField::Use::kUpdate ? "an update" : "a submission");
    }
    const bool is_flag = row.spec.type == FieldType::kBool;
    Status read;
    if (row.read != nullptr) {
      read = row.read(job, field);
    } else if (!row.option.empty() && (is_flag ? field.flag() : !field.text.empty())) {
      read = GiveOption(job, row.option, is_flag ? std::string() : field.text);
    }
    if (!read.ok()) return FieldError(field.name, read.error());
  }
  RETURN_IF_ERROR(CheckRivals(job));
  if (!job.request.mail_user.empty()) {
    if (const Status valid = CheckMailAddresses(job.request.mail_user); !valid.ok())
      return FieldError("mail_user", valid.error());
  }
  return job;
}

// A job has no count of CPUs but that of its tasks.
Status SettleLeastCpus(std::string_view text, ResourceRequest& resources) {
  ASSIGN_OR_RETURN(const uint32_t cpus, ParseUint32(text));
  const uint64_t each = std::max(resources.cpus_per_task, 1U);
  const uint64_t needed = (cpus + each - 1) / each;
  const uint64_t on_nodes =
      uint64_t{std::max(resources.min_nodes, 1U)} * std::max(resources.tasks_per_node, 1U);
  if (needed <= (resources.tasks != 0 ? resources.tasks : on_nodes)) return {};
  if (resources.tasks != 0 || resources.tasks_per_node != 0 || resources.tasks_per_gpu != 0)
    return Fail("the job's tasks have fewer CPUs; raise cpus_per_task");
  resources.tasks = static_cast<uint32_t>(needed);
  return {};
}

// What sbatch settles, less all that it would take from its own process.
Status SettleDescription(DescribedJob& job, const std::string& leaders_folder) {
  JobRequest& request = job.request;
  ResourceRequest& resources = request.resources;
  if (request.work_dir.empty()) request.work_dir = leaders_folder;
  if (request.work_dir.empty())
    return Fail(ErrorCode::kUsage, "A job needs a current_working_directory");
  if (request.distribution.kind == Distribution::Kind::kArbitrary &&
      resources.required_nodes.empty()) {
    return FieldError("distribution", Fail("arbitrary needs required_nodes"));
  }
  if (resources.max_nodes == 0) resources.max_nodes = resources.min_nodes;
  if (resources.min_nodes == 0 && resources.max_nodes != 0) resources.min_nodes = 1;
  if (const GivenField* cpus = FindField(job.fields, "minimum_cpus")) {
    if (const Status fits = SettleLeastCpus(cpus->text, resources); !fits.ok())
      return FieldError(cpus->name, fits.error());
  }
  const std::optional<Duration> switch_wait = resources.switch_wait;
  job.quiet = true;
  if (const Status settled = SettleOptions(kSbatch, {}, job); !settled.ok())
    return FieldError("job", settled.error());
  resources.switch_wait = switch_wait;
  request.submit_dir = request.work_dir;
  request.submit_line.clear();
  if (request.name.empty()) request.name = "sbatch";
  return {};
}

Result<BatchContext> ReadContext(const std::vector<DescribedJob>& components) {
  const DescribedJob& leader = components.front();
  BatchContext context{.umask = kSubmissionUmask};
  const GivenField* variables = FindField(leader.fields, "environment");
  context.login_environment = variables == nullptr;
  Environment environment;
  if (variables != nullptr) {
    for (const std::string& entry : variables->items) {
      if (entry.starts_with('=') || entry.find('=') == std::string::npos)
        return FieldError("environment", Fail("{} is not NAME=VALUE", Quoted(entry)));
    }
    environment = ParseEnvironment(variables->items);
    RemoveAllocationVariables(environment);
  }
  AddOptionVariables(ComponentsIn(components), environment);
  context.environment = ToEntries(environment);
  if (const GivenField* words = FindField(leader.fields, "argv"); words && !words->items.empty())
    context.arguments.assign(words->items.begin() + 1, words->items.end());
  return context;
}

// A heterogeneous job has one script, which runs in the first component.
Status CheckLeadersFields(const std::vector<DescribedJob>& components) {
  for (const DescribedJob& job : std::span(components).subspan(1)) {
    for (const char* name :
         {"argv", "array", "cluster_constraint", "clusters", "environment", "script"}) {
      const GivenField* own = FindField(job.fields, name);
      const GivenField* leaders = FindField(components.front().fields, name);
      if (own != nullptr && (leaders == nullptr || leaders->text != own->text))
        return FieldError(name, Fail("a later component's can only repeat the first one's"));
    }
  }
  return {};
}

Result<std::vector<DescribedJob>> ReadComponents(const std::vector<GivenField>& fields) {
  const GivenField* one = FindField(fields, "job");
  const GivenField* several = FindField(fields, "jobs");
  if (several != nullptr && several->value->items.empty()) several = nullptr;
  if ((one == nullptr) == (several == nullptr))
    return Fail(ErrorCode::kUsage, "A submission needs either job or jobs");
  const std::span<const BodyValue> descriptions =
      one != nullptr ? std::span(one->value, 1) : std::span(several->value->items);
  if (descriptions.size() > kMaxComponents) return FieldError("jobs", TooManyComponents());
  std::vector<DescribedJob> components;
  for (const BodyValue& description : descriptions) {
    ASSIGN_OR_RETURN(DescribedJob job, ReadDescription(description, JobField::Use::kSubmission));
    RETURN_IF_ERROR(SettleDescription(
        job, components.empty() ? std::string() : components.front().request.work_dir));
    components.push_back(std::move(job));
  }
  RETURN_IF_ERROR(CheckLeadersFields(components));
  // BuildSubmission takes these from the last.
  components.back().hold = std::ranges::any_of(components, &DescribedJob::hold);
  components.back().clusters = components.front().clusters;
  components.back().cluster_constraint = components.front().cluster_constraint;
  return components;
}

// The fields of an update that have no place in a DescribedJob.
Status ReadLateChange(const GivenField& field, UpdateJobs& update) {
  if (field.name == "dependency") {
    update.dependencies.emplace();
    if (field.text.empty()) return {};
    ASSIGN_OR_RETURN(update.dependencies, ParseDependencies(field.text));
  } else if (field.name == "end_time") {
    ASSIGN_OR_RETURN(update.end_time, ParseTimeField(field.text));
  } else if (field.name == "minimum_cpus") {
    ASSIGN_OR_RETURN(update.cpus, ParseCount(field.text));
  }
  return {};
}

}  // namespace

std::vector<FieldSpec> JobDescriptionFields() { return FieldSpecsOf(JobFieldTable()); }
std::span<const FieldSpec> SubmissionFields() { return kSubmissionFields; }

Result<SubmitJob> ReadSubmission(const BodyValue& body) {
  ASSIGN_OR_RETURN(const std::vector<GivenField> fields, ReadFields(body, kSubmissionFields));
  ASSIGN_OR_RETURN(const std::vector<DescribedJob> components, ReadComponents(fields));
  const std::vector<GivenField>& leaders = components.front().fields;
  const GivenField* script = FindField(fields, "script");
  if (script == nullptr) script = FindField(leaders, "script");
  if (script == nullptr) return Fail(ErrorCode::kUsage, "A submission needs a script");
  Result<std::string> text = CleanScript(script->text);
  if (!text.ok()) return FieldError("script", text.error());

  Result<SubmitJob> submission = BuildSubmission(ComponentsIn(components));
  if (!submission.ok()) return FieldError("job", submission.error());
  submission->script = *std::move(text);
  ASSIGN_OR_RETURN(submission->context, ReadContext(components));
  if (const GivenField* array = FindField(leaders, "array")) {
    if (const Status set = SetArray(array->text, *submission); !set.ok())
      return Error{ErrorCode::kUsage, set.error().message};
  }
  if (const GivenField* words = FindField(leaders, "argv"); words && !words->items.empty())
    submission->request.command = words->items.front();
  return submission;
}

Result<JobUpdate> ReadJobUpdate(const BodyValue& description) {
  ASSIGN_OR_RETURN(const DescribedJob job, ReadDescription(description, JobField::Use::kUpdate));
  JobUpdate update;
  for (const GivenField& field : job.fields) {
    if (field.name == "hold") {
      update.hold = field.flag();
      continue;
    }
    if (field.name == "priority" && field.text == kInfiniteAmount) {
      update.hold = update.hold.value_or(false);
      continue;
    }
    if (field.name == "job_id") {
      update.job = field.text;
      continue;
    }
    if (Trim(field.text).empty() && IsListed({"name", "nodes", "partition"}, field.name))
      return FieldError(field.name, Fail("it can't be cleared"));
    if (!update.changes) update.changes.emplace();
    JobFieldTable()[field.place].change(job, *update.changes);
    if (const Status read = ReadLateChange(field, *update.changes); !read.ok())
      return FieldError(field.name, read.error());
  }
  if (!update.changes && !update.hold) return Fail(ErrorCode::kUsage, "No changes specified");
  return update;
}

}  // namespace drover
