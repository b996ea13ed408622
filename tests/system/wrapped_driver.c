/* The real driver REAL, except that it reports $WRAPPED_VERSION as its version, and refuses every
 * binary if $WRAPPED_REFUSES is set.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "icd.h"

typedef int GetInfo(void *, unsigned, size_t, void *, size_t *);
typedef int GetDevices(void *, uint64_t, unsigned, void *, unsigned *);

static Platform *real;

static int platform_info(void *id, unsigned what, size_t room, void *out, size_t *needed) {
    return ((GetInfo *)real->table[GET_PLATFORM_INFO])(real, what, room, out, needed);
}

static int device_ids(void *id, uint64_t type, unsigned room, void *out, unsigned *count) {
    return ((GetDevices *)real->table[GET_DEVICE_IDS])(real, type, room, out, count);
}

static int device_info(void *id, unsigned what, size_t room, void *out, size_t *needed) {
    if (what == DRIVER_VERSION) return give_text(getenv("WRAPPED_VERSION"), out, needed);
    return ((GetInfo *)real->table[GET_DEVICE_INFO])(id, what, room, out, needed);
}

static void *refuse(void *context, unsigned count, void *ids, void *sizes, void *binaries,
                    int *statuses, int *status) {
    *status = INVALID_BINARY;
    return NULL;
}

static void fill_table(void) {
    void *(*find)(const char *) = dlsym(dlopen(REAL, RTLD_NOW), "clGetExtensionFunctionAddress");
    ((GetPlatforms *)find("clIcdGetPlatformIDsKHR"))(1, &real, NULL);
    memcpy(table, real->table, sizeof table);
    table[GET_PLATFORM_INFO] = platform_info;
    table[GET_DEVICE_IDS] = device_ids;
    table[GET_DEVICE_INFO] = device_info;
    if (getenv("WRAPPED_REFUSES")) table[PROGRAM_WITH_BINARY] = refuse;
}
