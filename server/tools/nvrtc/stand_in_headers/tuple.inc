// As libstdc++ lays it out: the last element comes first, and an empty element takes no room.
// libcu++'s tuple starts with the first element.
#include <utility>

namespace __kiln {
using ::cuda::std::enable_if;
using ::cuda::std::get;

template <bool...> struct bools {};
template <bool... B> struct all : ::cuda::std::is_same<bools<true, B...>, bools<B..., true>> {};
template <class T> struct is_tuple : ::cuda::std::false_type {};
template <class... T> struct is_tuple<::std::tuple<T...>> : ::cuda::std::true_type {};
struct from_values {};
struct from_tuple {};

template <size_t I, class T, bool = __is_empty(T) && !__is_final(T) && !is_tuple<T>::value>
struct tuple_head {
  __device__ constexpr tuple_head() : value() {}
  template <class U> __device__ constexpr tuple_head(from_values, U&& u) : value(static_cast<U&&>(u)) {}
  static __device__ constexpr T& of(const tuple_head& head) {
    return const_cast<tuple_head&>(head).value;
  }
  T value;
};
template <size_t I, class T> struct tuple_head<I, T, true> : private T {
  __device__ constexpr tuple_head() : T() {}
  template <class U> __device__ constexpr tuple_head(from_values, U&& u) : T(static_cast<U&&>(u)) {}
  static __device__ constexpr T& of(const tuple_head& head) { return const_cast<tuple_head&>(head); }
};

// The elements from position I on.
template <size_t I, class... T> struct tuple_tail {};
template <size_t I, class T> struct tuple_tail<I, T> : tuple_head<I, T> {
  __device__ constexpr tuple_tail() {}
  template <class U>
  __device__ constexpr tuple_tail(from_values tag, U&& u) : tuple_head<I, T>(tag, static_cast<U&&>(u)) {}
  template <class From>
  __device__ constexpr tuple_tail(from_tuple, From&& from)
      : tuple_head<I, T>(from_values(), get<I>(static_cast<From&&>(from))) {}
  tuple_tail(const tuple_tail&) = default;
  // libstdc++ writes this out too, which decides how a function is passed a tuple.
  __device__ constexpr tuple_tail(tuple_tail&& other)
      : tuple_head<I, T>(static_cast<tuple_head<I, T>&&>(other)) {}
};
template <size_t I, class T, class Next, class... Rest>
struct tuple_tail<I, T, Next, Rest...> : tuple_tail<I + 1, Next, Rest...>, tuple_head<I, T> {
  typedef tuple_tail<I + 1, Next, Rest...> Tail;
  __device__ constexpr tuple_tail() {}
  template <class U, class... Others>
  __device__ constexpr tuple_tail(from_values tag, U&& u, Others&&... others)
      : Tail(tag, static_cast<Others&&>(others)...), tuple_head<I, T>(tag, static_cast<U&&>(u)) {}
  template <class From>
  __device__ constexpr tuple_tail(from_tuple tag, From&& from)
      : Tail(tag, static_cast<From&&>(from)),
        tuple_head<I, T>(from_values(), get<I>(static_cast<From&&>(from))) {}
};

template <size_t I, class T, class... Rest> struct type_at : type_at<I - 1, Rest...> {};
template <class T, class... Rest> struct type_at<0, T, Rest...> { typedef T type; };

// Whether each of the types To can be made from its From.
template <class To, class From, class = void> struct makes {
  static constexpr bool implicitly = false, explicitly = false;
};
template <class... To, class... From>
struct makes<::std::tuple<To...>, ::std::tuple<From...>,
             typename enable_if<sizeof...(To) == sizeof...(From) && sizeof...(To) != 0>::type> {
  static constexpr bool at_all = all<::cuda::std::is_constructible<To, From>::value...>::value;
  static constexpr bool implicitly = at_all && all<::cuda::std::is_convertible<From, To>::value...>::value;
  static constexpr bool explicitly = at_all && !implicitly;
};
// A tuple of one element is copied, not made from itself as a value.
template <class Self, class... From> struct makes_from_values : makes<Self, ::std::tuple<From...>> {};
template <class Self, class From>
struct makes_from_values<Self, From>
    : ::cuda::std::conditional<
          ::cuda::std::is_same<typename ::cuda::std::decay<From>::type, Self>::value,
          makes<Self, void>, makes<Self, ::std::tuple<From>>>::type {};

// What is done to each element, from position I on.
template <size_t I, size_t N> struct each_element {
  typedef each_element<I + 1, N> Next;
  template <class A, class B> static __KILN_CONSTEXPR void assign(A& a, B&& b) {
    get<I>(a) = get<I>(static_cast<B&&>(b));
    Next::assign(a, static_cast<B&&>(b));
  }
  template <class A> static __KILN_CONSTEXPR void exchange(A& a, A& b) {
    using ::cuda::std::swap;
    swap(get<I>(a), get<I>(b));
    Next::exchange(a, b);
  }
  template <class A, class B> static __device__ constexpr bool equal(const A& a, const B& b) {
    return get<I>(a) == get<I>(b) && Next::equal(a, b);
  }
  template <class A, class B> static __device__ constexpr bool less(const A& a, const B& b) {
    return get<I>(a) < get<I>(b) || (!(get<I>(b) < get<I>(a)) && Next::less(a, b));
  }
};
template <size_t N> struct each_element<N, N> {
  template <class A, class B> static __KILN_CONSTEXPR void assign(A&, B&&) {}
  template <class A> static __KILN_CONSTEXPR void exchange(A&, A&) {}
  template <class A, class B> static __device__ constexpr bool equal(const A&, const B&) { return true; }
  template <class A, class B> static __device__ constexpr bool less(const A&, const B&) { return false; }
};

template <class T> struct unwrapped { typedef T type; };
template <class T> struct unwrapped<::cuda::std::reference_wrapper<T>> { typedef T& type; };
template <class T> using stored = typename unwrapped<typename ::cuda::std::decay<T>::type>::type;
}

namespace std {
template <class... T> class tuple : public ::__kiln::tuple_tail<0, T...> {
  typedef ::__kiln::tuple_tail<0, T...> __Elements;
  typedef ::__kiln::each_element<0, sizeof...(T)> __Each;
  template <class... U> using __Makes = ::__kiln::makes<tuple, tuple<U...>>;

 public:
  __device__ constexpr tuple() {}
  tuple(const tuple&) = default;
  tuple(tuple&&) = default;

#define __KILN_IF(condition) typename enable_if<condition, int>::type = 0
#define __KILN_CONSTRUCTORS(EXPLICIT, how)                                                          \
  template <class Self = tuple, __KILN_IF((::__kiln::makes<Self, tuple<const T&...>>::how))>        \
  EXPLICIT __device__ constexpr tuple(const T&... values)                                           \
      : __Elements(::__kiln::from_values(), values...) {}                                           \
  template <class... U, __KILN_IF((::__kiln::makes_from_values<tuple, U...>::how))>                 \
  EXPLICIT __device__ constexpr tuple(U&&... values)                                                \
      : __Elements(::__kiln::from_values(), static_cast<U&&>(values)...) {}                         \
  template <class... U, __KILN_IF((__Makes<const U&...>::how))>                                     \
  EXPLICIT __device__ constexpr tuple(const tuple<U...>& from)                                      \
      : __Elements(::__kiln::from_tuple(), from) {}                                                 \
  template <class... U, __KILN_IF((__Makes<U...>::how))>                                            \
  EXPLICIT __device__ constexpr tuple(tuple<U...>&& from)                                           \
      : __Elements(::__kiln::from_tuple(), std::move(from)) {}                                      \
  template <class A, class B, __KILN_IF((__Makes<const A&, const B&>::how))>                        \
  EXPLICIT __device__ constexpr tuple(const pair<A, B>& from)                                       \
      : __Elements(::__kiln::from_tuple(), from) {}                                                 \
  template <class A, class B, __KILN_IF((__Makes<A, B>::how))>                                      \
  EXPLICIT __device__ constexpr tuple(pair<A, B>&& from)                                            \
      : __Elements(::__kiln::from_tuple(), std::move(from)) {}
  __KILN_CONSTRUCTORS(, implicitly)
  __KILN_CONSTRUCTORS(explicit, explicitly)
#undef __KILN_CONSTRUCTORS

  __KILN_CONSTEXPR tuple& operator=(const tuple& from) { return __Each::assign(*this, from), *this; }
  __KILN_CONSTEXPR tuple& operator=(tuple&& from) {
    return __Each::assign(*this, std::move(from)), *this;
  }
  // From another tuple or a pair.
  template <class From, class Plain = typename decay<From>::type,
            __KILN_IF((::cuda::std::tuple_size<Plain>::value == sizeof...(T)))>
  __KILN_CONSTEXPR tuple& operator=(From&& from) {
    return __Each::assign(*this, static_cast<From&&>(from)), *this;
  }
#undef __KILN_IF

  __KILN_CONSTEXPR void swap(tuple& other) { __Each::exchange(*this, other); }
};

template <class... T> __KILN_CONSTEXPR void swap(tuple<T...>& a, tuple<T...>& b) { a.swap(b); }

#define __KILN_GET(CONST, REFERENCE)                                                       \
  template <size_t I, class... T>                                                          \
  __device__ constexpr CONST typename ::__kiln::type_at<I, T...>::type REFERENCE get(      \
      CONST tuple<T...> REFERENCE from) noexcept {                                         \
    typedef typename ::__kiln::type_at<I, T...>::type Element;                             \
    return static_cast<CONST Element REFERENCE>(::__kiln::tuple_head<I, Element>::of(from)); \
  }                                                                                        \
  template <class Element, class... T>                                                     \
  __device__ constexpr CONST Element REFERENCE get(CONST tuple<T...> REFERENCE from) noexcept { \
    return static_cast<CONST Element REFERENCE>(std::__element_of_type<Element>(from));    \
  }
template <class T, size_t I, bool Empty>
__device__ constexpr T& __element_of_type(const ::__kiln::tuple_head<I, T, Empty>& head) {
  return ::__kiln::tuple_head<I, T, Empty>::of(head);
}
__KILN_GET(, &) __KILN_GET(, &&) __KILN_GET(const, &) __KILN_GET(const, &&)
#undef __KILN_GET

#define __KILN_COMPARISON(op, result)                                                       \
  template <class... T, class... U>                                                         \
  __device__ constexpr bool operator op(const tuple<T...>& a, const tuple<U...>& b) {       \
    static_assert(sizeof...(T) == sizeof...(U), "the tuples differ in size");               \
    typedef ::__kiln::each_element<0, sizeof...(T)> Each;                                   \
    return result;                                                                          \
  }
__KILN_COMPARISON(==, Each::equal(a, b)) __KILN_COMPARISON(!=, !Each::equal(a, b))
__KILN_COMPARISON(<, Each::less(a, b)) __KILN_COMPARISON(>=, !Each::less(a, b))
__KILN_COMPARISON(>, Each::less(b, a)) __KILN_COMPARISON(<=, !Each::less(b, a))
#undef __KILN_COMPARISON

template <class... T> __device__ constexpr tuple<::__kiln::stored<T>...> make_tuple(T&&... values) {
  return tuple<::__kiln::stored<T>...>(static_cast<T&&>(values)...);
}
template <class... T> __device__ constexpr tuple<T&...> tie(T&... values) noexcept {
  return tuple<T&...>(values...);
}
template <class... T> __device__ constexpr tuple<T&&...> forward_as_tuple(T&&... values) noexcept {
  return tuple<T&&...>(static_cast<T&&>(values)...);
}

#if __cplusplus >= 201703L
template <class... T> __device__ tuple(T...) -> tuple<T...>;
template <class A, class B> __device__ tuple(pair<A, B>) -> tuple<A, B>;
#endif
}

// libcu++ declares these two in both namespaces, since structured bindings look in std.
#define __KILN_TUPLE_TRAITS(CONST)                                                       \
  template <class... T> struct tuple_size<CONST ::std::tuple<T...>>                      \
      : ::cuda::std::integral_constant<size_t, sizeof...(T)> {};                         \
  template <size_t I, class... T> struct tuple_element<I, CONST ::std::tuple<T...>> {    \
    typedef CONST typename ::__kiln::type_at<I, T...>::type type;                        \
  };
__KILN_BEGIN_CUDA_STD __KILN_TUPLE_TRAITS() __KILN_END_CUDA_STD
#if __cplusplus >= 201703L
namespace std { __KILN_TUPLE_TRAITS() __KILN_TUPLE_TRAITS(const) }
#endif
#undef __KILN_TUPLE_TRAITS

#if __cplusplus >= 201402L
namespace __kiln {
using ::cuda::std::index_sequence;
template <class T> using plain = ::cuda::std::decay_t<T>;
template <class T> using indices_of = ::cuda::std::make_index_sequence<::cuda::std::tuple_size<plain<T>>::value>;

template <class F, class From, size_t... I>
__device__ constexpr decltype(auto) call_with(F&& f, From&& from, index_sequence<I...>) {
  return static_cast<F&&>(f)(get<I>(static_cast<From&&>(from))...);
}
template <class T, class From, size_t... I>
__device__ constexpr T make_from(From&& from, index_sequence<I...>) {
  return T(get<I>(static_cast<From&&>(from))...);
}
template <class A, class B, size_t... I, size_t... J>
__device__ constexpr auto concatenate(A&& a, B&& b, index_sequence<I...>, index_sequence<J...>) {
  return ::std::tuple<::cuda::std::tuple_element_t<I, plain<A>>..., ::cuda::std::tuple_element_t<J, plain<B>>...>(
      get<I>(static_cast<A&&>(a))..., get<J>(static_cast<B&&>(b))...);
}
template <class... From> struct concatenation {
  static __device__ constexpr ::std::tuple<> of() { return {}; }
};
template <class First, class... Rest> struct concatenation<First, Rest...> {
  static __device__ constexpr auto of(First&& first, Rest&&... rest) {
    auto others = concatenation<Rest...>::of(static_cast<Rest&&>(rest)...);
    return ::__kiln::concatenate(static_cast<First&&>(first), ::std::move(others), indices_of<First>(),
                                 indices_of<decltype(others)>());
  }
};
}

namespace std {
template <class F, class From> __device__ constexpr decltype(auto) apply(F&& f, From&& from) {
  return ::__kiln::call_with(static_cast<F&&>(f), static_cast<From&&>(from), ::__kiln::indices_of<From>());
}
template <class T, class From> __device__ constexpr T make_from_tuple(From&& from) {
  return ::__kiln::make_from<T>(static_cast<From&&>(from), ::__kiln::indices_of<From>());
}
template <class... From> __device__ constexpr auto tuple_cat(From&&... from) {
  return ::__kiln::concatenation<From...>::of(static_cast<From&&>(from)...);
}
}
#endif
