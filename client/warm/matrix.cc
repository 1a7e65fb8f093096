#include "client/warm/matrix.h"

#include "common/base/check.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

constexpr uint64_t kMaxPoints = 100000;

struct Axis {
  const toml::node* node;
  // Each step sets one name, or several names that vary together.
  std::vector<Point> steps;
};

class MatrixReader {
 public:
  explicit MatrixReader(const TomlReader& toml) : toml_(toml) {}

  std::vector<Point> read(const toml::table& kernel) const {
    std::vector<Axis> axes;
    for (const std::string_view key : {"defines", "template_args"}) {
      const toml::node* node = kernel.get(key);
      if (node == nullptr) continue;
      if (node->is_array()) {
        axes.push_back(listed_tables(kernel, key));
      } else {
        std::ranges::move(axes_of(*node, key), std::back_inserter(axes));
      }
    }
    std::vector<Point> points = product_of(std::move(axes));
    mark_varying_settings(points);
    exclude(kernel, points);
    return points;
  }

 private:
  void check_size(const toml::node& where, uint64_t points) const {
    if (points > kMaxPoints)
      toml_.fail(where,
                 fmt::format("this kernel's values give over {} variants", grouped(kMaxPoints)));
  }

  // An array of tables is one axis, whose steps are the points of each table in turn.
  Axis listed_tables(const toml::table& kernel, std::string_view key) const {
    Axis axis{kernel.get(key)};
    for (const toml::node* element : TomlReader::list(kernel, key)) {
      std::ranges::move(product_of(axes_of(*element, key)), std::back_inserter(axis.steps));
      check_size(*element, axis.steps.size());
    }
    if (axis.steps.empty()) toml_.fail(*axis.node, fmt::format("'{}' has no values", key));
    return axis;
  }

  // Returns an axis for each key. A key is one name, as in "TILE", or the names of a tuple, as in
  // "M, N".
  std::vector<Axis> axes_of(const toml::node& settings, std::string_view section) const {
    const toml::table& table = toml_.table(settings, section);
    std::vector<Axis> axes;
    for (const auto& [key, node] : table) {
      const bool of_tuples = contains(key.str(), ",") && !contains(key.str(), "(");
      const std::vector<std::string_view> names =
          of_tuples ? split(key.str(), ',') : std::vector{key.str()};
      Axis& axis = axes.emplace_back(Axis{&node});
      for (const toml::node* value : TomlReader::list(table, key.str())) {
        if (of_tuples && (!value->is_array() || value->as_array()->size() != names.size())) {
          toml_.fail(*value, fmt::format("each value of '{}' must be a list of {}", key.str(),
                                         names.size()));
        }
        Point& step = axis.steps.emplace_back();
        for (size_t i = 0; i < names.size(); ++i) {
          const toml::node& part = of_tuples ? (*value->as_array())[i] : *value;
          step.push_back(
              {std::string(trim(names[i])), toml_.text(part), section == "defines", false, &part});
        }
      }
      if (axis.steps.empty()) toml_.fail(node, fmt::format("'{}' has no values", key.str()));
    }
    return axes;
  }

  std::vector<Point> product_of(std::vector<Axis> axes) const {
    std::ranges::sort(axes, [](const Axis& a, const Axis& b) {
      return a.node->source().begin < b.node->source().begin;
    });
    uint64_t size = 1;
    for (const Axis& axis : axes) check_size(*axis.node, size *= axis.steps.size());
    std::vector<Point> points(1);
    for (const Axis& axis : axes) {
      std::vector<Point> wider;
      for (const Point& point : points) {
        for (const Point& step : axis.steps) extend(wider.emplace_back(point), step, *axis.node);
      }
      points = std::move(wider);
    }
    KILN_CHECK(points.size() == size);
    return points;
  }

  void extend(Point& point, const Point& step, const toml::node& where) const {
    for (const Setting& setting : step) {
      if (std::ranges::find(point, setting.name, &Setting::name) != point.end())
        toml_.fail(where, fmt::format("'{}' is given twice", setting.name));
      point.push_back(setting);
    }
  }

  static void mark_varying_settings(std::vector<Point>& points) {
    std::map<std::pair<std::string, std::string>, size_t> counts;
    for (const Point& point : points) {
      for (const Setting& setting : point) ++counts[{setting.name, setting.value}];
    }
    for (Point& point : points) {
      for (Setting& setting : point)
        setting.varies = counts[{setting.name, setting.value}] < points.size();
    }
  }

  void exclude(const toml::table& kernel, std::vector<Point>& points) const {
    std::vector<bool> excluded(points.size());
    for (const toml::node* node : TomlReader::list(kernel, "exclude")) {
      const toml::table& table = toml_.table(*node, "exclude");
      std::vector<size_t> matched(points.size());
      for (const auto& entry : table) {
        const std::string_view name = entry.first.str();
        if (contains(name, ","))
          toml_.fail(entry.second, "an exclusion has a key for each name, as in { M = 1, N = 2 }");
        for (const toml::node* value : TomlReader::list(table, name)) {
          const std::string text = toml_.text(*value);
          const auto matches = [&](const Setting& each) {
            return each.name == name && each.value == text;
          };
          bool occurs = false;
          for (size_t i = 0; i < points.size(); ++i) {
            if (std::ranges::none_of(points[i], matches)) continue;
            occurs = true;
            ++matched[i];
          }
          // A misspelt exclusion would otherwise exclude nothing, unnoticed.
          if (!occurs) toml_.fail(*value, fmt::format("no variant has {} = {}", name, text));
        }
      }
      for (size_t i = 0; i < points.size(); ++i)
        excluded[i] = excluded[i] || matched[i] >= table.size();
    }
    std::vector<Point> kept;
    for (size_t i = 0; i < points.size(); ++i) {
      if (!excluded[i]) kept.push_back(std::move(points[i]));
    }
    if (kept.empty()) toml_.fail(*kernel.get("exclude"), "this excludes every variant");
    points = std::move(kept);
  }

  const TomlReader& toml_;
};

}  // namespace

std::vector<Point> points_of(const TomlReader& toml, const toml::table& kernel) {
  return MatrixReader(toml).read(kernel);
}

}  // namespace kiln::cli
