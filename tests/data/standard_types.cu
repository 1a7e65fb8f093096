// Uses of the standard types that Kiln's stand-in headers define themselves, to give them the
// host's layout.
#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <chrono>
#include <complex>
#include <functional>
#include <tuple>
#include <utility>
#include <variant>

template <class A, class B> constexpr bool same = std::is_same<A, B>::value;
struct Empty {};

__device__ constexpr bool tuples() {
  std::tuple<int, double, Empty> first(1, 2.5, Empty());
  auto [one, half, nothing] = first;
  const auto& [alias, other] = std::make_tuple(3, 'x');
  int a = 0, b = 0;
  std::tie(a, std::ignore, b) = std::tuple(4, 5, 6);
  std::tuple<long, float> wider = std::make_pair(7, 8.f), copy;
  copy = wider;
  std::tuple<int&> to_a(a), to_b(b);
  std::swap(to_a, to_b);
  std::get<float>(copy) += 1;
  const auto joined = std::tuple_cat(copy, std::pair(1, 2), std::array{3, 4}, std::tuple<>());
  static_assert(std::tuple_size<decltype(joined)>::value == 6 && std::tuple_size_v<decltype(first)> == 3);
  static_assert(same<std::tuple_element_t<1, decltype(joined)>, const float>);
  static_assert(same<decltype(std::make_tuple(std::ref(a), 1)), std::tuple<int&, int>>);
  const std::tuple<std::tuple<int>> nested(std::tuple<int>(9));
  (void)nothing;
  return one == 1 && half == 2.5 && alias == 3 && other == 'x' && a == 6 && b == 4 &&
         wider < copy && wider != copy && joined == std::tuple(7, 9.f, 1, 2, 3, 4) &&
         std::apply(std::minus<>(), std::forward_as_tuple(a, 1)) == 5 &&
         std::make_from_tuple<std::pair<long, float>>(wider).first == 7 &&
         std::get<0>(std::get<0>(nested)) == 9 && std::get<1>(std::pair(1, 2)) == 2 &&
         std::get<int>(std::variant<char, int>(3)) == 3;
}
static_assert(tuples());

__device__ constexpr bool arrays() {
  std::array<int, 3> numbers = {1, 2, 3}, others{};
  others.fill(7);
  std::swap(numbers, others);
  const auto [x, y, z] = others;
  int sum = 0;
  for (int number : numbers) sum += number;
  const std::array<std::pair<int, int>, 2> pairs = {{{1, 2}, {3, 4}}};
  const std::array<int, 0> none{};
  return x + y + z == 6 && sum == 21 && others < numbers && *others.rbegin() == 3 &&
         others.at(1) == 2 && std::get<1>(pairs).first == 3 && none.begin() == none.end() &&
         std::size(pairs) == 2 && *std::begin(others) == 1;
}
static_assert(arrays());

constexpr std::complex<float> kZ(1, 2);
static_assert(kZ * 2.f + kZ == std::complex<float>(3, 6) && std::norm(std::conj(kZ)) == 5);
static_assert(std::complex<double>(kZ).imag() == 2 && -kZ / 2.f != kZ && std::real(3.f) == 3);
static_assert(same<decltype(std::pow(kZ, 2.f) * std::polar(1.f, 2.f)), std::complex<float>>);
static_assert(same<decltype(std::pow(2., kZ)), std::complex<double>>);

static_assert((std::bitset<40>(5) << 33 | std::bitset<40>(1))[35]);
static_assert(std::chrono::duration_cast<std::chrono::seconds>(std::chrono::minutes(2)).count() == 120);

__global__ void k(std::tuple<float, int> scale, std::complex<float>* z, std::atomic<int>* count,
                  std::bitset<70>* bits, long* ticks) {
  using namespace std::chrono;
  z[0] = std::exp(z[1]) * std::get<0>(scale) + std::abs(z[2]);
  z[1] *= cuda::std::complex<float>(z[0]);
  *count = count->fetch_add(int((~*bits).count()));
  std::atomic<int> local{1};
  local += 2;
  const system_clock::time_point start = system_clock::now();
  *ticks = duration_cast<microseconds>(system_clock::now() - start).count() + local.load();
}
