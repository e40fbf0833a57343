// Compiles a function for each of these instruction sets and for the plain one. The loader picks among them.
#pragma once

// It picks before the thread sanitizer has started, which would crash.
#ifdef __SANITIZE_THREAD__
#define CLONED_FOR(...)
#else
#define CLONED_FOR(...) [[gnu::target_clones(__VA_ARGS__, "default")]]
#endif
