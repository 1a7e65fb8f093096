#include "client/run/emulate/findings.h"

#include "common/base/digest.h"
#include "common/launch/names.h"

namespace kiln::emulating {
namespace {

template <class Finding>
Finding& about(const Subject& subject, Finding* finding) {
  finding->set_kernel(valid_utf8(display_name(subject.kernel)));
  finding->set_library(valid_utf8(subject.library));
  return *finding;
}

}  // namespace

void Findings::refused(const Subject& subject, const std::string& event, const v1::Error& error,
                       bool is_launch) {
  reports::AsGpu part;
  reports::AsGpu::Refusal& refusal = about(subject, part.add_refused());
  refusal.set_event(valid_utf8(event));
  *refusal.mutable_error() = error;
  refusal.set_lost_launch(is_launch);
  log_once(part);
}

void Findings::judged(const std::string& image, const std::string& kernel) {
  const MutexLock lock(mutex_);
  if (!judged_.insert(sha256(image + kernel)).second) return;
  cli::Event event;
  event.mutable_as_gpu()->set_kernels_judged(static_cast<uint32_t>(judged_.size()));
  session_.log(event);
}

void Findings::used(const Subject& subject, const std::string& resource, uint64_t used,
                    uint64_t limit) {
  if (limit == 0 || used * 100 < limit * 95) return;
  reports::AsGpu part;
  reports::AsGpu::NearLimit& near = about(subject, part.add_near_limit());
  near.set_resource(resource);
  near.set_used(static_cast<uint32_t>(used));
  near.set_limit(static_cast<uint32_t>(limit));
  log_once(part);
}

void Findings::not_judged(const Subject& subject, const std::string& reason, bool prevents_pass) {
  reports::AsGpu part;
  reports::AsGpu::NotJudged& item = about(subject, part.add_not_judged());
  item.set_reason(valid_utf8(reason));
  item.set_prevents_pass(prevents_pass);
  log_once(part);
}

void Findings::log_once(const reports::AsGpu& part) {
  const MutexLock lock(mutex_);
  if (!logged_.insert(sha256(part.SerializeAsString())).second) return;
  cli::Event event;
  *event.mutable_as_gpu() = part;
  session_.log(event);
}

}  // namespace kiln::emulating
