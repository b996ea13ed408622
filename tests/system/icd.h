/* As much of OpenCL's driver interface as the fake drivers need. */
#include <stdint.h>
#include <string.h>

/* Positions in a driver's function table. */
enum {
    GET_PLATFORM_INFO = 1, GET_DEVICE_IDS = 2, GET_DEVICE_INFO = 3, CREATE_CONTEXT = 4,
    CREATE_QUEUE = 9, CREATE_BUFFER = 14, PROGRAM_WITH_SOURCE = 26, PROGRAM_WITH_BINARY = 27,
    BUILD_PROGRAM = 30, GET_BUILD_INFO = 33, CREATE_KERNEL = 34, SET_KERNEL_ARG = 38,
    READ_BUFFER = 48, ENQUEUE_KERNEL = 59, TABLE_SIZE = 123,
};
enum {
    DEVICE_TYPE = 0x1000, MAX_GROUP_SIZE = 0x1004, MAX_ALLOCATION = 0x1010, MEMORY_SIZE = 0x101F,
    LOCAL_SIZE = 0x1023, DEVICE_NAME = 0x102B, DRIVER_VERSION = 0x102D, DOUBLE_CONFIG = 0x1032,
};
enum { OUT_OF_RESOURCES = -5, BUILD_FAILURE = -11, INVALID_VALUE = -30, INVALID_BINARY = -42 };

typedef struct { void **table; } Platform;
typedef int GetPlatforms(unsigned room, Platform **platforms, unsigned *count);

static int give(const void *value, size_t size, void *out, size_t *needed) {
    if (out) memcpy(out, value, size);
    if (needed) *needed = size;
    return 0;
}

static int give_text(const char *text, void *out, size_t *needed) {
    return give(text, strlen(text) + 1, out, needed);
}

static void *table[TABLE_SIZE];
static Platform platform = {table};
static void fill_table(void);

static int get_platforms(unsigned room, Platform **platforms, unsigned *count) {
    fill_table();
    if (platforms) *platforms = &platform;
    if (count) *count = 1;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : get_platforms;
}
