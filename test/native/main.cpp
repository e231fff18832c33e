#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
// A sanitizer's report of a crash says more than doctest's.
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS
#include <doctest/doctest.h>
