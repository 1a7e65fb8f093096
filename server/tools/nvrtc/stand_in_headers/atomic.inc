// libcu++ keeps an atomic of fewer than 4 bytes in 4, and the host does not, so using one is an
// error. All others have the host's layout.
namespace __kiln {
template <class T> struct small_atomic {
  static_assert(sizeof(T) >= 4,
                "a std::atomic of fewer than 4 bytes would not have the host's layout: use one of "
                "4 bytes, or cuda::std::atomic on both sides");
};
template <class T, bool = (sizeof(T) >= 4)> struct atomic_base { typedef ::cuda::std::atomic<T> type; };
template <class T> struct atomic_base<T, false> { typedef small_atomic<T> type; };
}

namespace std {
template <class T> struct atomic : ::__kiln::atomic_base<T>::type {
  typedef typename ::__kiln::atomic_base<T>::type __Base;
  using __Base::__Base;
  using __Base::operator=;
};

typedef atomic<bool> atomic_bool, atomic_flag;
typedef atomic<char> atomic_char;
typedef atomic<signed char> atomic_schar, atomic_int8_t, atomic_int_least8_t, atomic_int_fast8_t;
typedef atomic<unsigned char> atomic_uchar, atomic_uint8_t, atomic_uint_least8_t, atomic_uint_fast8_t;
typedef atomic<short> atomic_short, atomic_int16_t, atomic_int_least16_t;
typedef atomic<unsigned short> atomic_ushort, atomic_uint16_t, atomic_uint_least16_t;
typedef atomic<char16_t> atomic_char16_t;
}
