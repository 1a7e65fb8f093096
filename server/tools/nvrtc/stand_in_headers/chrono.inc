// libstdc++ counts every unit of time in a long, and libcu++ in an int, a long or a long long.
namespace std {
namespace chrono {
#define __KILN_USE(name) using ::cuda::std::chrono::name;
__KILN_USE(duration) __KILN_USE(duration_cast) __KILN_USE(duration_values)
__KILN_USE(time_point) __KILN_USE(time_point_cast) __KILN_USE(treat_as_floating_point)

typedef duration<long, nano> nanoseconds;
typedef duration<long, micro> microseconds;
typedef duration<long, milli> milliseconds;
typedef duration<long> seconds;
typedef duration<long, ratio<60>> minutes;
typedef duration<long, ratio<3600>> hours;
typedef duration<long, ratio<86400>> days;
typedef duration<long, ratio<604800>> weeks;
typedef duration<long, ratio<2629746>> months;
typedef duration<long, ratio<31556952>> years;

struct system_clock {
  typedef nanoseconds duration;
  typedef duration::rep rep;
  typedef duration::period period;
  typedef chrono::time_point<::cuda::std::chrono::system_clock, duration> time_point;
  static constexpr bool is_steady = false;
  static __device__ time_point now() noexcept { return ::cuda::std::chrono::system_clock::now(); }
};
typedef system_clock high_resolution_clock;

#if __cplusplus >= 201402L
__KILN_USE(abs) __KILN_USE(ceil) __KILN_USE(floor) __KILN_USE(round) __KILN_USE(sys_time)
typedef sys_time<seconds> sys_seconds;
typedef sys_time<days> sys_days;
#endif
#undef __KILN_USE
}
}
