#include "server/tools/nvfatbin/step.h"

#include "common/base/clock.h"
#include "common/base/errors.h"
#include "common/base/text.h"

namespace kiln {

FatbinStep::FatbinStep(LibraryTool& tool, LibraryBuild build, std::vector<v1::Artifact> images)
    : Step(tool), nvfatbin_(tool), build_(std::move(build)) {
  for (v1::Artifact& image : images) {
    if (image.kind() == v1::LTO_IR)
      throw Refusal(v1::INVALID_OPTION, "'-dlto' makes LTO IR, but a fatbin was asked for");
    std::string target =
        replace_all(image.target(), "sm_", image.kind() == v1::PTX ? "compute_" : "sm_");
    if (has(targets_, target)) continue;
    targets_.push_back(std::move(target));
    images_.push_back(std::move(image));
  }
  key_ = key_of(FatbinStep::key_fields());
}

KeyFields FatbinStep::key_fields() const {
  KeyFields fields = {{"tool", nvfatbin_.name()}, {"key format", "1"}, {"build", build_.id}};
  for (size_t i = 0; i < images_.size(); ++i) fields.emplace_back(targets_[i], images_[i].binary());
  return fields;
}

Outcome FatbinStep::run(const Waiters& waiters) {
  const auto write_request = [&](wire::Writer& request) {
    request.number(images_.size());
    for (const v1::Artifact& image : images_) {
      request.number(image.kind() == v1::PTX).text(replace_all(image.target(), "sm_", ""));
      request.text(image.binary());
    }
  };
  Outcome outcome{.name = "fatbin", .target = join(targets_, ",")};
  const auto take_output = [&](wire::Reader& message) {
    outcome.status = static_cast<int>(message.number());
    if (outcome.failed()) {
      outcome.log = message.text();
    } else {
      outcome.add_output(kFatbinOutput, message.text());
    }
  };
  const Clock::time_point start = Clock::now();
  nvfatbin_.run(build_, {outcome.name, waiters, write_request, take_output});
  outcome.seconds = seconds_since(start);
  return outcome;
}

void FatbinStep::present(const Outcome& outcome, v1::TargetResult& result) const {
  result.set_target(outcome.target);
  if (!outcome.failed()) return;
  *result.mutable_error() =
      make_error(v1::LINK_FAILED, fmt::format("nvFatbin {} cannot pack {}: {}", build_.version,
                                              outcome.target, valid_utf8(outcome.log)));
}

}  // namespace kiln
