// The few symbols that Microsoft's static C runtime would add to a DLL. With them, .ci/platforms
// links the extension for Wine without Visual Studio. No wheel contains this file.

// The thread-local storage directory of the PE format. The linker sorts sections by their suffix.
#define IN(name) __attribute__((section(name)))
IN(".tls") char tls_start = 0;
IN(".tls$ZZZ") char tls_end = 0;
IN(".CRT$XLA") void *const before_callbacks = 0;
IN(".CRT$XLZ") void *const after_callbacks = 0;
unsigned _tls_index;
const void *const _tls_used[5] = {&tls_start, &tls_end, &_tls_index, &before_callbacks + 1};

int _fltused;
// Rust's panics name this table of C++ methods, but never call one.
const void *const type_info[1] __asm__("??_7type_info@@6B@") = {0};
