#include "common/launch/models.h"

#include <span>

#include "common/base/text.h"

namespace kiln {
namespace {

// In lower case, with no spaces. "RTX 4000", "RTX 5000" and "RTX 6000" alone name several
// generations, so they are left out.
constexpr std::pair<uint32_t, std::string_view> kModels[] = {
    {75,
     "t4 t4g t10 t40 t400 t400e t500 t550 t600 t1000 t1200 t2000 titanrtx gtx1630 gtx1650 gtx1660 "
     "mx450 mx550 rtx2060 rtx2070 rtx2080 rtx8000 rtx6000p rtx8000p rtxt10 quadrortx3000 "
     "quadrortx4000 quadrortx5000 quadrortx6000 gridrtx6000 cmp30hx cmp40hx cmp50hx"},
    {80, "a100 a100a a100b a100d a100dx a100x a800 a800d ax800 a30 a30x pg506 pg509 cmp170hx"},
    {86,
     "a2 a10 a10g a10m a16 a40 mx570 rtx2050 rtx3050 rtx3060 rtx3070 rtx3080 rtx3090 rtx4010 "
     "rtxa400 rtxa500 rtxa1000 rtxa2000 rtxa3000 rtxa4000 rtxa4000h rtxa4500 rtxa5000 rtxa5500 "
     "rtxa6000 a2000 a4000 a4500 a5000 a5500 a6000 cmp70hx cmp90hx"},
    {89,
     "l2 l4 l20 l40 l40g l40s rtx3050a rtx4050 rtx4060 rtx4070 rtx4080 rtx4090 rtx4090d rtx500ada "
     "rtx1000ada rtx2000ada rtx2000eada rtx3000ada rtx3500ada rtx4000ada rtx4500ada rtx5000ada "
     "rtx5880ada rtx6000ada"},
    {90, "h20 h100 h100l h100xm h200 h200x h800 h800l h800xm gh200"},
    {100, "b100 b200 b200x gb200"},
    {103, "b300 gb300"},
    {120,
     "rtx5050 rtx5060 rtx5070 rtx5080 rtx5090 rtx5090d rtx6000d rtxpro500 rtxpro1000 rtxpro2000 "
     "rtxpro3000 rtxpro4000 rtxpro4500 rtxpro5000 rtxpro5500 rtxpro6000 rtxpro6000d"},
    {121, "gb10"},
};

// Kiln compiles for none of these. "TITAN X" names two generations, so it is left out.
constexpr std::pair<uint32_t, std::string_view> kOldModels[] = {
    {35, "k20 k20c k20m k20x k20xm k40 k40c k40m"},
    {37, "k80"},
    {50, "m10 gtx750 k620 k1200 k2200"},
    {52, "m4 m6 m40 m60 m2000 m4000 m5000 m6000 gtx950 gtx960 gtx970 gtx980 gtxtitanx"},
    {53, "jetsonnano jetsontx1"},
    {60, "p100 gp100"},
    {61,
     "p4 p6 p40 p400 p600 p620 p1000 p2000 p2200 p4000 p5000 p6000 gt1030 gtx1050 gtx1060 gtx1070 "
     "gtx1080 titanxp titanxpascal mx150 mx250 mx350"},
    {62, "jetsontx2"},
    {70, "titanv gv100 v100s"},
    {72, "xavier jetsonagxxavier jetsonxaviernx"},
};

using Models = std::span<const std::pair<uint32_t, std::string_view>>;

constexpr std::string_view kBrands = "nvidia geforce tesla quadro grid drive dgx hgx";

// What may follow a model and leaves its architecture as it is.
constexpr std::string_view kQualifiers =
    "ti super d a x se oem lhr laptop mobile embedded gpu with max q maxq design generation "
    "blackwell workstation server edition dc pcie cnx ac pc active passive prod es";

bool is_qualifier(std::string_view word) {
  const auto is_prefix = [&](std::string_view prefix) { return word.starts_with(prefix); };
  // Sizes ("80GB"), vGPU profiles ("24Q"), boards ("PG506-232"), and "3e".
  const bool is_figure = is_digit(word[0]) && word.size() <= 5;
  return is_figure || has(split(kQualifiers, ' '), word) ||
         std::ranges::any_of(std::array{"sxm", "nvl", "hbm", "gddr", "pg5", "v2"}, is_prefix);
}

std::optional<uint32_t> architecture_listed(std::string_view model, Models table) {
  // As in "rtx4070ti".
  for (const std::string_view suffix : {"super", "ti"}) {
    if (model.ends_with(suffix)) model.remove_suffix(suffix.size());
  }
  for (const auto& [sm, models] : table) {
    if (has_word(models, model)) return sm;
  }
  return std::nullopt;
}

std::optional<uint32_t> architecture_named(std::string_view name, Models table) {
  constexpr size_t kLongest = 100;
  if (name.size() > kLongest) return std::nullopt;
  std::string spaced = lower(name);
  std::ranges::replace_if(
      spaced, [](char c) { return !is_identifier_char(c) || c == '_'; }, ' ');
  std::vector<std::string_view> words = split(spaced, ' ');
  words.erase(std::ranges::find(words, "mig"), words.end());
  std::erase(words, "sff");
  for (auto first = words.begin(); first != words.end(); ++first) {
    // The longest model, since "RTX 3050 A" is no RTX 3050.
    for (auto end = words.end(); end != first; --end) {
      if (const auto sm = architecture_listed(join(std::vector(first, end), ""), table)) return sm;
      if (!is_qualifier(end[-1])) break;
    }
    if (!has_word(kBrands, *first)) break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint32_t> architecture_of_model(std::string_view name) {
  return architecture_named(name, kModels);
}

std::optional<uint32_t> architecture_of_old_model(std::string_view name) {
  return architecture_named(name, kOldModels);
}

}  // namespace kiln
