// Reads a manifest: the TOML file in which a user lists kernels. docs/reference/manifests.md has
// the format.
#pragma once

#include <functional>

#include "client/warm/toml_reader.h"
#include "kiln/file_source.h"

namespace kiln::cli {

// Where a variant is written in its manifest, so that an error can be reported at its line.
struct ManifestOrigin {
  // Owns the nodes below. It is null for a recorded item.
  std::shared_ptr<const TomlReader> toml;
  const toml::table* kernel = nullptr;
  // The node that each of the program's options came from.
  std::vector<const toml::node*> options;
};

// One unit of work: a variant of a manifest's kernel, or a recorded compile or link.
struct WarmItem {
  std::string name;
  v1::CompileRequest request;
  // If true, a GPU that the item does not fit is reported, but does not fail the run.
  bool optional = false;
  // For a recorded compile, the recorded headers, which are read in place of the disk.
  std::shared_ptr<FileSource> files;
  // The file and line of the item's [[kernel]], or the item's file in a recording.
  std::string place;
  // A variant's source text. It is kept out of `request`, so that a kernel's variants can share it.
  std::shared_ptr<const std::string> source;
  // For a recorded link, loads the request that is sent in place of `request`.
  std::function<v1::LinkRequest()> link;
  // True if the link has only some of the inputs of a larger link. A failure of such a link is
  // ignored.
  bool partial = false;
  // True if the compile was recorded for another GPU.
  bool retargeted = false;
  // True if the [[kernel]] lists targets of its own.
  bool has_own_targets = false;
  // For a prebuilt variant, the file that is checked in place of compiling a source.
  fs::path binary;
  // The variants of a group are alternatives: each GPU needs at least one variant that fits.
  std::string group;
  // The GPUs at the top of the manifest, which the group must also cover.
  std::vector<std::string> group_gpus;
  // The variant's defines and template arguments, by name.
  std::map<std::string, std::string> values;
  ManifestOrigin origin;

  // Returns `request` with the source text filled in.
  v1::CompileRequest whole_request() const;
};

struct Manifest {
  // The targets, devices, toolchain and budget that the top of the file gives.
  v1::CompileRequest defaults;
  std::vector<std::string> roots;
  // The variants of all kernels, in the order written.
  std::vector<WarmItem> items;
};

// Reads the manifest and its sources. A mistake throws a UsageError that names its file and line.
Manifest read_manifest(const fs::path& path);

// Returns the file and line of the manifest that the result's error is about, or `item.place` if no
// single line is responsible. `target` is the position of the result's target in the request.
std::string place_of_error(const WarmItem& item, const v1::TargetResult& result, int target);

// Returns the names of the request's devices, or its targets if it has no devices.
std::vector<std::string> gpus_named_in(const v1::CompileRequest& request);

}  // namespace kiln::cli
