#include "container/cdi.h"

#include <dirent.h>
#include <yaml.h>

#include <memory>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr size_t kMaxCdiBytes = size_t{8} << 20;

// What is missing, or of another form than the one asked for, reads as empty.
class Node {
 public:
  Node(yaml_document_t& document, const yaml_node_t* node) : document_(document), node_(node) {}

  std::string text() const {
    if (!Is(YAML_SCALAR_NODE)) return "";
    return {reinterpret_cast<const char*>(node_->data.scalar.value), node_->data.scalar.length};
  }

  std::vector<Node> items() const {
    std::vector<Node> nodes;
    if (!Is(YAML_SEQUENCE_NODE)) return nodes;
    const auto& list = node_->data.sequence.items;
    for (const yaml_node_item_t* item = list.start; item != list.top; ++item)
      nodes.push_back(At(*item));
    return nodes;
  }

  Node operator[](std::string_view key) const {
    if (Is(YAML_MAPPING_NODE)) {
      const auto& pairs = node_->data.mapping.pairs;
      for (const yaml_node_pair_t* pair = pairs.start; pair != pairs.top; ++pair) {
        if (At(pair->key).text() == key) return At(pair->value);
      }
    }
    return {document_, nullptr};
  }

 private:
  bool Is(yaml_node_type_t type) const { return node_ != nullptr && node_->type == type; }
  Node At(int index) const { return {document_, yaml_document_get_node(&document_, index)}; }

  yaml_document_t& document_;
  const yaml_node_t* node_;
};

Result<CdiEdits> ReadEdits(const Node& node) {
  CdiEdits edits;
  for (const Node& entry : node["env"].items()) edits.environment.push_back(entry.text());
  for (const Node& entry : node["mounts"].items()) {
    ContainerMount mount{entry["hostPath"].text(), entry["containerPath"].text()};
    if (mount.source.empty() || !mount.target.starts_with('/'))
      return Fail("a mount needs a hostPath and a full containerPath");
    for (const Node& option : entry["options"].items()) mount.read_only |= option.text() == "ro";
    edits.mounts.push_back(std::move(mount));
  }
  for (const Node& entry : node["deviceNodes"].items()) {
    ContainerMount device{entry["hostPath"].text(), entry["path"].text()};
    if (!device.target.starts_with('/')) return Fail("a device needs a full path");
    if (device.source.empty()) device.source = device.target;
    edits.devices.push_back(std::move(device));
  }
  for (const Node& hook : node["hooks"].items()) {
    bool makes_links = false;
    for (const Node& argument : hook["args"].items()) {
      const std::string text = argument.text();
      makes_links = makes_links || text == "create-symlinks";
      if (const size_t split = text.find("::/"); makes_links && split != std::string::npos)
        edits.links.emplace_back(text.substr(0, split), text.substr(split + 2));
    }
  }
  return edits;
}

Result<CdiSpec> ReadSpec(const Node& root) {
  CdiSpec spec{.kind = root["kind"].text()};
  if (spec.kind.empty()) return Fail("it names no kind");
  ASSIGN_OR_RETURN(spec.common, ReadEdits(root["containerEdits"]));
  for (const Node& device : root["devices"].items()) {
    ASSIGN_OR_RETURN(spec.devices[device["name"].text()], ReadEdits(device["containerEdits"]));
  }
  return spec;
}

std::set<std::string> SpecsIn(const std::string& path) {
  std::set<std::string> files;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.ends_with(".yaml") || name.ends_with(".json")) files.insert(JoinPath(path, name));
  }
  return files;
}

}  // namespace

Result<CdiSpec> ParseCdi(std::string_view text, const std::string& path) {
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) return Fail("out of memory");
  const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> ends(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(
      &parser, reinterpret_cast<const unsigned char*>(text.empty() ? "" : text.data()),
      text.size());
  yaml_document_t document;
  if (yaml_parser_load(&parser, &document) == 0) {
    return Fail("the CDI file {}, line {}: {}", path, parser.problem_mark.line + 1,
                parser.problem != nullptr ? parser.problem : "out of memory");
  }
  Result<CdiSpec> spec = ReadSpec({document, yaml_document_get_root_node(&document)});
  yaml_document_delete(&document);
  if (!spec.ok()) return Fail("the CDI file {}: {}", path, spec.error().message);
  spec->path = path;
  return spec;
}

Result<std::vector<CdiSpec>> LoadGpuCdi(const std::vector<std::string>& folders) {
  std::vector<CdiSpec> specs;
  for (const std::string& folder : folders) {
    for (const std::string& path : SpecsIn(folder)) {
      const Result<std::string> text = ReadFile(path, kMaxCdiBytes);
      // Files that other runtimes keep for themselves are not ours to judge.
      if (!text.ok() || text->find("/gpu") == std::string::npos) continue;
      ASSIGN_OR_RETURN(CdiSpec spec, ParseCdi(*text, path));
      if (spec.kind != "nvidia.com/gpu" && spec.kind != "amd.com/gpu" &&
          spec.kind != "intel.com/gpu")
        continue;
      std::erase_if(specs, [&](const CdiSpec& earlier) { return earlier.kind == spec.kind; });
      specs.push_back(std::move(spec));
    }
  }
  return specs;
}

}  // namespace drover
