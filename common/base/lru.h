// An LRU cache with string keys. It evicts the least recently used values when the total cost of
// its values exceeds its capacity. Not thread-safe.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

namespace kiln {

template <class Value>
class Lru {
 public:
  explicit Lru(uint64_t capacity) : capacity_(capacity) {}

  // Returns the value and marks it as recently used, or returns null if `key` is absent. The
  // pointer is valid until the cache is next modified.
  Value* find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    items_.splice(items_.begin(), items_, found->second);
    return &found->second->value;
  }

  // A value that costs more than the capacity is not kept.
  void put(std::string key, Value value, uint64_t cost) {
    erase(key);
    if (cost > capacity_) return;
    items_.push_front({std::move(key), std::move(value), cost});
    index_.emplace(items_.front().key, items_.begin());
    cost_ += cost;
    while (cost_ > capacity_) erase(items_.back().key);
  }

  void erase(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return;
    const auto item = found->second;
    cost_ -= item->cost;
    index_.erase(found);
    items_.erase(item);
  }

  void clear() {
    index_.clear();
    items_.clear();
    cost_ = 0;
  }

  uint64_t cost() const { return cost_; }

 private:
  struct Item {
    std::string key;
    Value value;
    uint64_t cost;
  };

  uint64_t capacity_;
  uint64_t cost_ = 0;
  std::list<Item> items_;
  std::unordered_map<std::string_view, typename std::list<Item>::iterator> index_;
};

}  // namespace kiln
