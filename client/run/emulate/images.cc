#include "client/run/emulate/images.h"

#include "client/check/fatbin.h"
#include "client/check/limits.h"
#include "common/base/digest.h"
#include "common/binary/cubin.h"
#include "common/binary/kinds.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"

namespace kiln::emulating {
namespace {

using Kind = FatbinImage::Kind;

// Throws if the driver might choose an image that Kiln cannot read.
std::vector<FatbinImage> code_in(std::string_view bytes) {
  const v1::LinkInput::Kind kind = kind_of_binary(bytes);
  if (kind == v1::LinkInput::CUBIN || kind == v1::LinkInput::PTX)
    return {checking::lone_image(bytes)};
  if (kind != v1::LinkInput::FATBIN) throw MalformedElf("it is not a cubin, PTX or a fatbin");
  std::vector<FatbinImage> images = images_in(bytes);
  for (const FatbinImage& image : images) {
    if (image.kind == Kind::kUnknown) throw MalformedElf(image.description);
    checking::check_unpacked("an image", image.unpacked_bytes, checking::kMaxImageBytes);
  }
  std::erase_if(images, [](const FatbinImage& image) { return !image.is_code(); });
  if (images.empty()) throw MalformedElf("it has no cubin and no PTX");
  return images;
}

bool does_no_work(const v1::Kernel& kernel) {
  return kernel.idle() || !kernel.stub_message().empty();
}

std::set<std::string> stubs_in(const v1::Artifact& real, const v1::Artifact& named) {
  std::set<std::string> stubs;
  for (const v1::Kernel& kernel : real.kernels()) {
    if (does_no_work(kernel)) stubs.insert(kernel.name());
  }
  for (const v1::Kernel& kernel : named.kernels()) {
    if (does_no_work(kernel)) stubs.erase(kernel.name());
  }
  return stubs;
}

}  // namespace

const v1::Kernel* Image::find(const std::string& name) const {
  const auto found = std::ranges::find(named.kernels(), name, &v1::Kernel::name);
  return found == named.kernels().end() ? nullptr : &*found;
}

Image Images::read(std::string_view bytes) const try {
  std::vector<FatbinImage> all = code_in(bytes);
  checking::Fatbin fatbin(all);
  Image image;
  const FatbinImage* named = fatbin.choose(sm_of(gpus_.named));
  const FatbinImage* real = fatbin.choose(sm_of(gpus_.real));
  if (named == nullptr) {
    image.load_error = checking::no_image_error(fatbin.image_names(), gpus_.named);
    return image;
  }
  image.named = fatbin.kernels_of(*named);
  if (!image.named.loadable())
    return {.why_unknown = "its code is relocatable, and must be linked first"};
  ImageUnpacker unpacker;
  if (named->kind == Kind::kPtx) image.ptx = unpacker.bytes_of(*named);
  if (named->kind == Kind::kCubin) image.twin = twins_.find(unpacker.bytes_of(*named));
  if (image.twin) image.source = image.twin->source;
  if (image.twin && image.twin->problem.empty()) return image;

  const std::optional<Twin> failed = std::exchange(image.twin, std::nullopt);
  if (real != nullptr) {
    image.stubs_on_real_gpu = stubs_in(fatbin.kernels_of(*real), image.named);
    return image;
  }
  std::erase_if(all, [](const FatbinImage& each) { return each.kind != Kind::kPtx; });
  if (failed) {
    image.why_unrunnable = failed->problem;
  } else if (all.empty()) {
    image.why_unrunnable = fmt::format("it was built only for {}, and Kiln does not have its PTX",
                                       join(fatbin.image_names(), ", "));
  } else {
    const checking::Fatbin sources(all);
    const FatbinImage* source = sources.choose(sm_of(gpus_.named));
    image.twin = twins_.from_ptx(unpacker.bytes_of(source != nullptr ? *source : all.front()));
  }
  return image;
} catch (const std::runtime_error& problem) {
  return {.why_unknown = fmt::format("Kiln cannot read its image: {}", problem.what())};
}

std::string Images::add(std::string_view bytes) {
  std::string id = to_hex(digest_of_cubin(bytes));
  MutexLock lock(mutex_);
  const auto found = by_id_.find(id);
  // The program may since have compiled the image again, which gives its PTX.
  if (found != by_id_.end() && found->second->why_unrunnable.empty()) return id;
  lock.unlock();
  set(id, read(bytes));
  return id;
}

void Images::add_linked(std::string_view cubin) {
  Image image = read(cubin);
  if (image.load_error) image = {.why_unknown = "the driver linked it, for the real GPU"};
  set(to_hex(digest_of_cubin(cubin)), std::move(image));
}

void Images::set_assembled(const std::string& id, std::string_view cubin) {
  Image image = *find(id);
  if (image.ptx.empty()) return;
  image.ptx.clear();
  try {
    const v1::Artifact from_ptx = std::exchange(image.named, read_cubin_without_demangling(cubin));
    // Only the fatbin's other images showed that an `#if` on the architecture has emptied a kernel,
    // so that finding is carried over.
    for (v1::Kernel& kernel : *image.named.mutable_kernels()) {
      const auto same = std::ranges::find(from_ptx.kernels(), kernel.name(), &v1::Kernel::name);
      if (same == from_ptx.kernels().end() || same->real_code_in().empty()) continue;
      kernel.set_real_code_in(same->real_code_in());
      kernel.set_stub_message(same->stub_message());
    }
  } catch (const std::runtime_error&) {
    image.why_unknown = "the driver could not assemble its PTX for " + device_label(gpus_.named);
  }
  set(id, std::move(image));
}

std::shared_ptr<const Image> Images::find(const std::string& id) const {
  const MutexLock lock(mutex_);
  const auto found = by_id_.find(id);
  if (found != by_id_.end()) return found->second;
  return std::make_shared<Image>(Image{.why_unknown = "Kiln did not see where it was loaded from"});
}

void Images::set(const std::string& id, Image image) {
  const MutexLock lock(mutex_);
  by_id_[id] = std::make_shared<Image>(std::move(image));
}

}  // namespace kiln::emulating
